-- Job 1 of 1
--   scan reviews.jsonl
--   shuffle
--   aggregate by 1 key
--   shuffle
--   sort
-- Pipe in: reviews.jsonl
SELECT r.by.land, count(*) AS n, avg(stars) AS mean FROM read_json('/dev/stdin', auto_detect=false, format='newline_delimited', all_keys=true, columns={'product': 'VARCHAR', 'stars': 'DOUBLE', 'by': 'STRUCT("land" VARCHAR)', 'tags': 'VARCHAR[]'}) AS "r" GROUP BY 1 ORDER BY 1

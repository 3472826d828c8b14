-- Job 1 of 1
--   scan ratings.txt
--   join on 1 key, to
--     scan movies.txt
--   shuffle
--   top 3
-- Pipe in: ratings.txt
SELECT title, to_timestamp(time) FROM read_csv('/dev/stdin', auto_detect=false, delim=':', header=false, columns={'person': 'DOUBLE', 'movie': 'DOUBLE', 'rating': 'DOUBLE', 'time': 'DOUBLE'}) AS "r" JOIN read_csv('movies.txt', auto_detect=false, delim=':', header=false, columns={'movie': 'DOUBLE', 'title': 'VARCHAR', 'genres': 'VARCHAR'}) AS "m"("movie", "title+", "genres") USING (movie) ORDER BY time DESC LIMIT 3

-- Job 1 of 1
--   scan sales.csv
--   filter
-- Pipe in: sales.csv
-- Map only.
SELECT sale, day, quantity * 2 AS doubled FROM read_csv('/dev/stdin', auto_detect=false, delim=',', header=true, columns={'sale': 'VARCHAR', 'day': 'DATE', 'product': 'VARCHAR', 'quantity': 'DOUBLE'}) AS "sales" WHERE quantity > 2

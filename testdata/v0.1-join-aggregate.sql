-- Job 1 of 1
--   scan sales.csv
--   join on 1 key, to
--     scan products.csv
--   shuffle
--   aggregate by 1 key
--   shuffle
--   sort
-- Pipe in: sales.csv
SELECT name, count(*) AS n, sum(quantity * price) AS revenue FROM read_csv('/dev/stdin', auto_detect=false, delim=',', header=true, columns={'sale': 'VARCHAR', 'day': 'DATE', 'product': 'VARCHAR', 'quantity': 'DOUBLE'}) AS "sales" JOIN read_csv('products.csv', auto_detect=false, delim=',', header=true, columns={'product': 'VARCHAR', 'name': 'VARCHAR', 'price': 'DOUBLE', 'maker': 'VARCHAR'}) AS "products" USING (product) GROUP BY name ORDER BY name

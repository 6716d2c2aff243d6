-- The database of every application here: 30 orders, each of another customer.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total INTEGER);
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 30)
INSERT INTO customers SELECT n, 'Customer ' || n FROM numbers;
INSERT INTO orders SELECT id, id, id * 10 FROM customers;

-- Laravel's queue.
CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue TEXT, payload TEXT, attempts INTEGER,
    reserved_at INTEGER, available_at INTEGER, created_at INTEGER);

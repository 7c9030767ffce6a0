-- Made-up source tables for the example dbt project, in SQL that DuckDB and Postgres both take.
CREATE SCHEMA raw;

CREATE TABLE raw.accounts AS
SELECT
    CAST(n AS integer) AS id,
    'Account ' || n AS name,
    CASE n % 3 WHEN 0 THEN 'EMEA' WHEN 1 THEN 'Americas' ELSE 'APAC' END AS region,
    DATE '2025-01-01' + CAST(n AS integer) AS signed_up_on
FROM generate_series(1, 200) AS numbers (n);

CREATE TABLE raw.orders AS
SELECT
    CAST(n AS integer) AS id,
    CAST(1 + n * 37 % 180 AS integer) AS account_id,
    DATE '2025-09-01' + CAST(n % 90 AS integer) AS ordered_on,
    CASE n % 7 WHEN 0 THEN 'JPY' WHEN 1 THEN 'USD' ELSE 'EUR' END AS currency,
    CAST(5 + n * 53 % 20000 / 100.0 AS numeric(10, 2)) AS amount,
    CASE WHEN n % 25 = 0 THEN 'cancelled' ELSE 'paid' END AS status
FROM generate_series(1, 5000) AS numbers (n);

-- The old pipeline, which the dbt project is to replace, fills these tables.
CREATE SCHEMA legacy;

CREATE TABLE legacy.customers AS SELECT id AS customer_id, name, region FROM raw.accounts;

CREATE TABLE legacy.orders AS
SELECT id AS order_id, ordered_on, currency, amount FROM raw.orders WHERE status <> 'cancelled';

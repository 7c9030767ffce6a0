CREATE SCHEMA raw;
CREATE TABLE raw.orders (id INTEGER, status VARCHAR, amount DECIMAL(10, 2));
INSERT INTO raw.orders VALUES (1, 'paid', 10.00), (2, 'open', 25.40), (3, 'cancelled', 7.00), (4, 'paid', 12.00);

CREATE SCHEMA audit;
CREATE TABLE audit.query_log AS
FROM (VALUES
    (TIMESTAMP '2026-04-02 09:00', 'ana', 'select id from prod.old_report'),
    (TIMESTAMP '2026-06-29 16:00', 'bo', 'select id, amount from prod.orders')
) AS log (start_time, user_name, query_text)
UNION ALL
SELECT night, 'dbt', '/* {"app": "dbt"} */ create table prod.' || build
FROM generate_series(TIMESTAMP '2026-03-01 02:00', TIMESTAMP '2026-06-30', INTERVAL '1 day') AS nights (night), (VALUES
    ('stg_orders as select id, status, amount from raw.orders'),
    ('orders as select id, status, amount from prod.stg_orders'),
    ('old_report as select id from prod.stg_orders')
) AS builds (build);

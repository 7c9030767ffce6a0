-- A made-up query log of the last 45 days. Analysts stopped reading first_orders 40 days ago.
CREATE SCHEMA IF NOT EXISTS audit;

CREATE TABLE audit.query_log AS
SELECT query_text, user_name, now() - age * INTERVAL '1 day' AS start_time
FROM generate_series(0, 45) AS days (age)
JOIN (
    VALUES
        ('dbt', 1, 0, '/* {"app": "dbt"} */ create table analytics.customers as select * from analytics.stg_accounts'),
        ('dbt', 1, 0, '/* {"app": "dbt"} */ create table analytics.daily_revenue as select * from analytics.stg_orders'),
        ('dbt', 1, 0, '/* {"app": "dbt"} */ create table analytics.first_orders as select * from analytics.stg_orders'),
        ('dbt', 1, 0, '/* {"app": "dbt"} */ select count(*) from analytics.first_orders'),
        ('dashboard', 1, 0, 'select ordered_on, revenue from analytics.daily_revenue order by 1'),
        ('dashboard', 1, 0, 'select region, sum(revenue) from analytics.customers group by 1'),
        ('finance', 7, 0, 'select sum(revenue), sum(orders) from analytics.daily_revenue'),
        ('finance', 7, 0, 'select * from analytics.orders'),
        ('sales', 3, 0, 'select c.customer_id, c.name, c.orders from analytics.customers c where c.revenue > 1000'),
        ('marketing', 2, 40, 'select first_ordered_on, count(*) from analytics.first_orders group by 1')
) AS habits (user_name, every_days, until_age, query_text) ON age % every_days = 0 AND age >= until_age;

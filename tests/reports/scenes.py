"""Results of the real jobs on DuckDB, for the tests and for the pictures in the docs."""

from datetime import UTC, datetime, timedelta

from airflow_dbt_audit.compare import compare, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.drift import accept_profile, detect_drift, take_profile
from airflow_dbt_audit.history import overview, store_result
from airflow_dbt_audit.usage import check_usage
from tests.support.manifests import SHOP, shop_manifest

AS_OF = datetime(2026, 3, 31, 6, tzinfo=UTC)
LAST_MONTH = {"num_units": 30, "time_unit": "day", "as_of": AS_OF, "log_table": "audit.query_log"}
PROFILES = {"profile_table": "audit.profiles"}

ORDERS = """
CREATE SCHEMA prod; CREATE SCHEMA dev;
CREATE TABLE prod.orders AS
SELECT CAST(n AS integer) AS order_id, 1 + n * 37 % 900 AS customer_id,
    DATE '2026-01-01' + CAST(n % 90 AS integer) AS ordered_on,
    ['paid', 'shipped', 'returned'][1 + n % 3] AS status,
    CAST(5 + n * 5309 % 20000 / 100 AS decimal(10, 2)) AS amount,
    ['München', 'Lyon', 'São Paulo', 'Leeds'][1 + n % 4] AS city
FROM range(1, 48001) AS numbers (n);
CREATE TABLE dev.orders AS
SELECT * REPLACE (
    CAST(amount + IF(order_id % 9 = 0, 0.01, 0) AS decimal(10, 2)) AS amount,
    IF(order_id % 28 = 0, 'Munchen', city) AS city,
    IF(order_id % 63 = 0, NULL, status) AS status
) FROM prod.orders WHERE order_id % 59 <> 0
UNION ALL SELECT * REPLACE (order_id + 48000 AS order_id) FROM prod.orders WHERE order_id <= 1520
"""

PAYMENTS = """
CREATE TABLE prod.payments AS
SELECT order_id AS payment_id, ordered_on AS paid_on,
    ['EUR', 'USD', 'JPY', 'EUR', 'GBP'][1 + customer_id % 5] AS currency, amount, city
FROM prod.orders;
CREATE TABLE dev.payments AS
SELECT * REPLACE (
    CAST(IF(currency = 'JPY', 100, 1) * amount AS decimal(10, 2)) AS amount,
    IF(paid_on = '2026-02-14', UPPER(city), city) AS city
) FROM prod.payments WHERE paid_on < '2026-03-30'
"""

# Each habit: how many people, up to how many queries a day, until how many days ago, and the query.
SHOP_IN_USE = """
CREATE SCHEMA audit;
CREATE VIEW stg_accounts AS SELECT id, name, region FROM raw.account;
CREATE VIEW stg_orders AS SELECT * FROM raw.sf_orders;
CREATE TABLE fct_orders AS SELECT id, day, 'EMEA' AS region, amount FROM stg_orders;
CREATE TABLE revenue AS SELECT region, day, amount FROM fct_orders;
CREATE TABLE old_report AS SELECT id, tier FROM raw.account;
CREATE TABLE customers_v1 AS SELECT id FROM stg_accounts;
CREATE TABLE customers_v3 AS SELECT id, name, region FROM stg_accounts;
CREATE TABLE audit.query_log AS
SELECT query_text, 'analyst_' || (age + turn) % people AS user_name,
    TIMESTAMPTZ '2026-03-31 05:00:00+00' - age * INTERVAL 1 DAY AS start_time
FROM (VALUES
    (14, 40, 0, 'select region, sum(amount) from main.revenue group by 1'),
    (5, 12, 0, 'select id, day, amount from main.fct_orders'),
    (3, 4, 0, 'select * from main.fct_orders'),
    (4, 9, 16, 'select id, name from main.customers_v3'),
    (1, 9, 44, 'select tier from main.old_report'),
    (1, 9, 52, 'select id from main.customers_v1'),
    (1, 9, 50, 'select count(*) from main.stg_accounts, main.stg_orders')
) AS habits (people, most, until_age, query_text), range(60) AS days (age), range(40) AS turns (turn)
WHERE age >= until_age AND turn < most * IF(age % 7 IN (2, 3), 0.15, 0.55 + (age * 13 + most) % 10 / 20)
"""
MODELS = [f"main.{name}" for name in ("stg_*", "fct_orders", "revenue", "old_report", "customers_*")]


def changed_orders(sandbox, **options):
    """A comparison with rows of every status."""
    sandbox.run(ORDERS)
    relations = {"a_relation": "prod.orders", "b_relation": "dev.orders"}
    return compare(sandbox.hook, **relations | {"primary_key": "order_id", "sample_limit": 4} | options)


def payments_in_yen(sandbox):
    """After `changed_orders`: a comparison whose differences have plain causes."""
    sandbox.run(PAYMENTS)
    relations = {"a_relation": "prod.payments", "b_relation": "dev.payments"}
    return compare(sandbox.hook, **relations, primary_key="payment_id", sample_limit=4)


def shop_usage(sandbox):
    """A month of the dbt project in tests/dbt/shop, in which two models have fallen out of use."""
    sandbox.run((SHOP / "setup.sql").read_text(), SHOP_IN_USE)
    columns = {"main.fct_orders": ["id", "day", "region", "amount"], "main.customers_v3": ["id", "name", "region"]}
    return check_usage(sandbox.hook, models=MODELS, columns=columns, manifest=shop_manifest(), **LAST_MONTH)


def shop_drift(sandbox, usage):
    """After `shop_usage`: drift of every severity, over two nights."""
    nights = [
        [],
        ["ALTER TABLE raw.sf_orders ALTER amount TYPE decimal(6, 2)", "ALTER TABLE raw.sf_orders ADD channel varchar"],
        ["ALTER TABLE raw.account DROP region"],
    ]
    for changes in nights:
        sandbox.run(*changes)
        take_profile(sandbox.hook, tables=["raw.account", "raw.sf_orders"], **PROFILES)
    return detect_drift(sandbox.hook, manifest=shop_manifest(), usage=usage.to_dict(), **PROFILES)


def shop_change(comparison, error):
    """A change whose first comparison gave that result and whose second that error. The others never reported."""
    changed = {"models/stg_orders.sql": "select id, account_id, amount * 2 as amount, day from raw.sf_orders"}
    plan = plan_change_audit(shop_manifest(), shop_manifest(changed, schema="dev"))
    return summarize_change_audit(plan, {0: comparison.to_dict(), 1: {"error": error}})


def nights(sandbox, comparison, drift, usage):
    """After the scenes that gave these: the overview of three weeks, whose last night had that comparison and drift."""
    hook, table = sandbox.hook, {"results_table": "audit.results"}

    def orders(name, one_in):
        changed = f"SELECT * REPLACE (IF(order_id % {one_in} = 0, 0, amount) AS amount) FROM prod.orders"
        sides = {"a_relation": "prod.orders", "a_relation_name": f"prod.{name}", "b_relation_name": f"dev.{name}"}
        return compare(hook, **sides, b_query=changed, primary_key="order_id", where="order_id < 900", explain=False)

    accept_profile(hook, **PROFILES)
    clean = detect_drift(hook, **PROFILES)
    checks = {
        "compare_orders": [orders("orders", 1000)] * 20 + [comparison],
        "compare_payments": [orders("payments", 1000)] * 21,
        "compare_refunds": [orders("refunds", 1000)] * 19,
        "detect_drift": [clean] * 20 + [drift],
        "check_usage": [usage] * 21,
    }
    checks["compare_payments"][8:11] = [orders("payments", one_in) for one_in in (40, 9, 5)]
    with hook.session():
        for task_id, results in checks.items():
            for night, result in enumerate(results):
                at = AS_OF - timedelta(days=20 - night, hours=4)
                store_result(hook, result, **table, dag_id="nightly", task_id=task_id, run_id=at, checked_at=at)
    return overview(hook, **table, as_of=AS_OF)

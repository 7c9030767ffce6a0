"""Bad input gets a clear error, as early as it can be known, and odd input works."""

from datetime import date

import pendulum
import pytest

from airflow_dbt_audit.arguments.usage import LogSnapshotArguments, UsageArguments
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage import snapshot_query_log
from tests.usage.query_logs import AS_OF, BOUNDS, DBT, ago, by_name, check, create_log, create_models, pick, query

GOOD = {"models": "orders", "num_units": 30, "time_unit": "day"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time_unit": "week"}, "time_unit must be one of day, hour, minute, second"),
        ({"num_units": 0}, "num_units must be a number of at least 1"),
        ({"num_units": 1.5}, "whole number"),
        ({"num_units": 10**30}, "window is longer than"),
        ({"threshold": 0}, "threshold must be"),
        ({"rates": {"hour": 1}, "manifest": "m.json"}, "A key of rates must be one of build_hour, credit"),
        ({"rates": {"credit": -1}, "manifest": "m.json"}, "rates.credit must be a number"),
        ({"run_results": "run_results.json"}, "need manifest"),
        ({"models": []}, "models is empty"),
        ({"models": None}, "Say which models"),
        ({"models": "ref('orders')"}, "needs manifest"),
        ({"columns": ["id"]}, "columns must be"),
        ({"columns": {"orders": []}}, "names no column"),
        ({"fail_on": "columns"}, "needs columns"),
        ({"as_of": "03/04/2026"}, "year first"),
        ({"as_of": "0001-01-01"}, "which no query log reaches"),
        ({"query_tag_pattern": "("}, "not a regular expression"),
        ({"query_tag_pattern": "dbt|"}, "matches any text"),
        ({"query_comment_pattern": "dbt[[:space:]]"}, "Python regular expression"),
        ({"regions": "us`; drop"}, "names such as US"),
        ({"projects": "p", "log_table": "log"}, "do not go with log_table"),
    ],
)
def test_what_is_sure_to_be_wrong_is_refused_while_the_dag_is_parsed(arguments, message):
    with pytest.raises(InputError, match=message):
        UsageArguments.check(GOOD | arguments)


def test_what_a_template_may_still_supply_is_not_refused():
    UsageArguments.check({"num_units": 30, "fail_on": "columns"}, pending={"time_unit", "columns"})
    UsageArguments.check(GOOD | {"models": "ref('orders')"}, pending={"manifest"})
    LogSnapshotArguments.check({"log_table": "audit.log"})


def test_what_only_the_warehouse_can_tell_is_refused_with_its_cause(duckdb_warehouse):
    warehouse = duckdb_warehouse
    create_models(warehouse, "orders")
    good = {"models": "orders", "log_table": create_log(warehouse, BOUNDS)}
    refusals = {
        r"no table or view 'ordrs'.*Nearest: main\.orders": {"models": "ordrs"},
        r"no table or view 'x\*'": {"models": ["orders", "x*"]},
        "no column 'amount'.*Nearest: amt": {"columns": {"orders": ["amount"]}},
        "DuckDB keeps no query log": {"log_table": None},
        "neither projects nor regions": {"log_table": None, "regions": "EU"},
        "no column query_text. Nearest: query": {
            "log_table": warehouse.create_table("a", "query text, start_time date")
        },
        "not a timestamp": {"log_table": warehouse.create_table("b", "query_text text, start_time text")},
        "no profile table": {"profile_table": "absent"},
    }
    for message, arguments in refusals.items():
        with pytest.raises(InputError, match=message):
            check(warehouse, **good | arguments)
    with pytest.raises(InputError, match="no statement counters"):
        snapshot_query_log(warehouse.hook, log_table="log")


def test_arguments_as_templates_render_them_give_the_same_result(duckdb_warehouse):
    create_models(duckdb_warehouse, "orders")
    given = {"log_table": create_log(duckdb_warehouse, [*BOUNDS, query("select id from {s}.orders")]), "columns": "all"}
    clean = check(duckdb_warehouse, models=["orders"], **given).to_dict()

    for as_of in ("2026-06-30T14:00:00+02:00", pendulum.instance(AS_OF).in_timezone("Asia/Tokyo")):
        typed = {"num_units": "720", "time_unit": " Hours", "threshold": "1", "as_of": as_of, "count_star": "False"}
        found = check(duckdb_warehouse, models=["ORDERS ", "main.ord*"], **given, **typed).to_dict()
        assert found | {"selection": clean["selection"]} == clean
    assert check(duckdb_warehouse, models="orders", as_of=date(2026, 6, 30), **given).window.end == ago(0.5)


@pytest.mark.warehouses("duckdb", "postgres")  # Neither emulator can create such tables.
def test_hostile_names_stay_text(warehouse):
    names = ["it's 100% {{ x }} -- /*", "übersicht\\", "注文"]
    models = [warehouse.create_table(name, "id int, \"a 'b' %s\" int") for name in names]
    rows = [query(f"select id from {model} {DBT}", 90) for model in models]
    rows += [query(f"select \"a 'b' %s\" from {models[0]}")]
    rows += [query(f"select id from {models[1]}", user_name="o'hara\\%"), query(f"select id from {models[2]}", 50)]

    log_table = create_log(warehouse, rows + BOUNDS)
    found = by_name(check(warehouse, models=models, columns="all", log_table=log_table, exclude_users="o'hara\\%"))

    assert pick(found, "verdict", "first_seen_at", "last_queried_at") == {
        names[0]: ("used", ago(90).isoformat(), ago(1).isoformat()),
        names[1]: ("unused", ago(90).isoformat(), None),
        names[2]: ("unused", ago(90).isoformat(), ago(50).isoformat()),
    }
    assert pick(found[names[0]]["columns"], "named") == {"id": 0, "a 'b' %s": 1}

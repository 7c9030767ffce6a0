"""Snowflake's ACCOUNT_USAGE, as made-up tables in fakesnow."""

import pytest

from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.warehouses.snowflake import logs
from tests.usage.costs.test_costs import NAMES, figures, manifest_in
from tests.usage.query_logs import BOUNDS, DBT, ago, built, by_name, check, create_models, fill, pick, query

COMMON = {
    "query_id": "text",
    "query_text": "text",
    "query_type": "text",
    "query_tag": "text",
    "user_name": "text",
    "database_name": "text",
    "schema_name": "text",
    "execution_status": "text",
    "start_time": "timestamptz",
}
ACCESSES = "query_id text, query_start_time timestamptz, direct_objects_accessed json, base_objects_accessed json"


@pytest.fixture
def snowflake(snowflake_warehouse):
    snowflake_warehouse.run("CREATE DATABASE SNOWFLAKE", "CREATE SCHEMA SNOWFLAKE.ACCOUNT_USAGE")
    return snowflake_warehouse


def account_usage(snowflake, view, columns, rows):
    staged = snowflake.create_table("staged", columns, rows)
    snowflake.run(f"CREATE TABLE SNOWFLAKE.ACCOUNT_USAGE.{view} AS SELECT * FROM {snowflake.database}.{staged}")


def query_history(snowflake, rows, columns=COMMON):
    full = [
        {"query_id": f"q{number}", "query_type": "SELECT", "execution_status": "success", **row}
        for number, row in enumerate(rows)
    ]
    values = [
        [fill(snowflake, row.get(name)) if kind == "text" else row[name] for name, kind in columns.items()]
        for row in full
    ]
    account_usage(snowflake, "QUERY_HISTORY", ", ".join(map(" ".join, columns.items())), values)


def accessed(snowflake, name, *columns):
    return {
        "objectDomain": "Table",
        "objectName": f"{snowflake.database}.{snowflake.schema}.{name}",
        "columns": [{"columnId": 1, "columnName": column} for column in columns],
    }


def test_query_history_alone_is_enough(snowflake):
    models = create_models(snowflake, "orders", "users")
    rows = [
        query('select 1 from "{s}"."ORDERS"'),
        query("select id from orders", schema_name="{s}", database_name="{d}", execution_status="SUCCESS"),
        query("select id from {s}.users", execution_status="fail"),
        query(f"select id from {{s}}.users\n{DBT}"),
        query("select id from {s}.users", 200, user_name="long_ago"),
        query("", query_type="ALTER_SESSION"),
    ]
    query_history(snowflake, rows + BOUNDS)

    result = check(snowflake, models=models)

    assert pick(by_name(result), "verdict", "user_queries", "last_queried_at") == {
        "orders": ("used", 2, ago(1).isoformat()),
        "users": ("unused", 0, ago(200).isoformat()),
    }
    assert (result.log.source, result.warnings) == ("SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY", ())


def test_a_quoted_name_in_lower_case_may_mean_the_table_in_upper_case(snowflake):
    query_history(snowflake, [query('select "amt" from "{s}"."orders"'), *BOUNDS])

    found = by_name(check(snowflake, models=create_models(snowflake, "orders"), columns="all"))

    assert pick(found["orders"]["columns"], "verdict") == {"id": "unused", "amt": "used", "note": "unused"}


def test_a_probe_is_not_grouped_with_the_reads_of_its_hash(snowflake):
    rows = [query(f"select id from {{s}}.orders limit {n}", query_parameterized_hash="a") for n in (0, 5, 7)]
    query_history(snowflake, rows + BOUNDS, COMMON | {"query_parameterized_hash": "text"})
    orders = [accessed(snowflake, "ORDERS", "ID")]
    account_usage(snowflake, "ACCESS_HISTORY", ACCESSES, [(f"q{n}", ago(1), orders, orders) for n in range(3)])

    assert check(snowflake, models=create_models(snowflake, "orders")).models[0].user_queries == 2


def test_other_engines_reads_count_and_access_history_is_read_for_the_window_only(snowflake):
    models = create_models(snowflake, "iceberg", "idle")
    query_history(snowflake, BOUNDS)
    accesses = [
        ("irc", ago(2), [accessed(snowflake, "ICEBERG")], None, "SPARK", "horizon_irc"),
        ("sql", ago(2), [accessed(snowflake, "IDLE")], None, "DBT", "snowflake_sql"),
    ]
    account_usage(snowflake, "ACCESS_HISTORY", f"{ACCESSES}, user_name text, event_source text", accesses)

    found = by_name(check(snowflake, models=models, columns="all"))

    assert pick(found, "verdict", "users") == {"iceberg": ("used", ["SPARK"]), "idle": ("unused", [])}
    assert set(pick(found["iceberg"]["columns"], "verdict").values()) == {"unknown"}
    [window] = [sql for sql in snowflake.statements if "TO_JSON" in sql]
    assert "1970" not in window


def test_tables_whose_reads_query_history_lacks_are_unknown(snowflake, monkeypatch):
    models = create_models(snowflake, "hybrid", "iceberg", "plain")
    query_history(snowflake, BOUNDS)
    flags = [("HYBRID", "YES", "NO"), ("ICEBERG", "NO", "YES"), ("PLAIN", "NO", "NO")]
    columns = "table_schema text, table_name text, is_hybrid text, is_iceberg text"
    account_usage(snowflake, "FLAGS", columns, [(snowflake.schema, *row) for row in flags])
    monkeypatch.setattr(logs, "_live_tables", lambda _: logs.account_usage("FLAGS"))

    hybrid, iceberg, plain = check(snowflake, models=models).models

    assert ("hybrid table" in hybrid.reason, "Iceberg table" in iceberg.reason, plain.verdict) == (True, True, "unused")
    # Standard Edition has the view, but it stays empty.
    account_usage(snowflake, "ACCESS_HISTORY", f"{ACCESSES}, event_source text", [])
    assert "Iceberg table" in check(snowflake, models=models).models[1].reason
    snowflake.run("INSERT INTO SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY (query_id) VALUES ('q0')")
    assert check(snowflake, models=models).models[1].verdict == "unused"


@pytest.mark.parametrize(("more", "verdict"), [([], "unused"), (["TRUNCATED"], "unknown"), (None, "unknown")])
def test_a_redacted_text_is_no_doubt_where_its_reads_are_all_on_record(snowflake, more, verdict):
    models = create_models(snowflake, "idle", "orders")
    query_history(snowflake, [query("<redacted>"), *BOUNDS])
    read = [accessed(snowflake, "ORDERS", "ID"), *(more or ())]
    account_usage(snowflake, "ACCESS_HISTORY", ACCESSES, [("other" if more is None else "q0", ago(1), read, read)])

    assert check(snowflake, models=models).models[0].verdict == verdict


def test_dbt_is_excluded_before_grouping_by_hash_and_literals_that_name_tables_are_kept_apart(snowflake):
    models = create_models(snowflake, "orders", "users", "items")
    rows = [query(f"select id from {{s}}.orders where id = {n}", query_parameterized_hash="a") for n in range(3)]
    rows += [query(f"{DBT} select id from {{s}}.orders where id = 0", query_parameterized_hash="a")]
    rows += [query(f"select 1 from identifier('{{s}}.{t}')", query_parameterized_hash="b") for t in ("users", "items")]
    query_history(snowflake, rows + BOUNDS, COMMON | {"query_parameterized_hash": "text"})

    for pattern in (None, "dbt_version"):
        found = by_name(check(snowflake, models=models, query_comment_pattern=pattern))
        assert pick(found, "user_queries") == {"orders": 3, "users": 1, "items": 1}


def test_access_history_only_adds_reads(snowflake):
    models = create_models(snowflake, "starred", "unrecorded", "in_function", "unparsed", "loaded", "by_dbt")
    starred = [accessed(snowflake, "STARRED", "ID", "AMT", "NOTE")]
    unparsed = [accessed(snowflake, "UNPARSED", "AMT")]
    recorded = {
        "select * from {s}.starred": (starred, starred),
        "select f(1)": ([{"objectName": "F"}, -1], [accessed(snowflake, "IN_FUNCTION", "ID"), "TRUNCATED"]),
        "select amt from {s}.unparsed (((": (unparsed, unparsed),
        "insert into t select f(2)": ([], [accessed(snowflake, "LOADED", "ID")]),
        f"select f(3) {DBT}": (None, [accessed(snowflake, "BY_DBT", "ID")]),
    }
    rows = [query(text, query_type="INSERT" if "insert" in text else "SELECT") for text in recorded]
    query_history(snowflake, [*rows, query("select id from {s}.unrecorded"), *BOUNDS])
    accesses = [(f"q{number}", ago(1), *objects) for number, objects in enumerate(recorded.values())]
    account_usage(snowflake, "ACCESS_HISTORY", ACCESSES, accesses + accesses[:1])

    found = by_name(check(snowflake, models=models, columns="all"))

    assert pick(found, "verdict", "user_queries", "indirect_queries", "other_reads") == {
        "starred": ("used", 1, 0, 0),
        "unrecorded": ("used", 1, 0, 0),
        "in_function": ("used", 1, 1, 0),
        "unparsed": ("used", 1, 0, 0),
        "loaded": ("needed", 0, 0, 1),
        "by_dbt": ("unused", 0, 0, 0),
    }
    assert pick(found["starred"]["columns"], "named", "star")["note"] == (0, 1)
    assert pick(found["in_function"]["columns"], "verdict") == {"id": "used", "amt": "unused", "note": "unused"}


def test_an_empty_access_history_changes_nothing(snowflake):
    query_history(snowflake, [query("select id from {s}.orders"), *BOUNDS])
    account_usage(snowflake, "ACCESS_HISTORY", ACCESSES, [])

    assert check(snowflake, models=create_models(snowflake, "orders")).models[0].user_queries == 1


def test_a_dropped_version_gives_the_age(snowflake):
    # fakesnow dates every live table to 1970, so the dropped one is older still.
    dropped = ago(days=365 * 60)
    query_history(snowflake, BOUNDS)
    columns = "table_catalog text, table_schema text, table_name text, created timestamptz"
    account_usage(
        snowflake, "TABLES", columns, [(snowflake.database, snowflake.schema, "ORDERS", at) for at in (dropped, ago(1))]
    )

    [model] = check(snowflake, models=create_models(snowflake, "orders")).models

    assert (model.verdict, model.first_seen_at) == ("unused", dropped)


def test_views_of_other_databases_are_followed_and_a_hidden_one_might_read_anything(snowflake):
    orders, users = create_models(snowflake, "orders", "users")
    columns = "table_catalog text, table_schema text, table_name text, view_definition text, deleted timestamptz"
    views = [
        ("BI", "PUBLIC", "SALES", f"create view sales as select id from {snowflake.database}.{orders}", None),
        ("BI", "PUBLIC", "SECRET", None, None),
    ]
    account_usage(snowflake, "VIEWS", columns, views)
    query_history(
        snowflake, [query("select id from bi.public.sales"), query("select 1 from bi.public.secret", 9), *BOUNDS]
    )

    assert pick(by_name(check(snowflake, models=[orders, users], num_units=5)), "verdict") == {
        "orders": "used",
        "users": "unused",
    }
    assert "whose definition this connection may not see" in check(snowflake, models=users).models[0].reason


def test_the_accounts_functions_are_followed_and_a_hidden_one_might_read_anything(snowflake):
    orders, users = create_models(snowflake, "orders", "users")
    names = ("catalog", "schema", "name", "definition", "language")
    functions = [
        ("BI", "PUBLIC", "TOTAL", f"select sum(amt) from {snowflake.database}.{orders}", "SQL", None),
        ("BI", "PUBLIC", "TOTAL", f"select sum(amt) from {snowflake.database}.{users}", "SQL", ago(50)),
        ("BI", "PUBLIC", "STAGED", None, "PYTHON", None),
        ("BI", "PUBLIC", "SECRET", None, "SQL", None),
    ]
    columns = "".join(f"function_{name} text, " for name in names) + "deleted timestamptz"
    account_usage(snowflake, "FUNCTIONS", columns, functions)
    query_history(snowflake, [query("select bi.public.total(), staged()"), query("select secret()", 9), *BOUNDS])

    found = by_name(check(snowflake, models=[orders, users], num_units=5))
    assert pick(found, "verdict") == {"orders": "unknown", "users": "unused"}
    assert check(snowflake, models=users).models[0].verdict == "unknown"


def test_a_short_log_and_a_window_within_the_delay_give_unknown(snowflake):
    query_history(snowflake, [*built("orders", days=2), query("select 1", 0)])
    models = create_models(snowflake, "orders")

    assert check(snowflake, models=models).models[0].verdict == "unknown"
    assert "45 minutes late" in check(snowflake, models=models, time_unit="minute").models[0].reason
    assert check(snowflake, models=models, num_units=2, time_unit="hour").models[0].verdict == "unused"


def test_a_missing_grant_is_named(snowflake_warehouse):
    with pytest.raises(AccessDeniedError, match=r"QUERY_HISTORY.*GOVERNANCE_VIEWER.*IMPORTED PRIVILEGES"):
        check(snowflake_warehouse, models=create_models(snowflake_warehouse, "orders"))


def test_a_window_longer_than_the_log_keeps_is_refused_before_any_query(snowflake_warehouse):
    with pytest.raises(InputError, match="365 days"):
        check(snowflake_warehouse, models="orders", num_units=365 * 24 + 1, time_unit="hour")
    assert not snowflake_warehouse.statements


def test_a_scan_hides_no_query_of_the_same_hash_and_builds_have_their_credits(snowflake, tmp_path):
    create_models(snowflake, *NAMES)
    scan = 'SELECT SUBSTRING(note, 1, 1234) AS "substring1" FROM {s}.used LIMIT 10000'
    rows = [
        *(query(text, query_parameterized_hash="same") for text in (scan, scan.replace("1234", "99"))),
        *({**row, "query_id": f"b{days}"} for days in (1, 2) for row in built("dear", days=days)),
        *built(*NAMES),
        *BOUNDS,
    ]
    columns = COMMON | {"query_parameterized_hash": "text", "total_elapsed_time": "bigint"}
    query_history(snowflake, [{**row, "total_elapsed_time": 1500} for row in rows], columns)
    attributed = "query_id text, start_time timestamptz, credits_attributed_compute double"
    account_usage(snowflake, "QUERY_ATTRIBUTION_HISTORY", attributed, [("b1", ago(1), 0.25), ("q0", ago(1), 9)])

    result = check(snowflake, manifest=manifest_in(snowflake, tmp_path), rates={"credit": 4})

    assert pick(by_name(result), "user_queries", "background_scans")["used"] == (1, 1)
    assert figures(result, "build_seconds", "credits", "cost")[0] == ("dear", 3, 0.25, 1)

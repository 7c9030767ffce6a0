"""What doctor finds on a healthy warehouse, on one that compares wrongly, and for a role that lacks grants."""

import re

import pytest
from sqlglot import exp

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.doctor import doctor
from airflow_dbt_audit.doctor.known_answers import CASES
from airflow_dbt_audit.errors import AccessDeniedError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.reports.formats import FORMATS, render

WRITE = "drift, details and snapshots: write our tables"
LOG = "usage: read the query log"


def having(status, result):
    return {check.name: check.detail for check in result.checks if check.status == status}


@pytest.fixture
def without_self_test(monkeypatch):
    monkeypatch.setattr("airflow_dbt_audit.doctor.job.self_test", lambda _: ())


def test_a_healthy_warehouse_passes_and_nothing_is_written_or_read(warehouse):
    warehouse.create_table("people", "id int, name text", [(1, "Ada Private")])
    result = doctor(warehouse.hook, schemas=warehouse.schema, audit_schema=warehouse.schema)

    assert (result.passed, having("failed", result)) == (True, {})
    passed = having("ok", result)
    assert {"connection", "compare: read tables", "self-test: checksum", "self-test: decimal"} <= passed.keys()
    assert re.search(r"apache-airflow \d.*sqlglot \d", passed["versions"])
    # The emulators keep the order of keys, and the probe says so.
    assert ("self-test: JSON key order" in passed) == (warehouse.name in ("duckdb", "postgres"))
    assert [table.relation.name.lower() for table in warehouse.hook.tables(warehouse.database, [warehouse.schema])] == [
        "people"
    ]
    assert not [sql for sql in warehouse.statements if re.search(r"\*/ (CREATE|INSERT|UPDATE|DELETE|DROP)\b", sql)]
    assert not [sql for sql in warehouse.statements if "people" in sql.lower() and "DESCRIBE" not in sql]
    plain = result.to_dict()
    assert (plain["kind"], list(plain["checks"][0])) == ("doctor", ["name", "status", "detail"])
    for page in (render(plain, name) for name in FORMATS):
        assert "self-test: checksum" in page
        assert "Ada Private" not in page
        assert (warehouse.connection.get("password") or "no password") not in page


@pytest.mark.warehouses("duckdb")
@pytest.mark.parametrize(
    ("part", "broken", "name", "detail"),
    [
        ("bytewise", "LOWER({value})", "text", "taken for equal"),
        ("forms", {Kind.JSON: "CAST({value} AS VARCHAR)"}, "JSON", "taken to differ"),
        ("in_utc", "TIMEZONE('Asia/Tokyo', {value})", "timestamp with a zone", "were shown as"),
        ("forms", {Kind.BINARY: "NO_SUCH_FUNCTION({value})"}, "binary", "no_such_function"),
        ("row_hash", lambda row: exp.Literal.number(1), "checksum", "True for those that differ"),
    ],
    ids=["false equal", "false difference", "wrong text", "refused SQL", "blind checksum"],
)
def test_the_self_test_fails_where_the_dialects_sql_is_wrong(warehouse, monkeypatch, part, broken, name, detail):
    dialect = warehouse.hook.dialect
    sql = dialect.comparison if part == "row_hash" else dialect.values
    few = [case for case in CASES if case.name in (name, "integer")]
    monkeypatch.setattr("airflow_dbt_audit.doctor.self_test.CASES", few)
    monkeypatch.setattr("airflow_dbt_audit.doctor.self_test._PAIRINGS", {})
    monkeypatch.setattr(sql, part, {**sql.forms, **broken} if part == "forms" else broken)
    result = doctor(warehouse.hook)

    assert not result.passed
    assert detail in having("failed", result)[f"self-test: {name}"]
    assert f"self-test: {name}" in result.summary
    assert "self-test: integer" in having("ok", result)


@pytest.mark.warehouses("postgres")
@pytest.mark.usefixtures("without_self_test")
def test_the_grants_that_are_reported_missing_are_all_that_it_takes(warehouse):
    audit = warehouse.new_schema()
    warehouse.create_table("orders", "id int")
    warehouse.create_table("profiles", "id int", schema=audit)
    warehouse.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
    hook = get_audit_hook(warehouse.connect_as(f'{warehouse.schema} Odd"Role'))
    named = {"schemas": [warehouse.schema.upper()], "audit_schema": audit}
    before = doctor(hook, **named)

    assert having("failed", before).keys() == {"drift: read the catalog", "compare: read tables", WRITE}
    assert "GRANT pg_read_all_stats TO" in having("warning", before)[LOG]
    unnamed = doctor(hook)
    assert (unnamed.passed, "GRANT SELECT" in having("warning", unnamed)["compare: read tables"]) == (True, True)
    warehouse.run(
        *re.findall(r"To allow it: ((?:GRANT|ALTER) .*?;)", " ".join(check.detail for check in before.checks))
    )
    assert not doctor(hook, **named).has_findings


@pytest.mark.warehouses("snowflake", "bigquery")
@pytest.mark.usefixtures("without_self_test")
def test_a_refusal_on_snowflake_or_bigquery_names_the_grant(warehouse, monkeypatch):
    warehouse.create_table("orders", "id int")

    def refuse(sql):
        raise AccessDeniedError("denied")

    monkeypatch.setattr(warehouse.hook, "describe", refuse)
    result = doctor(warehouse.hook, schemas=[warehouse.schema, "unseen"])

    failed = having("failed", result)
    assert re.search(rf"GRANT .*(SELECT|dataViewer).*{warehouse.schema}", failed["compare: read tables"])
    assert re.search(r"(?i)no schema unseen\. If it should: GRANT", failed["drift: read the catalog"])
    assert re.search("GOVERNANCE_VIEWER|resourceViewer", having("warning", result)[LOG])


@pytest.mark.warehouses("snowflake")
@pytest.mark.usefixtures("without_self_test")
def test_background_jobs_that_pass_for_queries_warn(warehouse):
    history = "SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY"
    jobs = [("SYSTEM", "SELECT"), ("SYSTEM", "REFRESH_DYNAMIC_TABLE_AT_REFRESH_VERSION"), ("ADA", "SELECT")]
    warehouse.run(
        "CREATE DATABASE SNOWFLAKE",
        "CREATE SCHEMA SNOWFLAKE.ACCOUNT_USAGE",
        f"CREATE TABLE {history} (user_name TEXT, query_type TEXT, start_time TIMESTAMP_LTZ)",
        *(f"INSERT INTO {history} SELECT '{user}', '{kind}', CURRENT_TIMESTAMP()" for user, kind in jobs),
    )

    assert "has 2, of which 1 are" in having("warning", doctor(warehouse.hook))["background jobs in the log"]


@pytest.mark.warehouses("postgres")
@pytest.mark.usefixtures("without_self_test")
def test_materialized_views_are_found_in_the_catalog(warehouse):
    warehouse.run("CREATE MATERIALIZED VIEW totals AS SELECT 1 AS total")

    assert "each with its definition" in having("ok", doctor(warehouse.hook))["materialized views in the catalog"]


@pytest.mark.warehouses("postgres")
def test_a_refused_login_is_a_report_without_the_password(warehouse):
    result = doctor(get_audit_hook(warehouse.add_connection({**warehouse.connection, "password": "wrong-and-secret"})))

    assert [check.status for check in result.checks] == ["ok", "failed", "skipped", "skipped"]
    assert (result.passed, "wrong-and-secret" in str(result.to_dict())) == (False, False)


@pytest.mark.warehouses("duckdb")
@pytest.mark.usefixtures("without_self_test")
def test_a_file_that_is_opened_read_only_cannot_keep_our_tables(warehouse):
    hook = get_audit_hook(warehouse.add_connection(read_only=True))

    assert "Remove read_only" in having("failed", doctor(hook, audit_schema="audit"))[WRITE]

"""What is particular to Snowflake. Errors that fakesnow never gives are built as the connector builds them."""

import pytest
from snowflake.connector import errors
from snowflake.connector.cursor import ResultMetadata

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook


@pytest.fixture
def snowflake(snowflake_warehouse):
    return snowflake_warehouse


def login(snowflake, conn_id, **hook_params):
    get_audit_hook(conn_id, **hook_params).fetch("SELECT 1 AS one")
    return snowflake.server.logins[-1]


def test_warehouse_and_role_replace_the_connections_own(snowflake):
    conn_id = snowflake.add_connection(warehouse="SMALL", role="LOADER")
    own, replaced = login(snowflake, conn_id), login(snowflake, conn_id, warehouse="LARGE", role="READER")
    assert (own["warehouse"], own["role"]) == ("SMALL", "LOADER")
    assert (replaced["warehouse"], replaced["role"]) == ("LARGE", "READER")


def test_session_parameters_are_kept_but_for_the_tag_and_a_row_limit(snowflake):
    own = {"timezone": "Europe/Prague", "query_tag": "theirs", "rows_per_resultset": 100}
    sent = login(snowflake, snowflake.add_connection(session_parameters=own))["session_parameters"]
    assert (sent["TIMEZONE"], sent["QUERY_TAG"], sent["ROWS_PER_RESULTSET"]) == ("Europe/Prague", TAG, 0)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (errors.DatabaseError("Incorrect username or password was specified.", 390100, "28000"), AccessDeniedError),
        (errors.ProgrammingError("Object 'T' does not exist or not authorized.", 2003, "42S02"), AccessDeniedError),
        (errors.ProgrammingError("Insufficient privileges to operate on schema 'S'", 3001, "42501"), AccessDeniedError),
        (errors.ProgrammingError("Authentication token has expired.", 390114, "08001"), ConnectionLostError),
        (
            errors.ProgrammingError("The number of waiters for this lock is too high.", 625, "57014"),
            ConnectionLostError,
        ),
        (errors.OperationalError("Failed to execute request.", 250003), ConnectionLostError),
        (errors.ProgrammingError("Statement reached its timeout.", 630, "57014"), WarehouseError),
        (errors.IntegrityError("NULL result in a non-nullable column", 100072, "22000"), WarehouseError),
    ],
    ids=lambda value: getattr(value, "errno", ""),
)
def test_only_passing_faults_may_be_retried(snowflake, monkeypatch, error, expected):
    def fail(_):
        raise error

    monkeypatch.setattr(snowflake.hook, "_send", fail)
    with pytest.raises(WarehouseError, match=error.raw_msg) as raised:
        snowflake.hook.fetch("SELECT 1")
    assert type(raised.value) is expected


def test_a_schema_too_large_for_one_catalog_query_is_read_table_by_table(snowflake, monkeypatch):
    for name in ("a", "b", "c"):
        snowflake.create_table(name, "id int, note text")
    hook, send = snowflake.hook, snowflake.hook._send
    expected = hook.tables(snowflake.database, [snowflake.schema], ["a", "b"])

    def selective(sql):
        if "COLUMNS" in sql and "c.table_name = '" not in sql:
            raise errors.ProgrammingError("Information schema query returned too much data.", 90030, "22000")
        return send(sql)

    monkeypatch.setattr(hook, "_send", selective)
    assert hook.tables(snowflake.database, [snowflake.schema], ["a", "b"]) == expected
    assert len(expected) == 2


def test_a_type_that_the_connector_does_not_know_is_not_taken_for_an_integer(snowflake, monkeypatch):
    column = {"name": "X", "type": "decfloat", "length": None, "precision": 38, "scale": None, "nullable": True}
    monkeypatch.setattr("fakesnow.cursor.FakeSnowflakeCursor.describe", lambda *_: [ResultMetadata.from_column(column)])
    [described] = snowflake.hook.describe("SELECT x FROM t")
    assert described.type.kind is Kind.OTHER

"""Kills, concurrent writers and lost grants, on real Postgres."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from unittest import mock

import pytest
from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.drift import detect_drift, take_profile
from airflow_dbt_audit.drift.snapshot import job as take
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.drift.nights import found
from tests.support import free_port, wait_until

postgres = pytest.mark.warehouses("postgres")
SNAPSHOT = """
import sys
from airflow_dbt_audit.drift import take_profile
from airflow_dbt_audit.hooks import get_audit_hook
take_profile(get_audit_hook(sys.argv[1]), profile_table=sys.argv[2], schemas=sys.argv[3])
"""
WAITING = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND backend_xid IS NOT NULL"


def snapshot(nights, conn_id=None, **scope):
    hook = get_audit_hook(conn_id or nights.warehouse.conn_id)
    return take_profile(hook, profile_table=nights.table, **(scope or {"schemas": nights.warehouse.schema}))


@postgres
@pytest.mark.slow
def test_a_snapshot_killed_half_way_leaves_the_old_profile_and_can_be_retried(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "c date")
    with closing(PostgresHook(postgres_conn_id=warehouse.conn_id).get_conn()) as blocker:
        # The history is written last, so the snapshot stops with its profile rows already replaced.
        blocker.cursor().execute(f"LOCK {nights.table}__history IN SHARE MODE")
        with subprocess.Popen(
            [sys.executable, "-c", SNAPSHOT, warehouse.conn_id, nights.table, warehouse.schema]
        ) as task:
            try:
                wait_until(lambda: warehouse.rows(WAITING))
                assert (nights.columns("current", "t"), found(nights.detect())) == (["a", "b"], [])
            finally:
                task.kill()
    assert task.returncode == -signal.SIGKILL
    assert nights.columns("current", "t") == ["a", "b"]
    nights.profile()
    assert (nights.columns("current", "t"), len(nights.history().snapshots)) == (["c"], 2)


@pytest.mark.warehouses("postgres", "duckdb")
def test_snapshots_that_start_at_once_leave_one_whole_profile(warehouse, nights):
    schema = warehouse.new_schema()
    warehouse.run(f"DROP SCHEMA {schema}")
    nights.table = f"{schema}.profiles"
    for name in "tu":
        warehouse.create_table(name, "a int, b int")
    start = Barrier(4)

    def run(table):
        start.wait()
        return snapshot(nights, tables=table).new_tables

    with ThreadPoolExecutor(4) as pool:
        new_tables = [table for tables in pool.map(run, "ttuu") for table in tables]
    assert len(new_tables) == 2
    assert [nights.columns(profile, name) for profile in ("base", "current") for name in "tu"] == [["a", "b"]] * 4


@postgres
def test_a_reader_never_sees_part_of_a_snapshot(warehouse, nights):
    def flip():
        for column in "bababa":
            warehouse.run(
                ";".join(f"ALTER TABLE t{n} RENAME {'a' if column == 'b' else 'b'} TO {column}" for n in range(5))
            )
            snapshot(nights)

    for number in range(5):
        warehouse.create_table(f"t{number}", "id int, a int")
    nights.profile()
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(flip)
        while not writer.done():
            seen.add(len(nights.detect().changes))
        writer.result()
    assert seen == {0, 10}


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_a_slow_snapshot_does_not_replace_a_newer_one(warehouse, nights):
    name = warehouse.create_table("t", "a int")
    rewrite = take.rewrite

    def overtaken(table, plan):
        warehouse.hook.execute(warehouse.translate(f"ALTER TABLE {name} ADD COLUMN b bigint"))
        with mock.patch.object(take, "rewrite", rewrite):
            nights.profile()
        return rewrite(table, plan)

    with mock.patch.object(take, "rewrite", overtaken):
        result = nights.profile()
    assert result.warnings == ("A newer schema profile of 1 table is stored, and was kept.",)
    assert nights.columns("current", "t") == nights.columns("base", "t") == ["a", "b"]


@postgres
def test_an_unreadable_schema_or_a_lost_connection_is_an_error_and_no_missing_table(warehouse, nights):
    raw, role = warehouse.new_schema("raw"), f"{warehouse.schema}_role"
    warehouse.create_table("t", "a int", schema=raw)
    conn_id = warehouse.connect_as(role)
    warehouse.run(f"GRANT ALL ON SCHEMA {warehouse.schema}, {raw} TO {role}")
    snapshot(nights, conn_id, schemas=raw)
    warehouse.run(f"REVOKE ALL ON SCHEMA {raw} FROM {role}")
    with pytest.raises(AccessDeniedError, match=f"may not use the schema {raw}"):
        snapshot(nights, conn_id, schemas=raw)
    with pytest.raises(AccessDeniedError, match="USAGE"):
        detect_drift(get_audit_hook(conn_id), profile_table=nights.table, live=True)
    with pytest.raises(ConnectionLostError):
        snapshot(nights, warehouse.add_connection({**warehouse.connection, "port": free_port()}), schemas=raw)
    assert found(nights.detect()) == []


@postgres
def test_checking_needs_read_rights_only(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int")
    nights.profile()
    role = f"{warehouse.schema}_role"
    hook = get_audit_hook(warehouse.connect_as(role))
    warehouse.run(
        *(f"GRANT {right} SCHEMA {warehouse.schema} TO {role}" for right in ("USAGE ON", "SELECT ON ALL TABLES IN"))
    )
    assert found(detect_drift(hook, profile_table=nights.table)) == ["t.b column_missing"]


def test_the_tables_of_a_dropped_schema_are_missing(warehouse, nights):
    raw = warehouse.new_schema("raw")
    warehouse.create_table("t", "a int", schema=raw)
    nights.profile(schemas=raw)
    warehouse.run(f"DROP SCHEMA {raw} CASCADE")
    assert found(nights.detect(live=True)) == ["t table_missing"]


@pytest.mark.warehouses("snowflake")
def test_a_schema_that_is_hidden_and_refuses_to_be_read_is_an_error(warehouse, nights):
    raw = warehouse.new_schema("raw")
    warehouse.create_table("t", "a int", schema=raw)
    nights.profile(schemas=raw)
    tables = warehouse.hook.tables

    def refusing(database, schemas, names=None):
        if raw in schemas:
            raise AccessDeniedError("not authorized")
        return tables(database, schemas, names)

    hidden = mock.patch.multiple(warehouse.hook, tables=refusing, schemas=lambda _: [warehouse.schema])
    with hidden, pytest.raises(AccessDeniedError):
        nights.profile(schemas=raw)

"""Postgres behind PgBouncer in transaction mode, where each transaction may get another server process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift import detect_drift, take_profile
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.support import wait_until
from tests.support.pgbouncer import pgbouncer

LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture(params=[1, 3], ids=["one server process", "three"])
def pooled(request, postgres_warehouse):
    """The id of a connection through the pooler, all of whose server processes are running."""
    with pgbouncer(postgres_warehouse.connection, size=request.param) as fields:
        conn_id = postgres_warehouse.add_connection(fields)
        with ExitStack() as stack:
            clients = [stack.enter_context(other_client(conn_id)) for _ in range(request.param)]
            for client in clients:
                client.cursor().execute("SELECT 1")
            for client in clients:
                client.commit()
        yield conn_id


def other_client(conn_id):
    return closing(PostgresHook(postgres_conn_id=conn_id).get_conn())


def settings_seen_by_others(conn_id):
    seen = set()
    with other_client(conn_id) as client:
        for _ in range(3):
            cursor = client.cursor()
            cursor.execute("SELECT name, setting FROM pg_settings")
            seen |= set(cursor.fetchall())
            client.commit()
    return seen


def test_parallel_writers_take_turns_and_leave_no_lock(postgres_warehouse, pooled):
    tables = [postgres_warehouse.create_table(f"t{number}", "id int") for number in range(4)]
    profiles = postgres_warehouse.relation("profiles")

    def profile(table):
        take_profile(get_audit_hook(pooled, lock_timeout=30), profile_table=profiles, tables=[table])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(profile, tables * 2))
    assert postgres_warehouse.rows(LOCKS) == [(0,)]
    assert detect_drift(get_audit_hook(pooled), profile_table=profiles).passed
    assert postgres_warehouse.rows(f"SELECT count(*) FROM {profiles}") == [(8,)]


def test_no_setting_is_left_for_other_clients(postgres_warehouse, pooled):
    a = postgres_warehouse.create_table("a", "id int", [(1,)])
    b = postgres_warehouse.create_table("b", "id int", [(2,)])
    before = settings_seen_by_others(pooled)
    details = postgres_warehouse.relation("details")
    assert not compare(
        get_audit_hook(pooled), a_relation=a, b_relation=b, primary_key="id", details_table=details
    ).equal
    assert settings_seen_by_others(pooled) == before
    assert postgres_warehouse.rows(LOCKS) == [(0,)]


def test_our_settings_hold_in_every_server_process(pooled):
    hook = get_audit_hook(pooled)
    with hook.session():
        assert [hook.fetch("SHOW extra_float_digits") for _ in range(4)] == [[("3",)]] * 4


def test_a_failure_under_the_lock_releases_it(postgres_warehouse, pooled):
    hook = get_audit_hook(pooled)
    with hook.session():
        with pytest.raises(WarehouseError, match="division"), hook.write_lock(Relation("d", "s", "t")):
            hook.execute("SELECT 1 / 0")
        assert postgres_warehouse.rows(LOCKS) == [(0,)]


def test_a_worker_that_dies_under_the_lock_releases_it(postgres_warehouse, pooled):
    hook = get_audit_hook(pooled)
    with hook.write_lock(Relation("d", "s", "t")):
        hook.fetch("SELECT 1")
        assert postgres_warehouse.rows(LOCKS) == [(1,)]
        hook._session.connection.close()
        wait_until(lambda: postgres_warehouse.rows(LOCKS) == [(0,)])

"""Threads share a hook or its clones, and a hook knows whose work it may do."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.versions import BaseHook
from tests.support.sandboxes.base import variable

ONE = "SELECT 1 AS one"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as executor:
        yield executor


@pytest.mark.warehouses("duckdb", "postgres")
def test_an_open_transaction_neither_blocks_another_thread_nor_takes_in_its_statements(warehouse, pool):
    table, hook = warehouse.create_table("t", "id int"), warehouse.hook
    with hook.snapshot(writable=True):
        hook.execute(f"INSERT INTO {table} VALUES (1)")
        assert pool.submit(hook.fetch, f"SELECT id FROM {table}").result(timeout=30) == []
    assert pool.submit(hook.fetch, f"SELECT id FROM {table}").result() == [(1,)]


def test_a_clone_connects_from_a_thread_that_may_not_ask_airflow(warehouse, pool, monkeypatch):
    hook, look_up, askers = warehouse.hook, BaseHook.get_connection, set()

    def noted_look_up(conn_id):
        askers.add(threading.current_thread())
        return look_up(conn_id)

    monkeypatch.setattr(BaseHook, "get_connection", staticmethod(noted_look_up))
    assert pool.submit(lambda: hook.clone().fetch(ONE)).result() == hook.fetch(ONE) == [(1,)]
    assert askers == {threading.current_thread()}


def test_clones_open_write_and_close_one_duckdb_file_at_the_same_time(duckdb_warehouse, pool):
    table, hook = duckdb_warehouse.create_table("t", "id int"), duckdb_warehouse.hook
    list(pool.map(lambda number: hook.clone().write([f"INSERT INTO {table} VALUES ({number})"]), range(40)))
    assert duckdb_warehouse.rows(f"SELECT id FROM {table} ORDER BY id") == [(number,) for number in range(40)]


def test_cancelling_a_hook_cancels_its_clones_but_not_the_reverse(duckdb_warehouse):
    hook = duckdb_warehouse.hook
    first, second = hook.clone(), hook.clone().clone()
    with hook.session(), first.session(), second.session():
        first.cancel()
        assert hook.fetch(ONE) == second.fetch(ONE) == [(1,)]
        hook.cancel()
        for each in (hook, first, second):
            with pytest.raises(WarehouseError, match="cancelled"):
                each.fetch(ONE)


def test_one_threads_timeout_leaves_anothers_session_alone(postgres_warehouse, pool):
    hook = get_audit_hook(postgres_warehouse.conn_id, statement_timeout=1)
    with hook.session():
        assert "statement_timeout" in str(pool.submit(hook.fetch, "SELECT pg_sleep(60)").exception())
        assert hook.fetch(ONE) == [(1,)]


def test_the_same_settings_reach_the_same_tables_under_any_id(duckdb_warehouse, monkeypatch):
    for name in ("ONE", "TWO"):
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", f'{{"conn_type": "duckdb", "host": "{duckdb_warehouse.path}"}}')
    hook = get_audit_hook("one", lock_timeout=60)
    assert hook.reaches_tables_of(hook.clone())
    assert hook.reaches_tables_of(get_audit_hook("two", lock_timeout="60"))


def test_a_database_in_memory_is_reached_only_by_its_own_hook(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_MEMORY", '{"conn_type": "duckdb"}')
    hook = get_audit_hook("memory")
    assert (hook.reaches_tables_of(hook), hook.reaches_tables_of(hook.clone())) == (True, False)


@pytest.mark.parametrize(
    ("a", "b", "b_params"),
    [
        ("postgres://reader@h/shop", "postgres://masked@h/shop", {}),
        ("postgres://reader@h/shop", "postgres://reader@h:5433/shop", {}),
        ("postgres://reader@h/shop", "postgres://reader@replica/shop", {}),
        ("postgres://reader@h/shop", "postgres://reader@h/other", {}),
        ("postgres://reader@h/shop", "postgres://reader@h/shop?options=-csearch_path%3Dci", {}),
        ("snowflake://reader@/prod?account=a", "snowflake://reader@/ci?account=a", {}),
        ("snowflake://reader@/prod?account=a", "snowflake://reader@/prod?account=a", {"role": "MASKED"}),
        ("gcpbigquery://?project=p", "gcpbigquery://?project=p&impersonation_chain=other", {}),
        ("gcpbigquery://?project=p", "gcpbigquery://?project=p", {"maximum_bytes_billed": 10**8}),
    ],
)
def test_any_other_setting_may_show_other_tables_or_rows(monkeypatch, a, b, b_params):
    monkeypatch.setenv("AIRFLOW_CONN_A", a)
    monkeypatch.setenv("AIRFLOW_CONN_B", b)
    assert get_audit_hook("a").reaches_tables_of(get_audit_hook("a"))
    assert not get_audit_hook("a").reaches_tables_of(get_audit_hook("b", **b_params))


def test_a_rotated_password_serves_the_next_session(postgres_warehouse, monkeypatch):
    old = postgres_warehouse.connect_as("rotating")
    hook = get_audit_hook(old)
    new = get_audit_hook(postgres_warehouse.connect_as("rotating"))
    with pytest.raises(WarehouseError, match="authentication failed"):
        hook.fetch(ONE)
    monkeypatch.setenv(variable(old), os.environ[variable(new.conn_id)])
    assert hook.fetch(ONE) == [(1,)]

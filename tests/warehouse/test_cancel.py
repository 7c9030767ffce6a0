"""Stopping a statement, as a killed or timed-out task does."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_dbt_audit.errors import WarehouseError
from tests.support import wait_until


@pytest.fixture
def endless(warehouse):
    """A query that would run for days."""
    table = warehouse.create_table("t", "n int", [(number,) for number in range(200)])
    return f"SELECT COUNT(*) AS n FROM {', '.join(f'{table} AS {a}' for a in 'abcdef')} WHERE a.n+b.n+c.n+d.n+e.n<>f.n"


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_cancel_stops_the_running_statement_and_the_hook_works_again(warehouse, endless):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(warehouse.hook.fetch, endless)
        wait_until(lambda: warehouse.statements)
        warehouse.hook.cancel()
        assert isinstance(running.exception(timeout=30), WarehouseError)
    assert warehouse.hook.fetch("SELECT 1 AS one") == [(1,)]


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_cancel_that_overtakes_its_statement_still_stops_it(warehouse, endless, monkeypatch):
    hook, send = warehouse.hook, warehouse.hook._send

    def overtaken(sql):
        canceller = threading.Thread(target=hook.cancel)
        canceller.start()
        canceller.join()
        return send(sql)

    monkeypatch.setattr(hook, "_send", overtaken)
    with pytest.raises(WarehouseError, match="cancelled"):
        hook.fetch(endless)


def test_a_cancelled_session_sends_nothing_further(warehouse):
    with warehouse.hook.session():
        warehouse.hook.cancel()
        with pytest.raises(WarehouseError, match="cancelled"):
            warehouse.hook.fetch("SELECT 12345 AS n")
    assert not any("12345" in sql for sql in warehouse.statements)


def test_a_write_cancelled_half_way_changes_nothing(warehouse):
    table = warehouse.create_table("t", "id int", [(1,)])

    def statements():
        yield f"DELETE FROM {table} WHERE id = 1"
        warehouse.hook.cancel()
        yield f"INSERT INTO {table} VALUES (2)"

    with warehouse.hook.session(), pytest.raises(WarehouseError, match="cancelled"):
        warehouse.hook.write(statements())
    assert warehouse.rows(f"SELECT id FROM {table}") == [(1,)]

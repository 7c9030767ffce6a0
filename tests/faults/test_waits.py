"""No wait is endless or silent."""

import logging
import threading

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.warehouse import sessions


@pytest.fixture
def notices(monkeypatch, caplog):
    monkeypatch.setattr(sessions, "_FIRST_NOTICE_SECONDS", 0)
    caplog.set_level(logging.INFO, sessions.__name__)
    return caplog


def test_a_comparison_behind_a_lock_says_so_and_gives_up(postgres_warehouse, notices):
    a, b = (postgres_warehouse.create_table(name, "id int") for name in "ab")
    holder = get_audit_hook(postgres_warehouse.add_connection())
    with holder.snapshot(writable=True):
        holder.execute(f"LOCK TABLE {b}")
        with pytest.raises(ConnectionLostError, match="raise the hook parameter lock_timeout"):
            compare(get_audit_hook(postgres_warehouse.conn_id, lock_timeout=1), a_relation=a, b_relation=b)
    assert "queued behind a lock" in notices.text


def test_a_shorter_lock_timeout_of_the_connection_holds(postgres_warehouse):
    hook = get_audit_hook(postgres_warehouse.add_connection(options="-c lock_timeout=2s"))
    assert hook.fetch("SHOW lock_timeout") == [("2s",)]
    assert postgres_warehouse.hook.fetch("SHOW lock_timeout") == [("5min",)]


def test_a_writer_does_not_wait_for_ever_for_another(postgres_warehouse):
    table = Relation("d", "s", "t")
    second = get_audit_hook(postgres_warehouse.conn_id, lock_timeout=0)
    with postgres_warehouse.hook.write_lock(table), pytest.raises(ConnectionLostError), second.write_lock(table):
        pytest.fail("Two writers held the lock.")


def test_a_statement_without_an_answer_is_cancelled(warehouse, notices, monkeypatch):
    hook, interrupted = get_audit_hook(warehouse.conn_id, statement_timeout=0.3), threading.Event()
    with hook.session():
        monkeypatch.setattr(hook, "_send", lambda sql: interrupted.wait(60))
        monkeypatch.setattr(hook, "_interrupt", interrupted.set)
        with pytest.raises(WarehouseError, match="raise the hook parameter statement_timeout"):
            hook.execute("SELECT 1")
    assert interrupted.is_set()
    assert f"for {hook.dialect.title} (connection {warehouse.conn_id!r})" in notices.text

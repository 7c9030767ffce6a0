"""What is particular to DuckDB: one file, one process at a time."""

import subprocess
import sys
import threading

import duckdb
import pyarrow
import pytest

from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook

HOLD_THE_FILE = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


@pytest.fixture
def holder(duckdb_warehouse):
    """Another process, which has the file open until its input is closed."""
    command = [sys.executable, "-c", HOLD_THE_FILE, duckdb_warehouse.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_it_waits_for_another_process_to_let_go(duckdb_warehouse, holder):
    threading.Timer(0.5, holder.stdin.close).start()
    assert duckdb_warehouse.hook.fetch("SELECT 1") == [(1,)]
    assert holder.stdin.closed


def test_a_lock_that_stays_says_what_to_do_and_may_be_retried(duckdb_warehouse, holder):
    with pytest.raises(ConnectionLostError, match="pool of one slot, or raise lock_timeout"):
        get_audit_hook(duckdb_warehouse.conn_id, lock_timeout=0.3).fetch("SELECT 1")


def test_cancel_ends_the_wait_for_a_lock(duckdb_warehouse, holder):
    threading.Timer(0.5, duckdb_warehouse.hook.cancel).start()
    with pytest.raises(WarehouseError, match="cancelled"):
        duckdb_warehouse.hook.fetch("SELECT 1")


def test_a_missing_file_is_not_created(duckdb_warehouse, tmp_path):
    path = tmp_path / "typo.duckdb"
    conn_id = duckdb_warehouse.add_connection({"conn_type": "duckdb", "host": str(path)})
    with pytest.raises(InputError, match="does not exist"):
        get_audit_hook(conn_id).fetch("SELECT 1")
    assert not path.exists()


def test_a_read_only_connection_reads_and_refuses_to_write(duckdb_warehouse):
    table = duckdb_warehouse.create_table("t", "id int", [(1,)])
    hook = get_audit_hook(duckdb_warehouse.add_connection(read_only=True))
    assert hook.fetch(f"SELECT id FROM {table}") == [(1,)]
    with pytest.raises(AccessDeniedError, match="read-only"):
        hook.write([f"DELETE FROM {table}"])


def test_a_motherduck_token_is_kept_out_of_errors(duckdb_warehouse, monkeypatch):
    def refuse(*_, **__):
        raise duckdb.IOException('Cannot open "md:shop?motherduck_token=sesame.open"')

    monkeypatch.setattr(duckdb, "connect", refuse)
    with pytest.raises(WarehouseError, match="md:shop") as raised:
        duckdb_warehouse.hook.fetch("SELECT 1")
    assert "sesame.open" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_uri_whose_path_the_official_hook_ignores_is_refused(duckdb_warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_BY_URI", f"duckdb://{duckdb_warehouse.path}")
    with pytest.raises(InputError, match="names no DuckDB file"):
        get_audit_hook("by_uri").fetch("SELECT 1")


def test_an_export_that_fails_leaves_the_file_free_while_its_error_is_kept(duckdb_warehouse):
    def refuse(batch):
        raise InputError("Too many rows.")

    hook = duckdb_warehouse.hook
    with pytest.raises(InputError) as kept:
        hook.export("SELECT * FROM range(1000000)", pyarrow.schema({"n": pyarrow.int64()}), refuse)
    assert (hook.fetch("SELECT 1"), str(kept.value)) == ([(1,)], "Too many rows.")


def test_no_progress_bar_is_drawn_on_standard_output(duckdb_warehouse):
    script = (
        "import sys; from airflow_dbt_audit.hooks import get_audit_hook;"
        "print(get_audit_hook(sys.argv[1]).fetch(\"SELECT current_setting('enable_progress_bar')\"))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, duckdb_warehouse.conn_id], text=True)
    assert printed.splitlines()[-1] == "[(False,)]"

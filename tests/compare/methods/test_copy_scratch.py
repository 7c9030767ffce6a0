"""The scratch file goes away on success, failure and kill, and takes little memory."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import WarehouseError
from tests.support import wait_until

ONE_ROW = "SELECT 1 AS id, 1 AS v"
# Counting the rows does not compute v, so these fail or hang only once they are being copied.
FAILING = (
    "SELECT id, CAST(CASE WHEN id < 300000 THEN '1' ELSE 'x' END AS INT) AS v FROM generate_series(1, 300000) t (id)"
)
HANGING = "SELECT 1 AS id, hang() AS v"
WORKER = f"""
import sys
from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.hooks import get_audit_hook
compare(get_audit_hook(sys.argv[1]), b_hook=get_audit_hook(sys.argv[2]), a_query={ONE_ROW!r}, b_query={HANGING!r})
"""


@pytest.fixture
def scratch_files(tmp_path, monkeypatch, duckdb_warehouse, postgres_warehouse):
    """Lists what is in the temporary directory; the sandboxes are made first, elsewhere."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.iterdir())


@pytest.fixture
def is_hanging(postgres_warehouse):
    postgres_warehouse.run("CREATE FUNCTION hang() RETURNS int STABLE LANGUAGE plpgsql AS "
                           "'BEGIN PERFORM pg_sleep(60); RETURN 1; END'")  # fmt: skip
    return lambda: postgres_warehouse.rows("SELECT query FROM pg_stat_activity WHERE wait_event = 'PgSleep'")


def test_after_success(duckdb_warehouse, postgres_warehouse, scratch_files):
    assert compare(duckdb_warehouse.hook, b_hook=postgres_warehouse.hook, a_query=ONE_ROW, b_query=ONE_ROW).equal
    assert scratch_files() == []


@pytest.mark.parametrize("failing", ["a_query", "b_query"])
def test_after_a_source_fails_halfway(duckdb_warehouse, postgres_warehouse, scratch_files, failing):
    queries = {"a_query": ONE_ROW, "b_query": ONE_ROW, failing: FAILING}
    broken = duckdb_warehouse if failing == "a_query" else postgres_warehouse
    with pytest.raises(WarehouseError, match=broken.conn_id):
        compare(duckdb_warehouse.hook, b_hook=postgres_warehouse.hook, **queries)
    assert scratch_files() == []


def test_after_the_task_is_cancelled(duckdb_warehouse, postgres_warehouse, scratch_files, is_hanging):
    a, b = duckdb_warehouse.hook, postgres_warehouse.hook
    with ThreadPoolExecutor() as pool:
        running = pool.submit(compare, a, b_hook=b, a_query=ONE_ROW, b_query=HANGING)
        wait_until(is_hanging)
        assert scratch_files()
        a.cancel()
        b.cancel()
        assert isinstance(running.exception(30), WarehouseError)
    assert scratch_files() == []
    assert not is_hanging()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_after_the_workers_process_group_is_killed(
    duckdb_warehouse, postgres_warehouse, scratch_files, is_hanging, tmp_path, how
):
    command = [sys.executable, "-c", WORKER, duckdb_warehouse.conn_id, postgres_warehouse.conn_id]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}, start_new_session=True) as worker:
        try:
            wait_until(is_hanging, seconds=120)
            assert list(tmp_path.glob("*/scratch.duckdb"))
        finally:
            os.killpg(worker.pid, how)
    wait_until(lambda: not scratch_files() and not is_hanging(), seconds=20)


def test_its_memory_grows_with_the_width_of_rows_and_not_with_their_number(duckdb_warehouse):
    def limit_after(rows, characters):
        scratch.load("SELECT COUNT(*) FROM batch", pyarrow.record_batch({"text": ["x" * characters] * rows}))
        return scratch.fetch("SELECT current_setting('memory_limit')")[0][0]

    with duckdb_warehouse.hook.scratch() as scratch:
        few, many, wide = limit_after(10, 100), limit_after(100_000, 100), limit_after(10, 10_000)
    assert few == many
    assert (few[-3:], wide[-3:]) == ("MiB", "GiB")

"""Parallel tasks on one DuckDB file take turns."""

import subprocess
import sys

import pytest

PROFILE = """
import sys
from airflow_dbt_audit.drift import take_profile
from airflow_dbt_audit.hooks import get_audit_hook

hook = get_audit_hook(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
take_profile(hook, profile_table="profiles", tables=[sys.argv[2]])
"""


@pytest.mark.slow
def test_processes_that_start_together_all_store_their_profiles(duckdb_warehouse):
    names, processes = ["a", "b", "c"], []
    for name in names:
        duckdb_warehouse.create_table(name, "id int")
        command = [sys.executable, "-c", PROFILE, duckdb_warehouse.conn_id, name]
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    for process in processes:
        assert "ready\n" in process.stdout
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    stored = duckdb_warehouse.rows("SELECT table_name FROM profiles WHERE profile_name = 'current' ORDER BY 1")
    assert stored == [(name,) for name in names]

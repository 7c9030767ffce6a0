"""With the extra `postgres` alone, all three jobs run. `make check-install` runs this where nothing else is there."""

import subprocess
import sys

import pytest

JOBS = """
import sys

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.drift import detect_drift, take_profile
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.operators import CompareOperator
from airflow_dbt_audit.sensors import SchemaDriftSensor
from airflow_dbt_audit.usage import check_usage

hook = get_audit_hook(sys.argv[1])
assert compare(hook, a_relation="a", b_relation="b", primary_key="id").to_html()
take_profile(hook, profile_table="profiles", tables=["a"])
assert detect_drift(hook, profile_table="profiles").passed
assert check_usage(hook, models=["a"], num_units=1, time_unit="day", log_table="log").models[0].user_queries == 1

# Airflow itself loads the empty namespace packages above these, where they are installed.
others = ("snowflake.", "google.cloud.", "dbt.", "airflow.providers.snowflake.hooks", "airflow.providers.google.cloud")
assert not (imported := [name for name in sys.modules if name.startswith(others)]), imported
"""


@pytest.mark.slow
def test_the_jobs_import_nothing_of_snowflake_google_or_dbt(postgres_warehouse):
    for name in ("a", "b"):
        postgres_warehouse.create_table(name, "id int, at timestamptz", [(1, "2026-01-05 00:00:00+00")])
    read = f"SELECT id FROM {postgres_warehouse.relation('a')}"
    postgres_warehouse.run(f"CREATE TABLE log AS SELECT '{read}' AS query_text, now() AS start_time")
    run = subprocess.run([sys.executable, "-c", JOBS, postgres_warehouse.conn_id], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

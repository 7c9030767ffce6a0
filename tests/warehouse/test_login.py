"""A client needs only its vendor's driver."""

import subprocess
import sys

import pytest

from airflow_dbt_audit.warehouse.login import DriverLogin

WITHOUT_AIRFLOW = """
import sys

import duckdb

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.hooks import AuditHook
from airflow_dbt_audit.warehouse.login import DriverLogin
from airflow_dbt_audit.warehouses.duckdb.client import DuckDBClient
from airflow_dbt_audit.warehouses.postgres.client import PostgresClient

a, b = (DuckDBClient(DriverLogin(name, duckdb.connect, {"config": {"threads": n}})) for n, name in enumerate("ab", 1))
assert isinstance(a, AuditHook)
assert compare(a, b_hook=b, a_query="SELECT 1 AS id", b_query="SELECT 2 AS id").equal is False
assert not (loaded := [name for name in sys.modules if name.partition(".")[0] == "airflow"]), loaded
"""


def test_a_comparison_loads_no_airflow():
    run = subprocess.run([sys.executable, "-c", WITHOUT_AIRFLOW], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def driver_and_settings(warehouse):
    fields = warehouse.connection
    if warehouse.name == "postgres":
        import psycopg2

        settings = {name: fields[name] for name in ("host", "port", "password")}
        return psycopg2.connect, {"user": fields["login"], "dbname": fields["schema"], **settings}
    if warehouse.name == "snowflake":
        from snowflake import connector

        return connector.connect, {"database": warehouse.database}
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    return bigquery.Client, {"project": warehouse.database, "credentials": AnonymousCredentials()}


@pytest.mark.warehouses("postgres", "snowflake", "bigquery")
def test_a_client_connects_with_its_drivers_own_settings(warehouse):
    table = warehouse.create_table("t", "id int", [(1,)])
    hook = type(warehouse.hook)(DriverLogin("plain", *driver_and_settings(warehouse)))
    assert hook.fetch(f"SELECT id FROM {table}") == [(1,)]
    assert "password" not in repr(hook)

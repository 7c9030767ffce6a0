"""Build production, which the other examples start from. Run this one first."""

from datetime import datetime

from airflow import DAG
from shop_project import CONN_ID, PRODUCTION, PROFILE_TABLE, dbt_build

from airflow_dbt_audit.operators import SchemaProfileOperator

with DAG("dbt_audit_deploy", schedule=None, start_date=datetime(2026, 1, 1), max_active_runs=1) as dag:
    # The first profile of a table also becomes its base, which the safe select needs.
    profile = SchemaProfileOperator(
        task_id="profile_sources", conn_id=CONN_ID, profile_table=PROFILE_TABLE, schemas=["raw"]
    )

    profile >> dbt_build("dbt_build", schema=PRODUCTION)

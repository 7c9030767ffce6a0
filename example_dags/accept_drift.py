"""Wait for drift, show it in Airflow's approval step, and accept exactly what was shown. Needs Airflow 3.1."""

from datetime import datetime, timedelta

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.standard.operators.hitl import ApprovalOperator
from shop_project import CONN_ID, PROFILE_TABLE, LogNotifier

from airflow_dbt_audit.operators import AcceptSchemaOperator
from airflow_dbt_audit.reports import render
from airflow_dbt_audit.sensors import SchemaDriftSensor

with DAG(
    "dbt_audit_accept_drift",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    default_args={"conn_id": CONN_ID, "profile_table": PROFILE_TABLE},
    user_defined_macros={"render": render},
) as dag:
    watch = SchemaDriftSensor(
        task_id="wait_for_drift",
        deferrable=True,
        poke_interval=timedelta(minutes=10),
        timeout=timedelta(hours=23),
    )

    review = ApprovalOperator(
        task_id="review",
        subject="Accept this schema drift?",
        body="{{ render(ti.xcom_pull(task_ids='wait_for_drift'), 'markdown') }}",
        notifiers=[LogNotifier("Schema drift is waiting for approval in {{ dag.dag_id }}.")],
    )

    # If the sources change again while the review waits, the fingerprint no longer fits and nothing is accepted.
    accept = AcceptSchemaOperator(
        task_id="accept",
        fingerprint="{{ ti.xcom_pull(task_ids='wait_for_drift')['fingerprint'] }}",
    )

    watch >> review >> accept

"""deployment_check.py runs these DAGs. Each shows something that ``dag.test()`` does unlike a real deployment."""

from datetime import timedelta

from airflow.sdk import DAG
from shop_project import CONN_ID, PROFILE_TABLE, LogNotifier

from airflow_dbt_audit.operators import CompareOperator, SchemaProfileOperator
from airflow_dbt_audit.sensors import SchemaDriftSensor

watching = {"conn_id": CONN_ID, "profile_table": PROFILE_TABLE, "deferrable": True, "poke_interval": 3}

with DAG("watch", default_args=watching):
    SchemaDriftSensor(task_id="for_drift", timeout=1800, notifiers=[LogNotifier("Announced: {{ audit.summary }}")])
    SchemaDriftSensor(task_id="in_vain", timeout=30, tables=["raw.orders"])

with DAG("one_duckdb_file", default_args={"conn_id": "duck", "profile_table": "audit.profiles"}):
    SchemaProfileOperator.partial(task_id="profile").expand(tables=[["t0"], ["t1"], ["t2"], ["t3"]])
    CompareOperator(task_id="nul", a_query="SELECT chr(0) AS v", b_query="SELECT '' AS v", fail_on="never")

with DAG("failures", default_args={"conn_id": CONN_ID, "a_query": "SELECT 1 AS n"}):
    CompareOperator(task_id="differs", b_query="SELECT 2 AS n", retries=2, retry_delay=timedelta(0))
    # Postgres refuses a plain 1 / 0 while it plans, which counts as bad input and is not retried.
    CompareOperator(task_id="errs", b_query="SELECT 1 / (random() < 0)::int AS n", retries=1, retry_delay=timedelta(0))
    CompareOperator(task_id="slow", b_query="SELECT 1 AS n FROM pg_sleep(1800)")

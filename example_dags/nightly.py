"""Every night: check the sources for drift, build with dbt, run the project's comparisons, and check usage."""

from datetime import datetime

from airflow import DAG
from shop_project import CONN_ID, PRODUCTION, LogNotifier, dbt_build, manifest

from airflow_dbt_audit.operators import DbtAuditTaskGroup

# A DuckDB file takes one process at a time. On any other warehouse, leave max_active_tasks out.
with DAG(
    "dbt_audit_nightly",
    schedule="0 2 * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,
) as dag:
    build = dbt_build("dbt_build", schema=PRODUCTION)

    # What is compared with what stands in the dbt project, in shop/models/marts/marts.yml.
    DbtAuditTaskGroup(
        conn_id=CONN_ID,
        manifest=manifest(PRODUCTION),
        audit_schema="audit",
        build=build,
        # The other arguments are optional.
        usage_options={"log_table": "audit.query_log"},
        results_table="audit.results",
        notifiers=[LogNotifier("{{ audit.summary }}")],
    )

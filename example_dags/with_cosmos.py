"""The audit around Cosmos's task for each model. It needs astronomer-cosmos, and the manifest that deploy.py writes.

Cosmos sends usage statistics unless DO_NOT_TRACK=1 or AIRFLOW__COSMOS__ENABLE_TELEMETRY=false is set.
"""

from datetime import datetime

from airflow import DAG
from cosmos import DbtTaskGroup, ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig
from cosmos.constants import InvocationMode, TestBehavior
from shop_project import CONN_ID, PRODUCTION, PROJECT, LogNotifier, dbt_variables, manifest

from airflow_dbt_audit.operators import DbtAuditTaskGroup

with DAG(
    "dbt_audit_with_cosmos", schedule=None, start_date=datetime(2026, 1, 1), max_active_runs=1, max_active_tasks=1
) as dag:
    models = DbtTaskGroup(
        group_id="dbt",
        # Cosmos runs each model in a scratch folder, and leaves no manifest. So both read the one from the deployment.
        project_config=ProjectConfig(
            PROJECT, manifest_path=manifest(PRODUCTION), install_dbt_deps=False, env_vars=dbt_variables(PRODUCTION)
        ),
        profile_config=ProfileConfig(
            profile_name="shop", target_name="duckdb", profiles_yml_filepath=PROJECT / "profiles.yml"
        ),
        render_config=RenderConfig(select=["+orders"], test_behavior=TestBehavior.BUILD),
        # Run inside the task's process, dbt would keep the DuckDB file open.
        execution_config=ExecutionConfig(invocation_mode=InvocationMode.SUBPROCESS),
    )

    DbtAuditTaskGroup(
        conn_id=CONN_ID,
        manifest=manifest(PRODUCTION),
        audit_schema="audit",
        build=models,
        notifiers=[LogNotifier("{{ audit.summary }}")],
    )

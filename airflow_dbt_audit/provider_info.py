"""What Airflow learns when it discovers the provider. It imports nothing of Airflow, which is still loading."""

from typing import Any

from airflow_dbt_audit.versions import has_duckdb_provider

_NAME = "dbt audit"
_DUCKDB = {
    "connection-type": "duckdb",
    "hook-class-name": "airflow_dbt_audit.warehouses.duckdb.hook.DuckDBConnectionHook",
}


def get_provider_info() -> dict[str, Any]:
    """The provider's description, in the shape of Airflow's ``provider_info.schema.json``."""
    return {
        "package-name": "airflow-provider-dbt-audit",
        "name": _NAME,
        "description": "Compare tables, survive schema drift and find unused dbt models.",
        **{
            part: [{"integration-name": _NAME, "python-modules": [f"airflow_dbt_audit.{part}"]}]
            for part in ("hooks", "operators", "sensors", "triggers")
        },
        "extra-links": ["airflow_dbt_audit.plugin.link.AuditReportLink"],
        # Airflow's connection form offers only the types that some provider declares.
        "connection-types": [] if has_duckdb_provider() else [_DUCKDB],
    }

"""What Airflow learns when it discovers the provider. It imports nothing of Airflow, which is still loading."""

from typing import Any

_NAME = "dbt audit"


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
    }

"""The example DAGs share the dbt project `shop`, on the DuckDB or Postgres connection `warehouse`."""

import logging
import os
import sys
from pathlib import Path

from airflow_dbt_audit.dbt import PACKAGE_PATH

try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import BaseNotifier, Context, task
except ImportError:  # Airflow 2 has them elsewhere.
    from airflow.decorators import task  # noqa: F401
    from airflow.notifications.basenotifier import BaseNotifier
    from airflow.operators.bash import BashOperator
    from airflow.utils.context import Context

PROJECT = Path(__file__).parent / "shop"
CONN_ID = "warehouse"
PROFILE_TABLE = "audit.profiles"
#: People read this schema.
PRODUCTION = "analytics"


def manifest(schema: str) -> str:
    """Return the path of the manifest of the last build into a schema."""
    return str(PROJECT / "target" / schema / "manifest.json")


def dbt_variables(schema: str) -> dict[str, str]:
    """Return the environment variables that the project reads, filled from the Airflow connection."""
    fields = {"TYPE": "conn_type", "HOST": "host", "PORT": "port or 5432", "USER": "login", "DATABASE": "schema"}
    connection = {f"SHOP_{name}": f"{{{{ conn.{CONN_ID}.{field} }}}}" for name, field in fields.items()}
    return connection | {
        "DBT_ENV_SECRET_PASSWORD": f"{{{{ conn.{CONN_ID}.password or '' }}}}",
        "DBT_AUDIT_PACKAGE": str(PACKAGE_PATH),
        "SHOP_SCHEMA": schema,
    }


def dbt_build(task_id: str, *, schema: str) -> BashOperator:
    """Return a task that builds the project into a schema."""
    return BashOperator(
        task_id=task_id,
        bash_command="{ test -e dbt_packages/airflow_dbt_audit || dbt deps; } && dbt build",
        cwd=str(PROJECT),
        append_env=True,
        env=dbt_variables(schema)
        | {
            "DBT_TARGET_PATH": f"target/{schema}",
            # dbt belongs in a virtual environment of its own, on the PATH. Failing that, it may be beside Airflow.
            "PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]),
        },
    )


class LogNotifier(BaseNotifier):
    """This notifier only logs, so that the examples need no account. Use SlackWebhookNotifier or another instead."""

    template_fields = ("text",)

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def notify(self, context: Context) -> None:
        logging.getLogger("shop.alerts").warning("%s", self.text)

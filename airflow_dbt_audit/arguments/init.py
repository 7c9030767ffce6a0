"""These are the arguments of the command that sets a dbt project up."""

from typing import Annotated

from airflow_dbt_audit.arguments.base import Arguments, read_by
from airflow_dbt_audit.core import arguments

_Text = Annotated[str, read_by(arguments.text)]


class InitArguments(Arguments):
    """These are the arguments of ``init_project``."""

    conn_id: _Text = "warehouse"
    """The DAG reaches the warehouse through this Airflow connection."""
    audit_schema: _Text = "audit"
    """This schema holds the audit's own tables."""
    dags_folder: _Text = "dags"
    """The DAG file goes into this folder. A relative path starts at the project."""

"""Set a dbt project up for the audit."""

from airflow_dbt_audit.init.job import init_project

__all__ = ["init_project"]

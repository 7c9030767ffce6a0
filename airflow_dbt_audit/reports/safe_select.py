"""Layouts of safe select results."""

from airflow_dbt_audit.reports.document import Layout

LAYOUTS: dict[str, Layout] = {}

"""A result as text, Markdown or HTML. Reports read only a result's plain dictionary, so XComs render too."""

from airflow_dbt_audit.reports.formats import render

__all__ = ["render"]

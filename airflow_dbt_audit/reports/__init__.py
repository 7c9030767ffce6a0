"""A result's view describes its report once, and text, Markdown and HTML are all drawn from that."""

from typing import TYPE_CHECKING

from airflow_dbt_audit.exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dbt_audit.reports.formats import render
else:
    __getattr__ = lazy_exports(__name__, {"render": "reports.formats"})

__all__ = ["render"]

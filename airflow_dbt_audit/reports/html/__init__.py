"""A result as one self-contained page."""

from collections.abc import Mapping
from html import escape
from typing import Any

from airflow_dbt_audit.reports.document import as_text
from airflow_dbt_audit.reports.layouts import blocks


def as_html(result: Mapping[str, Any]) -> str:
    """The page for a result's ``to_dict()``."""
    return f"<!doctype html><meta charset=utf-8><pre>{escape(as_text(blocks(result)))}</pre>"

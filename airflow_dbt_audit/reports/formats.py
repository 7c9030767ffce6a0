"""A result can be written in these formats."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from airflow_dbt_audit.core.arguments import choice
from airflow_dbt_audit.reports.html import as_html
from airflow_dbt_audit.reports.views import view_of
from airflow_dbt_audit.results.base import Result

FORMATS: dict[str, Callable[[Any], str]] = {
    "text": lambda result: view_of(result).text(),
    "markdown": lambda result: view_of(result).markdown(),
    # A dictionary is not opened, so that it keeps the keys that a later release has added.
    "json": lambda result: json.dumps(result.to_dict() if isinstance(result, Result) else result, indent=2),
    "html": as_html,
}
_BY_SUFFIX = {".txt": "text", ".md": "markdown", ".json": "json"}


def render(result: Result | Mapping[str, Any], format_name: str) -> str:
    """Write a result, or its dictionary from an XCom or a file, as text, markdown, json or html."""
    return FORMATS[choice("The format", format_name, FORMATS)](result)


def summary_of(result: Result) -> str:
    return view_of(result).summary()


def format_of(suffix: str) -> str:
    """Return the format that a file name's ending asks for, which is HTML unless it asks for another."""
    return _BY_SUFFIX.get(suffix.lower(), "html")

"""A result as one self-contained page."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.reports.html.rendering import content_policy, render
from airflow_dbt_audit.reports.layouts import LAYOUTS

__all__ = ["as_html", "content_policy", "notice"]


def as_html(result: Mapping[str, Any]) -> str:
    """The page for a result's ``to_dict()``."""
    return render("blocks.html", result=result, blocks=LAYOUTS[result["kind"]](result))


def notice(title: str, text: str) -> str:
    """A page that says why there is no report."""
    return render("notice.html", title=title, text=text)

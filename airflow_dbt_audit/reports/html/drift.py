"""What the page of a drift check draws."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.reports.html.charts import shares

_SEVERITY_TONES = {"breaking": "bad", "warning": "warn", "info": "info"}
_IMPACTS = {
    "breaks": ("will break", "bad"),
    "may_break": ("may break", "warn"),
    "affected": ("affected", "info"),
    "protected": ("protected", "good"),
}


def view(result: Mapping[str, Any]) -> dict[str, Any]:
    """The values for ``drift.html``."""
    found = {severity: tone for severity, tone in _SEVERITY_TONES.items() if result["counts"][severity]}
    return {
        "tone": next(iter(found.values()), "good"),
        "found": found,
        "severities": shares(result["counts"], _SEVERITY_TONES),
        "impacts": _IMPACTS,
    }

"""A stored result is opened by the type that its ``kind`` names."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.change_audit import ChangeAuditResult
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.doctor import DoctorResult
from airflow_dbt_audit.results.drift import AcceptResult, DriftResult, HistoryResult, ProfileResult
from airflow_dbt_audit.results.nightly import NightlyResult
from airflow_dbt_audit.results.overview import OverviewResult
from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.results.safe_select import SafeSelectResult
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
from airflow_dbt_audit.results.usage import UsageResult

_TYPES: tuple[type[Result], ...] = (
    CompareResult,
    ChangeAuditResult,
    SchemaCompareResult,
    NightlyResult,
    ProfileResult,
    DriftResult,
    AcceptResult,
    HistoryResult,
    SafeSelectResult,
    UsageResult,
    SnapshotResult,
    DoctorResult,
    OverviewResult,
)
RESULT_TYPES = {result_type.kind: result_type for result_type in _TYPES}


def as_result(given: Result | Mapping[str, Any]) -> Result:
    """Return a result as it is, or open the dictionary of a result of any kind."""
    if isinstance(given, Result):
        return given
    if not isinstance(given, Mapping) or str(given.get("kind")) not in RESULT_TYPES:
        raise InputError(
            f"This {type(given).__name__} is neither a result nor its dictionary, whose kind is one of "
            f"{', '.join(RESULT_TYPES)}. If a later release wrote it, upgrade airflow-provider-dbt-audit."
        )
    return RESULT_TYPES[given["kind"]].from_dict(given)

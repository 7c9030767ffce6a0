"""Each kind of result has one view."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.reports.views.change_audit import ChangeAuditView
from airflow_dbt_audit.reports.views.compare import CompareView
from airflow_dbt_audit.reports.views.doctor import DoctorView
from airflow_dbt_audit.reports.views.drift import AcceptView, DriftView, HistoryView, ProfileView
from airflow_dbt_audit.reports.views.nightly import NightlyView
from airflow_dbt_audit.reports.views.overview import OverviewView
from airflow_dbt_audit.reports.views.safe_select import SafeSelectView
from airflow_dbt_audit.reports.views.schema_compare import SchemaCompareView
from airflow_dbt_audit.reports.views.usage import SnapshotView, UsageView
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.kinds import as_result

VIEWS: dict[str, type[View[Any]]] = {
    "compare": CompareView,
    "change_audit": ChangeAuditView,
    "nightly": NightlyView,
    "schema_compare": SchemaCompareView,
    "profile": ProfileView,
    "drift": DriftView,
    "accept": AcceptView,
    "profile_history": HistoryView,
    "safe_select": SafeSelectView,
    "usage": UsageView,
    "query_log_snapshot": SnapshotView,
    "doctor": DoctorView,
    "overview": OverviewView,
}


def view_of(given: Result | Mapping[str, Any], *, is_page: bool = False) -> View[Any]:
    result = as_result(given)
    return VIEWS[result.kind](result, view_of, is_page)

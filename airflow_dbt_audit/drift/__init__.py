"""Snapshot source schemas, grade their drift, accept it, and keep models running meanwhile."""

from airflow_dbt_audit.drift.accept import accept_profile
from airflow_dbt_audit.drift.detect import detect_drift
from airflow_dbt_audit.drift.history import profile_history
from airflow_dbt_audit.drift.results import AcceptResult, DriftResult, HistoryResult, ProfileResult
from airflow_dbt_audit.drift.safe_select import SafeSelectResult, safe_select
from airflow_dbt_audit.drift.take import take_profile

__all__ = [
    "AcceptResult",
    "DriftResult",
    "HistoryResult",
    "ProfileResult",
    "SafeSelectResult",
    "accept_profile",
    "detect_drift",
    "profile_history",
    "safe_select",
    "take_profile",
]

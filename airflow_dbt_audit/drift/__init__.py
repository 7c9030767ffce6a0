"""Store schema profiles of sources, grade their drift, and accept it."""

from typing import TYPE_CHECKING

from airflow_dbt_audit.exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dbt_audit.drift.accept.job import accept_profile
    from airflow_dbt_audit.drift.detect.job import detect_drift
    from airflow_dbt_audit.drift.history import profile_history
    from airflow_dbt_audit.drift.snapshot.job import take_profile
    from airflow_dbt_audit.results.drift import AcceptResult, DriftResult, HistoryResult, ProfileResult
    from airflow_dbt_audit.results.safe_select import SafeSelectResult
    from airflow_dbt_audit.safe_select.job import safe_select
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "take_profile": "drift.snapshot.job",
            "detect_drift": "drift.detect.job",
            "accept_profile": "drift.accept.job",
            "profile_history": "drift.history",
            "safe_select": "safe_select.job",
            "SafeSelectResult": "results.safe_select",
            "AcceptResult": "results.drift",
            "DriftResult": "results.drift",
            "HistoryResult": "results.drift",
            "ProfileResult": "results.drift",
        },
    )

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

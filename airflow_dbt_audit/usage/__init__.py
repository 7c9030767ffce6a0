"""Tell from a query log which models and columns nobody reads."""

from airflow_dbt_audit.results.usage import SnapshotResult, UsageResult
from airflow_dbt_audit.usage.job import check_usage
from airflow_dbt_audit.usage.logs.snapshots.job import snapshot_query_log

__all__ = ["SnapshotResult", "UsageResult", "check_usage", "snapshot_query_log"]

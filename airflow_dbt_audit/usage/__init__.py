"""Tell from a query log which models and columns nobody reads."""

from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.results.usage import UsageResult
from airflow_dbt_audit.usage.job import check_usage, snapshot_query_log

__all__ = ["SnapshotResult", "UsageResult", "check_usage", "snapshot_query_log"]

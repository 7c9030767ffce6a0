"""Compare two relations or queries, or all that a change to a dbt project touches."""

from airflow_dbt_audit.compare.change_audit import ChangeAuditResult, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.compare.job import compare
from airflow_dbt_audit.compare.result import CompareResult

__all__ = ["ChangeAuditResult", "CompareResult", "compare", "plan_change_audit", "summarize_change_audit"]

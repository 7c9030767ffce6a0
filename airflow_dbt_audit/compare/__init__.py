"""Compare two relations or queries, two schemas, or all that a change to a dbt project touches."""

from typing import TYPE_CHECKING

from airflow_dbt_audit.exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dbt_audit.change_audit.job import run_change_audit
    from airflow_dbt_audit.change_audit.plan import plan_change_audit
    from airflow_dbt_audit.change_audit.summary import summarize_change_audit
    from airflow_dbt_audit.compare.job import compare
    from airflow_dbt_audit.results.change_audit import ChangeAuditResult
    from airflow_dbt_audit.results.compare import CompareResult
    from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
    from airflow_dbt_audit.schema_compare.job import compare_schemas
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "compare": "compare.job",
            "CompareResult": "results.compare",
            "plan_change_audit": "change_audit.plan",
            "run_change_audit": "change_audit.job",
            "summarize_change_audit": "change_audit.summary",
            "ChangeAuditResult": "results.change_audit",
            "compare_schemas": "schema_compare.job",
            "SchemaCompareResult": "results.schema_compare",
        },
    )

__all__ = [
    "ChangeAuditResult",
    "CompareResult",
    "SchemaCompareResult",
    "compare",
    "compare_schemas",
    "plan_change_audit",
    "run_change_audit",
    "summarize_change_audit",
]

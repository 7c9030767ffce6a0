"""How BigQuery compares values."""

from airflow_dbt_audit.dialects.comparison import ComparisonSql


class BigQueryComparisonSql(ComparisonSql):
    """How BigQuery compares values."""

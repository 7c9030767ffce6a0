"""How Postgres compares values."""

from airflow_dbt_audit.dialects.comparison import ComparisonSql


class PostgresComparisonSql(ComparisonSql):
    """How Postgres compares values."""

"""How Snowflake compares values."""

from airflow_dbt_audit.dialects.comparison import ComparisonSql


class SnowflakeComparisonSql(ComparisonSql):
    """How Snowflake compares values."""

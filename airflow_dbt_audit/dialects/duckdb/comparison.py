"""How DuckDB compares values."""

from airflow_dbt_audit.dialects.comparison import ComparisonSql


class DuckDBComparisonSql(ComparisonSql):
    """How DuckDB compares values."""

"""How DuckDB reads the query log."""

from airflow_dbt_audit.dialects.usage import UsageSql


class DuckDBUsageSql(UsageSql):
    """How DuckDB reads the query log."""

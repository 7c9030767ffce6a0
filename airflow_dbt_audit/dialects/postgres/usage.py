"""How Postgres reads the query log."""

from airflow_dbt_audit.dialects.usage import UsageSql


class PostgresUsageSql(UsageSql):
    """How Postgres reads the query log."""

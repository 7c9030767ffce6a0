"""How Snowflake reads the query log."""

from airflow_dbt_audit.dialects.usage import UsageSql


class SnowflakeUsageSql(UsageSql):
    """How Snowflake reads the query log."""

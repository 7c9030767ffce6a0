"""How Snowflake creates and writes our own tables."""

from airflow_dbt_audit.dialects.storage import StorageSql


class SnowflakeStorageSql(StorageSql):
    """How Snowflake creates and writes our own tables."""

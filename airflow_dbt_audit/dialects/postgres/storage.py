"""How Postgres creates and writes our own tables."""

from airflow_dbt_audit.dialects.storage import StorageSql


class PostgresStorageSql(StorageSql):
    """How Postgres creates and writes our own tables."""

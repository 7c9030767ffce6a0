"""How DuckDB creates and writes our own tables."""

from airflow_dbt_audit.dialects.storage import StorageSql


class DuckDBStorageSql(StorageSql):
    """How DuckDB creates and writes our own tables."""

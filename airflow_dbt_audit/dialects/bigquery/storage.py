"""How BigQuery creates and writes our own tables."""

from airflow_dbt_audit.dialects.storage import StorageSql


class BigQueryStorageSql(StorageSql):
    """How BigQuery creates and writes our own tables."""

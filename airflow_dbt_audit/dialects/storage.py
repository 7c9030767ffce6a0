"""The SQL with which a warehouse creates and writes our own tables."""

from airflow_dbt_audit.dialects.builder import SqlBuilder


class StorageSql:
    """How one warehouse creates and writes our own tables."""

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

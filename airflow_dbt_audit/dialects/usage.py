"""The SQL with which a warehouse reads the query log."""

from airflow_dbt_audit.dialects.builder import SqlBuilder


class UsageSql:
    """How one warehouse reads the query log."""

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

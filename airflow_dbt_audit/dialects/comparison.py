"""The SQL with which a warehouse compares values."""

from airflow_dbt_audit.dialects.builder import SqlBuilder


class ComparisonSql:
    """How one warehouse compares values."""

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

"""DuckDB keeps no query log."""

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql


class DuckDBUsageSql(UsageSql):
    """DuckDB reads a log table, and does so in our own process."""

    id_hash = "HASH({id})"
    is_embedded = True

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        return exp.Anonymous(this="EPOCH_US", expressions=[column])

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("REGEXP_MATCHES({text}, {pattern})", text=text, pattern=pattern)

"""DuckDB keeps no query log."""

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql


class DuckDBUsageSql(UsageSql):
    """DuckDB reads a log table, and does so in our own process."""

    # Hashes take less memory than ids, and two that collide are only grouped needlessly.
    is_repeated = """entry_id IS NOT NULL
    AND HASH(entry_id) IN (SELECT HASH(r.entry_id) FROM {entries} AS r GROUP BY 1 HAVING COUNT(*) > 1)"""

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        return exp.Anonymous(this="EPOCH_US", expressions=[column])

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("REGEXP_MATCHES({text}, {pattern})", text=text, pattern=pattern)

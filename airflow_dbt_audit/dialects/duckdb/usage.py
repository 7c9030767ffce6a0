"""DuckDB keeps no query log, and its catalog has neither ages nor sizes in bytes."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.dialects.usage import Look, UsageSql

_VIEWS = "SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal AND NOT temporary"
_MACROS = """
SELECT database_name, schema_name, function_name, macro_definition FROM duckdb_functions()
WHERE NOT internal AND macro_definition IS NOT NULL
"""


class DuckDBUsageSql(UsageSql):
    """Reads a log table, and the views and macros of every attached database."""

    embedded = True

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        return exp.Anonymous(this="EPOCH_US", expressions=[column])

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("REGEXP_MATCHES({text}, {pattern})", text=text, pattern=pattern)

    def views(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        return [_VIEWS]

    def functions(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        return [_MACROS]

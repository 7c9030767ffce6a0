"""How Postgres writes values out."""

from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.export import ExportSql

# DuckDB wants the era after the date, and would take a trailing BC for a time zone.
_MOMENT = r"""
CASE WHEN {value} < '0001-01-03' THEN REGEXP_REPLACE(CAST({value} AS TEXT), '^(\S+)(.*) BC$', '\1 (BC)\2')
ELSE CAST({value} AS TEXT) END
"""
# Until 1972 some zones had seconds in their offset, which DuckDB 1.2 cannot read.
_IN_UTC = _MOMENT.replace("{value}", "TIMEZONE('UTC', {value})")
_INSTANT = f"CASE WHEN {{value}} < '1973-01-01' THEN {_IN_UTC} ELSE CAST({{value}} AS TEXT) END"


class PostgresExportSql(ExportSql):
    """How Postgres writes values out. The hook fixes the session's date and binary styles."""

    texts: ClassVar = {
        Kind.DATE: _MOMENT,
        Kind.TIMESTAMP: _MOMENT,
        Kind.TIMESTAMPTZ: _INSTANT,
        Kind.BINARY: "ENCODE({value}, 'hex')",
        Kind.GEOGRAPHY: """
            UPPER(ENCODE(ST_ASBINARY({value}, 'NDR'), 'hex'))
            || CASE WHEN ST_SRID({value}) IN (0, 4326) THEN '' ELSE ' EPSG:' || ST_SRID({value}) END
        """,
    }
    json = "CAST(TO_JSON({value}) AS TEXT)"

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        if column_type.name == "record":
            return self.comparison.text(value, column_type)
        return super().document(value, column_type)

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text.removeprefix("\\x"))

"""How DuckDB writes values out."""

import re
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.export import ExportSql
from airflow_dbt_audit.warehouses.duckdb.dialect.comparison import REFERENCE_SYSTEM, TIMESTAMP_TEXT


class DuckDBExportSql(ExportSql):
    """How DuckDB writes values out."""

    texts: ClassVar = {
        Kind.BINARY: "HEX({value})",
        Kind.TIMESTAMP: TIMESTAMP_TEXT,
        # Only instants with nanoseconds come this way, and a cast would put them in the session's zone.
        Kind.TIMESTAMPTZ: "CAST(MAKE_TIMESTAMP_NS(EPOCH_NS({value})) AS VARCHAR)",
        Kind.GEOGRAPHY: f"HEX(ST_ASWKB({{value}})) || {REFERENCE_SYSTEM}",
    }
    json = "CAST(TO_JSON({value}) AS VARCHAR)"
    arrow_native = True

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        # TO_JSON would pass the numbers in JSON through a double.
        if column_type.kind is Kind.JSON:
            return self.builder.cast(value, Kind.TEXT)
        return super().document(value, column_type)

    def binary_in_document(self, text: str) -> bytes:
        return re.sub(rb"\\x([0-9A-F]{2})", lambda escape: bytes([int(escape[1], 16)]), text.encode())

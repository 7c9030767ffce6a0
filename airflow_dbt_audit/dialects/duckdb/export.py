"""How DuckDB writes values out."""

import re
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.export import ExportSql


class DuckDBExportSql(ExportSql):
    """How DuckDB writes values out."""

    texts: ClassVar = {
        Kind.BINARY: "HEX({value})",
        # Only instants with nanoseconds come this way, and a cast would put them in the session's zone.
        Kind.TIMESTAMPTZ: "CAST(MAKE_TIMESTAMP_NS(EPOCH_NS({value})) AS VARCHAR)",
        Kind.GEOGRAPHY: """
            HEX(ST_ASWKB({value}))
            || CASE WHEN ST_CRS({value}) NOT IN ('OGC:CRS84', 'EPSG:4326') THEN ' ' || ST_CRS({value}) ELSE '' END
        """,
    }
    json = "CAST(TO_JSON({value}) AS VARCHAR)"
    arrow_native = True
    quotes_inner_json = True

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        # TO_JSON passes the numbers in JSON through a double, and in some releases decimals and long integers too.
        if column_type.name == "json":
            return self.text(value, column_type)
        quoted = ColumnType(column_type.kind, column_type.name, self._with_text_for_numbers(column_type))
        return super().document(self.builder.cast(value, quoted), column_type)

    def _with_text_for_numbers(self, column_type: ColumnType) -> str:
        if column_type.element:
            return f"{self._with_text_for_numbers(column_type.element)}[]"
        members = [(name, self._with_text_for_numbers(member)) for name, member in column_type.fields]
        if column_type.kind is Kind.MAP:
            return f"MAP({', '.join(member for _, member in members)})"
        if members and all(name for name, _ in members):
            named = (f"{self.builder.render(self.builder.identifier(name))} {member}" for name, member in members)
            return f"STRUCT({', '.join(named)})"
        has_digits = column_type.kind in (Kind.INTEGER, Kind.DECIMAL) or column_type.name == "json"
        return "VARCHAR" if has_digits else column_type.sql

    def binary_in_document(self, text: str) -> bytes:
        return re.sub(rb"\\x([0-9A-F]{2})", lambda escape: bytes([int(escape[1], 16)]), text.encode())

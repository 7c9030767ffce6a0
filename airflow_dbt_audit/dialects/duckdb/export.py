"""How DuckDB writes values out."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.duckdb.comparison import REFERENCE_SYSTEM, SELF_DESCRIBING
from airflow_dbt_audit.dialects.export import ExportSql

_EXACT_NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL})


class DuckDBExportSql(ExportSql):
    """How DuckDB writes values out."""

    texts: ClassVar = {
        Kind.BINARY: "HEX({value})",
        # Only instants with nanoseconds come this way, and a cast would put them in the session's zone.
        Kind.TIMESTAMPTZ: "CAST(MAKE_TIMESTAMP_NS(EPOCH_NS({value})) AS VARCHAR)",
        Kind.GEOGRAPHY: f"HEX(ST_ASWKB({{value}})) || {REFERENCE_SYSTEM}",
    }
    json = "CAST(TO_JSON({value}) AS VARCHAR)"
    arrow_native = True
    json_types = SELF_DESCRIBING | {"json"}

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        # TO_JSON passes the numbers in JSON through a double, and in some releases decimals and long integers too.
        for target, names in (("JSON", SELF_DESCRIBING), ("VARCHAR", self.json_types | _EXACT_NUMBERS)):
            value = self.builder.cast(value, replace(column_type, sql=self._retyped(column_type, names, target)))
        return value if column_type.name in self.json_types else super().document(value, column_type)

    def _retyped(self, of: ColumnType, chosen: Collection[str], target: str) -> str:
        """A type's spelling, with the target in the place of each type inside it whose name or kind is chosen."""
        if of.element:
            return f"{self._retyped(of.element, chosen, target)}[]"
        members = [(name, self._retyped(member, chosen, target)) for name, member in of.fields]
        if of.kind is Kind.MAP:
            return f"MAP({', '.join(member for _, member in members)})"
        if members and all(name for name, _ in members):
            named = (f"{self.builder.render(self.builder.identifier(name))} {member}" for name, member in members)
            return f"STRUCT({', '.join(named)})"
        return target if of.name in chosen or of.kind in chosen else of.sql

    def binary_in_document(self, text: str) -> bytes:
        return re.sub(rb"\\x([0-9A-F]{2})", lambda escape: bytes([int(escape[1], 16)]), text.encode())

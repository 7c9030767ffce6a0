"""How Postgres writes values out."""

from typing import ClassVar

from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.dialects.export import ExportSql

# DuckDB wants the era after the date, and would take a trailing BC for a time zone.
_MOMENT = r"""
CASE WHEN {value} < '0001-01-03' THEN REGEXP_REPLACE(CAST({value} AS TEXT), '^(\S+)(.*) BC$', '\1 (BC)\2')
ELSE CAST({value} AS TEXT) END
"""


class PostgresExportSql(ExportSql):
    """How Postgres writes values out. The hook fixes the session's date, interval and binary styles."""

    texts: ClassVar = {
        **dict.fromkeys(MOMENTS, _MOMENT),
        Kind.BINARY: "ENCODE({value}, 'hex')",
        Kind.INTERVAL: "REPLACE(CAST({value} AS TEXT), '+', '')",
        Kind.GEOGRAPHY: """
            UPPER(ENCODE(ST_ASBINARY({value}, 'NDR'), 'hex'))
            || CASE WHEN ST_SRID({value}) IN (0, 4326) THEN '' ELSE ' EPSG:' || ST_SRID({value}) END
        """,
    }
    json = "CAST(TO_JSON({value}) AS TEXT)"

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text.removeprefix("\\x"))

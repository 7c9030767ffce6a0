"""How Snowflake writes values out."""

from typing import ClassVar

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.dialects.export import ExportSql


class SnowflakeExportSql(ExportSql):
    """How Snowflake writes values out. Formats are given, since the session's own cut times to milliseconds."""

    texts: ClassVar = {
        Kind.BINARY: "HEX_ENCODE({value})",
        Kind.DATE: "TO_CHAR({value}, 'YYYY-MM-DD')",
        Kind.TIME: "TO_CHAR({value}, 'HH24:MI:SS.FF9')",
        Kind.TIMESTAMP: "TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9')",
        Kind.TIMESTAMPTZ: "TO_CHAR(CONVERT_TIMEZONE('UTC', {value}), 'YYYY-MM-DD HH24:MI:SS.FF9')",
        Kind.GEOGRAPHY: """
            HEX_ENCODE(ST_ASWKB({value}))
            || CASE WHEN ST_SRID({value}) IN (0, 4326) THEN '' ELSE ' EPSG:' || ST_SRID({value}) END
        """,
    }
    json = "TO_JSON(CAST({value} AS VARIANT))"

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text)

"""How Snowflake writes values out."""

from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.export import INEXACT, ExportSql
from airflow_dbt_audit.warehouses.snowflake.dialect.comparison import JSON, VECTOR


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
    # JSON has 16 digits of a double, and as much of a time as the session's output format shows.
    json = f"IFF(TRY_PARSE_JSON({JSON}) = CAST({{value}} AS VARIANT), '', '{INEXACT}') || {JSON}"
    writes_doubles_with_exponent = True

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        # Sixteen digits are more than a vector's items need.
        if column_type == VECTOR:
            return self.builder.template(JSON, value=value)
        return super().document(value, column_type)

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text)

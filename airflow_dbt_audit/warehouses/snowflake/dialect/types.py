"""Snowflake's types and their synonyms."""

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

TYPES = TypeParser(
    {
        ColumnType(Kind.BOOLEAN, "boolean"): "",
        ColumnType(Kind.DECIMAL, "number", precision=38, scale=0): (
            "fixed, decimal, dec, numeric, int, integer, bigint, smallint, tinyint, byteint"
        ),
        ColumnType(Kind.FLOAT, "float", bits=64): "float4, float8, double, double precision, real",
        # Snowflake never pads CHAR: it is VARCHAR under another name.
        ColumnType(Kind.TEXT, "varchar"): "text, string, char, character, char varying, nchar, nvarchar, nvarchar2",
        ColumnType(Kind.BINARY, "binary"): "varbinary",
        ColumnType(Kind.DATE, "date"): "",
        ColumnType(Kind.TIME, "time", precision=9): "",
        ColumnType(Kind.TIMESTAMP, "timestamp_ntz", precision=9): (
            "timestamp, datetime, timestampntz, timestamp without time zone"
        ),
        ColumnType(Kind.TIMESTAMPTZ, "timestamp_ltz", precision=9): "timestampltz, timestamp with local time zone",
        ColumnType(Kind.TIMESTAMPTZ, "timestamp_tz", precision=9): "timestamptz, timestamp with time zone",
        ColumnType(Kind.UUID, "uuid"): "",
        # The catalog does not say what a semi-structured value holds.
        ColumnType(Kind.JSON, "variant"): "",
        ColumnType(Kind.JSON, "object"): "",
        ColumnType(Kind.JSON, "array"): "",
        ColumnType(Kind.GEOGRAPHY, "geography"): "",
        ColumnType(Kind.GEOGRAPHY, "geometry"): "",
    }
)

TYPE_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "BIGINT",
    Kind.DECIMAL: "NUMBER(38, 9)",
    Kind.FLOAT: "DOUBLE",
    Kind.TEXT: "VARCHAR",
    Kind.BINARY: "BINARY",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP_NTZ",
    Kind.TIMESTAMPTZ: "TIMESTAMP_TZ",
    Kind.JSON: "VARIANT",
}


def spelling(name: str, *, length: int | None, precision: int | None, scale: int | None) -> str:
    """A full type from the separate fields in which the catalog and the connector give it."""
    plain = TYPES(name)
    if plain.kind is Kind.OTHER:
        return name
    if plain.kind is Kind.DECIMAL and precision is not None:
        return f"NUMBER({precision},{scale or 0})"
    if plain.kind in (Kind.TEXT, Kind.BINARY) and length:
        return f"{plain.name.upper()}({length})"
    return plain.name.upper()

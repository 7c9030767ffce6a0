"""Postgres's types and their synonyms."""

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

TYPES = TypeParser(
    {
        ColumnType(Kind.BOOLEAN, "boolean"): "bool",
        ColumnType(Kind.INTEGER, "smallint", bits=16): "int2, smallserial",
        ColumnType(Kind.INTEGER, "integer", bits=32): "int, int4, serial",
        ColumnType(Kind.INTEGER, "bigint", bits=64): "int8, bigserial",
        ColumnType(Kind.DECIMAL, "numeric"): "decimal",
        # The locale decides its scale.
        ColumnType(Kind.DECIMAL, "money"): "",
        ColumnType(Kind.FLOAT, "real", bits=32): "float4",
        ColumnType(Kind.FLOAT, "double precision", bits=64): "float, float8",
        # Without a length, varchar and text hold the same values and behave alike.
        ColumnType(Kind.TEXT, "text"): "varchar, character varying",
        ColumnType(Kind.TEXT, "character", padded=True): "char, bpchar",
        ColumnType(Kind.TEXT, "name", length=63): "",
        ColumnType(Kind.TEXT, "citext", collation="case-insensitive"): "",
        ColumnType(Kind.BINARY, "bytea"): "",
        ColumnType(Kind.DATE, "date"): "",
        ColumnType(Kind.TIME, "time", precision=6): "time without time zone",
        ColumnType(Kind.OTHER, "timetz"): "time with time zone",
        ColumnType(Kind.TIMESTAMP, "timestamp", precision=6): "timestamp without time zone",
        ColumnType(Kind.TIMESTAMPTZ, "timestamptz", precision=6): "timestamp with time zone",
        # Only the last of an interval's fields limits what it holds.
        ColumnType(Kind.INTERVAL, "interval"): (
            "interval second, interval day to second, interval hour to second, interval minute to second"
        ),
        ColumnType(Kind.INTERVAL, "interval minute"): "interval day to minute, interval hour to minute",
        ColumnType(Kind.INTERVAL, "interval hour"): "interval day to hour",
        ColumnType(Kind.INTERVAL, "interval day"): "",
        ColumnType(Kind.INTERVAL, "interval month"): "interval year to month",
        ColumnType(Kind.INTERVAL, "interval year"): "",
        ColumnType(Kind.UUID, "uuid"): "",
        ColumnType(Kind.JSON, "json"): "",
        ColumnType(Kind.JSON, "jsonb"): "",
        ColumnType(Kind.GEOGRAPHY, "geography"): "",
        ColumnType(Kind.GEOGRAPHY, "geometry"): "",
        ColumnType(Kind.OTHER, "varbit"): "bit varying",
    }
)

TYPE_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "BIGINT",
    Kind.DECIMAL: "NUMERIC",
    Kind.FLOAT: "DOUBLE PRECISION",
    Kind.TEXT: "TEXT",
    Kind.BINARY: "BYTEA",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ",
    Kind.JSON: "JSONB",
}

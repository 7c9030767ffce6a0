"""BigQuery's types and their synonyms, among them the older names that its API still uses."""

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

TYPES = TypeParser(
    {
        ColumnType(Kind.BOOLEAN, "bool"): "boolean",
        ColumnType(Kind.INTEGER, "int64", bits=64): "int, integer, smallint, bigint, tinyint, byteint",
        ColumnType(Kind.DECIMAL, "numeric", precision=38, scale=9): "decimal",
        ColumnType(Kind.DECIMAL, "bignumeric", precision=76, scale=38): "bigdecimal",
        ColumnType(Kind.FLOAT, "float64", bits=64): "float",
        ColumnType(Kind.TEXT, "string"): "",
        ColumnType(Kind.BINARY, "bytes"): "",
        ColumnType(Kind.DATE, "date"): "",
        ColumnType(Kind.TIME, "time", precision=6): "",
        ColumnType(Kind.TIMESTAMP, "datetime", precision=6): "",
        ColumnType(Kind.TIMESTAMPTZ, "timestamp", precision=6): "",
        ColumnType(Kind.INTERVAL, "interval"): "",
        ColumnType(Kind.JSON, "json"): "",
        ColumnType(Kind.GEOGRAPHY, "geography"): "",
    }
)

TYPE_NAMES = {
    Kind.BOOLEAN: "BOOL",
    Kind.INTEGER: "INT64",
    Kind.DECIMAL: "BIGNUMERIC",
    Kind.FLOAT: "FLOAT64",
    Kind.TEXT: "STRING",
    Kind.BINARY: "BYTES",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "DATETIME",
    Kind.TIMESTAMPTZ: "TIMESTAMP",
    Kind.JSON: "JSON",
}

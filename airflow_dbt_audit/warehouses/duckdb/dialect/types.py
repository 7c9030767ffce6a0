"""DuckDB's types and their synonyms."""

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

TYPES = TypeParser(
    {
        ColumnType(Kind.BOOLEAN, "boolean"): "bool, logical",
        ColumnType(Kind.INTEGER, "tinyint", bits=8): "int1",
        ColumnType(Kind.INTEGER, "smallint", bits=16): "int2, int16, short",
        ColumnType(Kind.INTEGER, "integer", bits=32): "int, int4, int32, signed",
        ColumnType(Kind.INTEGER, "bigint", bits=64): "int8, int64, long",
        ColumnType(Kind.INTEGER, "hugeint", bits=128): "int128",
        ColumnType(Kind.INTEGER, "utinyint", bits=8, signed=False): "uint8",
        ColumnType(Kind.INTEGER, "usmallint", bits=16, signed=False): "uint16",
        ColumnType(Kind.INTEGER, "uinteger", bits=32, signed=False): "uint32",
        ColumnType(Kind.INTEGER, "ubigint", bits=64, signed=False): "uint64",
        ColumnType(Kind.INTEGER, "uhugeint", bits=128, signed=False): "uint128",
        ColumnType(Kind.INTEGER, "bignum"): "varint",
        ColumnType(Kind.DECIMAL, "decimal", precision=18, scale=3): "numeric",
        ColumnType(Kind.FLOAT, "float", bits=32): "float4, real",
        ColumnType(Kind.FLOAT, "double", bits=64): "float8, double precision",
        ColumnType(Kind.TEXT, "varchar"): "text, string, char, bpchar, character, character varying",
        ColumnType(Kind.BINARY, "blob"): "bytea, binary, varbinary",
        ColumnType(Kind.DATE, "date"): "",
        # Where several types share a name, the bare name means the last of them.
        ColumnType(Kind.TIME, "time", precision=9): "time_ns",
        ColumnType(Kind.TIME, "time", precision=6): "time without time zone",
        ColumnType(Kind.OTHER, "timetz"): "time with time zone",
        ColumnType(Kind.TIMESTAMP, "timestamp", precision=0): "timestamp_s",
        ColumnType(Kind.TIMESTAMP, "timestamp", precision=3): "timestamp_ms",
        ColumnType(Kind.TIMESTAMP, "timestamp", precision=9): "timestamp_ns",
        ColumnType(Kind.TIMESTAMP, "timestamp", precision=6): "datetime, timestamp_us, timestamp without time zone",
        ColumnType(Kind.TIMESTAMPTZ, "timestamptz", precision=9): "timestamptz_ns",
        ColumnType(Kind.TIMESTAMPTZ, "timestamptz", precision=6): "timestamp with time zone",
        ColumnType(Kind.INTERVAL, "interval"): "",
        ColumnType(Kind.UUID, "uuid"): "",
        ColumnType(Kind.JSON, "json"): "",
        ColumnType(Kind.ENUM, "enum"): "",
        ColumnType(Kind.GEOGRAPHY, "geometry"): "",
    }
)

TYPE_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "BIGINT",
    Kind.DECIMAL: "DECIMAL(38, 9)",
    Kind.FLOAT: "DOUBLE",
    Kind.TEXT: "VARCHAR",
    Kind.BINARY: "BLOB",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ",
    Kind.JSON: "JSON",
}

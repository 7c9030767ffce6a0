"""How Postgres compares values."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.comparison import JSON_PADDING, ComparisonSql

_JSON = rf"REGEXP_REPLACE(CAST(TO_JSONB({{value}}) AS TEXT), '{JSON_PADDING}', '\1\2', 'g')"
# Enums, composites, ranges and extensions' types: JSON has the fields of a composite by name, and all else as a string.
_OTHER = f"""
CASE WHEN JSONB_TYPEOF(TO_JSONB({{value}})) = 'string' THEN JSONB_BUILD_ARRAY({{value}}) ->> 0 ELSE {_JSON} END
"""
_MONTHS = "(EXTRACT(YEAR FROM {value}) * 12 + EXTRACT(MONTH FROM {value}))"
_INTERVAL = f"""
'P' || {_MONTHS} || 'MT' || TRIM_SCALE(EXTRACT(EPOCH FROM {{value}} - DATE_TRUNC('month', {{value}}))) || 'S'
"""
# A cast keeps only 15 digits, and the text of a large whole number is the shortest that rounds to it.
_AS_DECIMAL = """
CASE WHEN ABS({value}) >= 9007199254740992 AND ABS({value}) < 9223372036854775808
  THEN CAST(CAST({value} AS BIGINT) AS NUMERIC) ELSE CAST(CAST({value} AS TEXT) AS NUMERIC) END
"""
# A row's binary form gives each value's length, and is far cheaper than its text.
_DIGEST = "CAST(CAST('x' || MD5(RECORD_SEND(ROW({values}))) AS BIT(64)) AS BIGINT)"
_ONE_BINARY_FORM = {
    Kind.DECIMAL: "TRIM_SCALE({value})",
    Kind.FLOAT: "CASE {value} WHEN 0 THEN '0' WHEN 'NaN' THEN 'NaN' ELSE {value} END",
    Kind.JSON: _JSON,
}
# An index holds for a table's inheritance children only if they are its partitions.
_UNIQUE_KEYS = """
SELECT ARRAY(
  SELECT CAST(attname AS TEXT) FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = ANY(i.indkey))
FROM pg_catalog.pg_index AS i
JOIN pg_catalog.pg_class AS c ON c.oid = i.indrelid
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE n.nspname = {schema} AND c.relname = {name} AND i.indisunique AND i.indisvalid AND NOT i.indcheckxmin
  AND i.indpred IS NULL AND i.indexprs IS NULL AND (c.relkind = 'p' OR NOT c.relhassubclass)
"""


class PostgresComparisonSql(ComparisonSql):
    """How Postgres compares values."""

    decimal_digits = None
    # A select list has at most 1,664 entries, and a column takes up to four.
    batch_columns = 350
    # Before version 16 it cannot run in parallel.
    has_fast_full_join = False
    tuning = (
        # Compiling hundreds of small expressions takes longer than running them.
        "SET LOCAL jit = off",
        # A table that dbt has just built has no statistics, and a nested loop over it would never end.
        "SET LOCAL enable_nestloop = off",
        # The planner expects most rows to differ, and to be passed up from the parallel workers.
        "SET LOCAL parallel_tuple_cost = 0.001",
        "SELECT set_config(name, '128MB', true) FROM pg_settings WHERE name = 'work_mem' AND setting::int < 131072",
    )

    texts = {  # noqa: RUF012
        Kind.FLOAT: "CASE WHEN {value} = 0 THEN '0' ELSE CAST({value} AS TEXT) END",
        Kind.DECIMAL: "CAST(TRIM_SCALE({value}) AS TEXT)",
        Kind.INTERVAL: _INTERVAL,
        Kind.JSON: _JSON,
        Kind.ARRAY: _JSON,
        Kind.OTHER: _OTHER,
    }
    comparable_forms = {Kind.JSON: "CAST({value} AS JSONB)", Kind.ARRAY: "TO_JSONB({value})"}  # noqa: RUF012
    bytewise = '{value} COLLATE "C"'
    in_utc = "TIMEZONE('UTC', {value})"
    nanoseconds = "EXTRACT(EPOCH FROM {value}) * 1000000000"
    json_array = "CAST(ARRAY_TO_JSON(ARRAY[{values}]) AS TEXT)"
    scatter = "HASH_RECORD_EXTENDED(ROW({values}), 0)"

    def document(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        # JSON would keep a CHAR's padding, and write a real with fewer digits than the double that it equals.
        if of.element and of.element.kind in (Kind.TEXT, Kind.FLOAT):
            value = self.builder.cast(value, replace(of, sql=f"{self.builder.type_names[of.element.kind]}[]"))
        return super().document(value, of)

    def decimal(self, scale: int | None) -> str:
        return "NUMERIC"

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        # Only numbers are tried, and NUMERIC holds them all.
        return self.builder.cast(value, to)

    def as_decimal(self, double: exp.Expr) -> exp.Expr:
        return self.fill(_AS_DECIMAL, double)

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind is Kind.BOOLEAN:
            return self.fill("BOOL_OR({value})", value)
        if of.kind in (Kind.UUID, Kind.BINARY, Kind.JSON):
            return self.builder.cast(self.fill('MAX(CAST({value} AS TEXT) COLLATE "C")', value), of)
        return super().only_value(value, of)

    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        # The cast turns a domain into the type under it, since the binary form names the type.
        values = [
            self.fill(_ONE_BINARY_FORM.get(of.kind, "{value}"), self.builder.cast(value, of)) for value, of in row
        ]
        return self.builder.template(_DIGEST, values=values)

    def unique_keys(self, relation: Relation) -> str:
        return self.builder.sql(_UNIQUE_KEYS, **relation._asdict())

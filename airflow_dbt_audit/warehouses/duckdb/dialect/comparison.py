"""How DuckDB compares values."""

from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.versions import duckdb_has_lambda_keyword, duckdb_has_reference_systems
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.comparison import JSON_STRING, without_end_zeros
from airflow_dbt_audit.warehouse.dialect.comparison_nested import NestedComparisonSql
from airflow_dbt_audit.warehouses.duckdb.dialect.comparison_json import CANONICAL_JSON

#: Types whose values each have a type of their own, which a cast to text forgets and a cast to JSON keeps.
_SELF_DESCRIBING = frozenset({"variant", "union"})
_JSON = ColumnType(Kind.JSON, "json", "JSON")
#: What follows a shape's text: its reference system, unless that is WGS 84 or unknown.
REFERENCE_SYSTEM = (
    "CASE WHEN ST_CRS({value}) NOT IN ('OGC:CRS84', 'EPSG:4326') THEN ' ' || ST_CRS({value}) ELSE '' END"
    if duckdb_has_reference_systems()
    else "''"
)
#: A timestamp's text. DuckDB 1.2 writes U+0000 for the zeros before a fraction of less than a microsecond.
TIMESTAMP_TEXT = "REPLACE(CAST({value} AS VARCHAR), CHR(0), '0')"

_FLOAT = r"""
CASE WHEN {value} = 0 THEN '0' WHEN ISNAN({value}) THEN 'nan'
  ELSE REGEXP_REPLACE(CAST({value} AS VARCHAR), '\.0$', '') END
"""
# A decimal with no digits before the point is written without the zero.
_DECIMAL = without_end_zeros(r"REGEXP_REPLACE(CAST({value} AS VARCHAR), '^(-?)\.', '\10.')")
_MONTHS = "(DATE_PART('year', {value}) * 12 + DATE_PART('month', {value}))"
_INTERVAL = f"""
'P' || {_MONTHS} || 'MT' || RTRIM(RTRIM(CAST(0.000001 * CAST(DATE_PART('microsecond', {{value}})
  + 60000000 * (DATE_PART('minute', {{value}}) + 60 * (DATE_PART('hour', {{value}}) + 24 * DATE_PART('day', {{value}})))
  AS DECIMAL(30, 0)) AS VARCHAR), '0'), '.') || 'S'
"""
# Cheaper than the canonical text, and as good where both sides have one type.
_TEXT_WITHIN_A_TYPE = {
    **dict.fromkeys((Kind.DECIMAL, Kind.TIMESTAMP), "CAST({value} AS VARCHAR)"),
    Kind.TIMESTAMPTZ: "CAST(TIMEZONE('UTC', {value}) AS VARCHAR)",
    Kind.FLOAT: "CASE WHEN {value} = 0 THEN '0' WHEN ISNAN({value}) THEN 'nan' ELSE CAST({value} AS VARCHAR) END",
}
# DuckDB's parser takes one, which JSON does not.
_HAS_TRAILING_COMMA = rf"REGEXP_MATCHES(REGEXP_REPLACE({{value}}, '{JSON_STRING}', '0', 'g'), ',\s*[\]}}]')"
_ITEMS = "'[' || COALESCE(ARRAY_TO_STRING(LIST_TRANSFORM({array}, {spelt}), ','), '') || ']'"
_ENTRIES = "'{' || COALESCE(ARRAY_TO_STRING(LIST_SORT(LIST_TRANSFORM(MAP_ENTRIES({map}), {spelt})), ','), '') || '}'"
_UNIQUE_KEYS = """
SELECT constraint_column_names FROM duckdb_constraints()
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') AND database_name = {database} AND schema_name = {schema}
  AND table_name = {name} AND database_name IN (SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb')
"""


class DuckDBComparisonSql(NestedComparisonSql):
    """How DuckDB compares values."""

    texts = {  # noqa: RUF012
        Kind.FLOAT: _FLOAT,
        Kind.DECIMAL: _DECIMAL,
        Kind.TIMESTAMP: TIMESTAMP_TEXT,
        Kind.BINARY: r"'\x' || LOWER(HEX({value}))",
        Kind.INTERVAL: _INTERVAL,
        Kind.JSON: CANONICAL_JSON,
        Kind.GEOGRAPHY: f"CAST({{value}} AS VARCHAR) || {REFERENCE_SYSTEM}",
    }
    bytewise = '{value} COLLATE "binary"'
    in_utc = "TIMEZONE('UTC', {value})"
    nanoseconds = "CAST(EPOCH_US({value}) AS HUGEINT) * 1000"
    json_array = "CAST(TO_JSON([{values}]) AS VARCHAR)"
    json_string = "CAST(TO_JSON({value}) AS VARCHAR)"
    json_in_text = f"CASE WHEN JSON_VALID({{value}}) AND NOT {_HAS_TRAILING_COMMA} THEN {CANONICAL_JSON} END"
    whole_double = "PRINTF('%.0f', {value})"

    def fill(self, template: str, value: exp.Expr) -> exp.Expr:
        if CANONICAL_JSON not in template:
            return super().fill(template, value)
        # This tree has thousands of nodes, so it is rendered only once.
        return self.builder.verbatim(f"({self.builder.render(value)})".join(_around_value(self.builder, template)))

    def readable(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        return (self.builder.cast(value, _JSON), _JSON) if of.name in _SELF_DESCRIBING else (value, of)

    def holds_all_times(self, *types: ColumnType) -> bool:
        # Nanoseconds end in the year 2262.
        return all(each.precision != 9 for each in types)

    def since_epoch(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        return self.fill("EPOCH_NS({value})", value) if of.precision == 9 else super().since_epoch(value, of)

    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        texts = [
            self.fill(_TEXT_WITHIN_A_TYPE[of.kind], value) if of.kind in _TEXT_WITHIN_A_TYPE else self.text(value, of)
            for value, of in row
        ]
        return self.fill("MD5_NUMBER_LOWER({value})", self.packed(texts))

    def unique_keys(self, relation: Relation) -> str:
        return self.builder.sql(_UNIQUE_KEYS, **relation._asdict())

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Anonymous(
            this="STRUCT_EXTRACT", expressions=[struct.copy(), self.builder.literal(name or position + 1)]
        )

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ITEMS, array=array, spelt=_lambda(item, text))

    def entries(self, mapping: exp.Expr, entry: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ENTRIES, map=mapping, spelt=_lambda(entry, text))


@cache
def _around_value(builder: SqlBuilder, template: str) -> list[str]:
    """A template's SQL, cut wherever the value stands."""
    return builder.sql(template, value=exp.column("the_value")).split("the_value")


def _lambda(parameter: exp.Identifier, body: exp.Expr) -> exp.Expr:
    return exp.Lambda(this=body, expressions=[parameter], colon=duckdb_has_lambda_keyword())

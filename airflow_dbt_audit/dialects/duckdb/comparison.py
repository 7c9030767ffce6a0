"""How DuckDB compares values."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.comparison import JSON_PADDING, without_end_zeros
from airflow_dbt_audit.dialects.comparison_nested import NestedComparisonSql

#: Types whose values each have a type of their own, which a cast to text forgets and a cast to JSON keeps.
SELF_DESCRIBING = frozenset({"variant", "union"})
#: What follows a shape's text: its reference system, unless that is WGS 84 or unknown.
REFERENCE_SYSTEM = "CASE WHEN ST_CRS({value}) NOT IN ('OGC:CRS84', 'EPSG:4326') THEN ' ' || ST_CRS({value}) ELSE '' END"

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
_TINY = "[eE]-([3-9]|[0-9]{2})[0-9]{2}"
# json_normalize reads a fraction or a power as a double, so one that may not fit passes through it as a marked string.
_JSON = rf"""
REGEXP_REPLACE(
  CASE WHEN REGEXP_MATCHES({{value}}, '[0-9.]{{16}}[0-9.eE]|{_TINY}') THEN REGEXP_REPLACE(
    JSON_NORMALIZE(ARRAY_TO_STRING(LIST_TRANSFORM(
      REGEXP_EXTRACT_ALL({{value}}, '"(?:[^"\\]|\\.)*"|[-+.0-9eE]+|[^"0-9-]+'),
      LAMBDA piece: CASE WHEN REGEXP_FULL_MATCH(piece, '-?[0-9][0-9.]*([eE].*)?')
        AND (LENGTH(RTRIM(piece, '0')) > 16 OR REGEXP_MATCHES(piece, '{_TINY}'))
        AND CAST(TRY_CAST(piece AS DOUBLE) AS VARCHAR) <> piece THEN '"\u0000' || piece || '"' ELSE piece END), '')),
    '"\\u0000([-+.0-9eE]+)"', '\1', 'g')
  ELSE JSON_NORMALIZE({{value}}) END,
  '{JSON_PADDING}', '\1\2', 'g')
"""
# Cheaper than the canonical text, and as good where both sides have one type.
_TEXT_WITHIN_A_TYPE = {
    Kind.DECIMAL: "CAST({value} AS VARCHAR)",
    Kind.TIMESTAMPTZ: "CAST(TIMEZONE('UTC', {value}) AS VARCHAR)",
    Kind.FLOAT: "CASE WHEN {value} = 0 THEN '0' WHEN ISNAN({value}) THEN 'nan' ELSE CAST({value} AS VARCHAR) END",
}
_MAP = "'{' || COALESCE(ARRAY_TO_STRING(LIST_SORT(LIST_TRANSFORM(MAP_ENTRIES({map}), {entry})), ','), '') || '}'"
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
        Kind.BINARY: r"'\x' || LOWER(HEX({value}))",
        Kind.INTERVAL: _INTERVAL,
        Kind.JSON: _JSON,
        Kind.GEOGRAPHY: f"CAST({{value}} AS VARCHAR) || {REFERENCE_SYSTEM}",
    }
    bytewise = '{value} COLLATE "binary"'
    in_utc = "TIMEZONE('UTC', {value})"
    nanoseconds = "CAST(EPOCH_US({value}) AS HUGEINT) * 1000"
    json_array = "CAST(TO_JSON([{values}]) AS VARCHAR)"
    json_string = "CAST(TO_JSON({value}) AS VARCHAR)"

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind is Kind.MAP:
            entry = exp.column("entry")
            key, item = (self._member(self._field(entry, name, 0), kind) for name, kind in of.fields)
            spelt = _lambda(exp.to_identifier("entry"), self.concat([key, ":", item]))
            return self._unless_null(value, self.builder.template(_MAP, map=value, entry=spelt))
        if of.name in SELF_DESCRIBING:
            return self.fill(_JSON, self.builder.cast(value, Kind.JSON))
        return super().text(value, of)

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

    def _field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Anonymous(
            this="STRUCT_EXTRACT", expressions=[struct.copy(), self.builder.literal(name or position + 1)]
        )

    def _joined(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        template = "COALESCE(ARRAY_TO_STRING(LIST_TRANSFORM({array}, {spelt}), ','), '')"
        return self.builder.template(template, array=array, spelt=_lambda(item, text))


def _lambda(parameter: exp.Identifier, body: exp.Expr) -> exp.Expr:
    return exp.Lambda(this=body, expressions=[parameter], colon=True)

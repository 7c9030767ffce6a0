"""How Postgres compares values."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison_nested import NestedComparisonSql
from airflow_dbt_audit.warehouses.postgres.dialect.comparison_json import ESCAPED, JSON_IN_TEXT, canonical, unescaped

_NUMERIC = ColumnType(Kind.DECIMAL, "numeric", "NUMERIC")
_JSONB = ColumnType(Kind.JSON, "jsonb", "JSONB")
_ESCAPED_JSONB = replace(_JSONB, name="escaped jsonb")
_JSON = canonical("TO_JSONB({value})")
# Enums and extensions' types. JSON has most of them as a string, and some, such as hstore, as an object.
_OTHER = f"""
CASE WHEN JSONB_TYPEOF(TO_JSONB({{value}})) = 'string' THEN JSONB_BUILD_ARRAY({{value}}) ->> 0 ELSE {_JSON} END
"""
# Nothing tells the types of an unnamed row's fields. Where JSON would hide a JSON null or bounds, its own text follows.
_RECORD = rf"""
{_JSON} || CASE WHEN CAST({{value}} AS TEXT) ~ 'null|\]=' THEN ' ' || CAST({{value}} AS TEXT) ELSE '' END
"""
_TEXTS_BY_NAME = {"json": unescaped(ESCAPED), _ESCAPED_JSONB.name: unescaped("{value}"), "record": _RECORD}
# Before version 14, EXTRACT gives a double, which holds whole seconds exactly but not their fractions.
_MONTHS = "CAST(EXTRACT(YEAR FROM {value}) * 12 + EXTRACT(MONTH FROM {value}) AS BIGINT)"
_SECONDS = """
CAST(EXTRACT(MICROSECONDS FROM {value}) AS BIGINT) * 0.000001
  + 60 * CAST(EXTRACT(MINUTE FROM {value})
    + 60 * (EXTRACT(HOUR FROM {value}) + 24 * EXTRACT(DAY FROM {value})) AS BIGINT)
"""
# From version 17, an interval may be infinite, and then has no parts.
_INTERVAL = f"""
CASE WHEN ISFINITE({{value}}) THEN 'P' || {_MONTHS} || 'MT' || TRIM_SCALE({_SECONDS}) || 'S'
  ELSE CAST({{value}} AS TEXT) END
"""
_NANOSECONDS = """
CASE WHEN ISFINITE({value}) THEN 1000 * (CAST(EXTRACT(MICROSECONDS FROM {value}) AS BIGINT)
  + 1000000 * CAST(EXTRACT(EPOCH FROM DATE_TRUNC('minute', {value})) AS NUMERIC)) END
"""
# A cast keeps only 15 digits, and the text of a large whole number is the shortest that rounds to it. So a large one
# is divided by a power of two, which is exact, until a BIGINT holds it.
_SHIFT = "GREATEST(CAST(LN(ABS({value})) / LN(2) AS INT) - 60, 0)"
_AS_DECIMAL = f"""
CASE WHEN ABS({{value}}) < 9007199254740992 THEN CAST(CAST({{value}} AS TEXT) AS NUMERIC)
  WHEN ABS({{value}}) < CAST('Infinity' AS DOUBLE PRECISION)
  THEN CAST({{value}} / POWER(CAST(2 AS DOUBLE PRECISION), {_SHIFT}) AS BIGINT)
    * POWER(CAST(2 AS NUMERIC), {_SHIFT}) END
"""
_HAS_OWN_BOUNDS = "REPLACE(ARRAY_DIMS({array}), '[1:', '') LIKE '%[%'"
# UNNEST flattens an array, so the items' texts are put back into an outline of its dimensions.
_ITEMS = f"""
CASE WHEN {_HAS_OWN_BOUNDS} THEN ARRAY_DIMS({{array}}) || '=' ELSE '' END || FORMAT(
  REPLACE(CAST(ARRAY_TO_JSON(ARRAY_FILL(0, ARRAY(
    SELECT ARRAY_LENGTH({{array}}, axis) FROM GENERATE_SERIES(1, ARRAY_NDIMS({{array}})) AS axes (axis)
  ))) AS TEXT), '0', '%s'),
  VARIADIC ARRAY(SELECT {{text}} FROM (SELECT UNNEST({{array}}) AS {{item}}) AS items))
"""
_ARRAY_AS_JSONB = f"""
CASE WHEN {_HAS_OWN_BOUNDS} THEN JSONB_BUILD_OBJECT(ARRAY_DIMS({{array}}), {{array}}) ELSE TO_JSONB({{array}}) END
"""
#: Within each of these groups, JSON spells equal items alike and unequal ones apart.
_ALIKE_IN_JSON = (
    {Kind.INTEGER, Kind.DECIMAL},
    {Kind.TEXT, Kind.UUID, Kind.ENUM},
    *({kind} for kind in (Kind.BOOLEAN, Kind.FLOAT, Kind.BINARY, Kind.DATE, Kind.TIME, Kind.TIMESTAMP)),
    {Kind.TIMESTAMPTZ},
)
_RANGE = """
CASE WHEN ISEMPTY({value}) THEN 'empty'
  WHEN NOT ISEMPTY({value}) THEN CASE WHEN LOWER_INC({value}) THEN '[' ELSE '(' END
  || COALESCE({lower}, '') || ',' || COALESCE({upper}, '') || CASE WHEN UPPER_INC({value}) THEN ']' ELSE ')' END END
"""
_MULTIRANGE = "'{' || ARRAY_TO_STRING(ARRAY(SELECT {text} FROM UNNEST({value}) AS spans (span)), ',') || '}'"
# Before version 14, pg_range has no column for the multirange.
_TYPE_MEMBERS = """
SELECT format_type(t.oid, NULL),
  CASE t.typtype WHEN 'd' THEN 'domain' WHEN 'c' THEN 'struct' WHEN 'r' THEN 'range' ELSE 'multirange' END,
  CAST(a.attname AS TEXT),
  COALESCE(format_type(a.atttypid, a.atttypmod), format_type(r.rngsubtype, NULL), format_type(m.rngtypid, NULL),
    format_type(t.typbasetype, t.typtypmod))
FROM pg_catalog.pg_type AS t
LEFT JOIN pg_catalog.pg_attribute AS a ON a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_catalog.pg_range AS r ON r.rngtypid = t.oid
LEFT JOIN pg_catalog.pg_range AS m ON JSONB_EXTRACT_PATH_TEXT(TO_JSONB(m), 'rngmultitypid') = CAST(t.oid AS TEXT)
WHERE t.typtype IN ('d', 'c', 'r', 'm') AND format_type(t.oid, NULL) IN ({spellings})
  AND (t.typtype <> 'c' OR a.attname IS NOT NULL)
ORDER BY t.oid, a.attnum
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


class PostgresComparisonSql(NestedComparisonSql):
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
        Kind.OTHER: _OTHER,
    }
    bytewise = '{value} COLLATE "C"'
    in_utc = "TIMEZONE('UTC', {value})"
    nanoseconds = _NANOSECONDS
    json_array = "CAST(ARRAY_TO_JSON(ARRAY[{values}]) AS TEXT)"
    json_string = "CAST(TO_JSONB({value}) AS TEXT)"
    json_in_text = JSON_IN_TEXT

    def type_members(self, spellings: Sequence[str]) -> str:
        return self.builder.sql(_TYPE_MEMBERS, spellings=spellings)

    def readable(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        return (self.builder.cast(value, _NUMERIC), _NUMERIC) if of.name == "money" else (value, of)

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.name in _TEXTS_BY_NAME:
            return self.fill(_TEXTS_BY_NAME[of.name], value)
        if of.kind is Kind.OTHER and of.fields:
            return self._range_text(value, of)
        return super().text(value, of)

    def paired_text(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        # Where a range has become text, it is the text that Postgres writes.
        is_range_beside_text = of.kind is Kind.OTHER and of.fields and not partner.fields
        return self.builder.cast(value, Kind.TEXT) if is_range_beside_text else super().paired_text(value, of, partner)

    def _range_text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        ((_, member),) = of.fields
        if of.name == "multirange":
            spans = self.builder.template(_MULTIRANGE, value=value, text=self.text(exp.column("span"), member))
            return self.unless_null(value, spans)
        lower, upper = (self._bound(self.fill(f"{end}({{value}})", value), member) for end in ("LOWER", "UPPER"))
        return self.builder.template(_RANGE, value=value, lower=lower, upper=upper)

    def _bound(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind in NUMBERS:
            return self.number_text(value, of)
        if of.kind in MOMENTS:
            return self.text(self.zoneless(value, of), replace(of, kind=Kind.TIMESTAMP))
        return self.fill(self.json_string, self.text(value, of))

    def _double_in_full(self, double: exp.Expr) -> exp.Expr:
        finite = self.text(self.as_decimal(double), _NUMERIC)
        return exp.Coalesce(this=finite, expressions=[self.builder.cast(double, Kind.TEXT)])

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        if a.kind is b.kind is Kind.JSON:
            return _JSONB if a == b == _JSONB else _ESCAPED_JSONB
        if not (a.element and b.element) or "money" in (a.element.name, b.element.name):
            return None
        return _JSONB if any({a.element.kind, b.element.kind} <= alike for alike in _ALIKE_IN_JSON) else None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        if not of.element:
            return self.fill(ESCAPED, value) if to == _ESCAPED_JSONB else super().document(value, of, to)
        # JSON would keep a CHAR's padding, and write a real with fewer digits than the double that it equals.
        if of.element.kind in (Kind.TEXT, Kind.FLOAT):
            value = self.builder.cast(value, replace(of, sql=f"{self.builder.type_names[of.element.kind]}[]"))
        return self.builder.template(_ARRAY_AS_JSONB, array=value)

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Dot(this=exp.Paren(this=struct.copy()), expression=self.builder.identifier(name))

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ITEMS, array=array, item=item, text=text)

    def unless_null(self, value: exp.Expr, text: exp.Expr) -> exp.Expr:
        # IS NOT NULL would look at a row's fields.
        return self.builder.template("CASE WHEN NUM_NULLS({value}) = 0 THEN {text} END", value=value, text=text)

    def scatter(self, values: Sequence[exp.Expr]) -> exp.Expr:
        # Rows can be hashed only from version 14.
        hashes = [self.fill("HASH_ARRAY_EXTENDED(ARRAY[{value}], 0)", value) for value in values]
        if len(hashes) == 1:
            return hashes[0]
        return self.builder.template("HASH_ARRAY_EXTENDED(ARRAY[{hashes}], 0)", hashes=hashes)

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

"""Postgres writes the canonical form with this SQL. The client fixes the session's date and binary styles."""

from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import SCALARS, ZONELESS
from airflow_dbt_audit.warehouse.dialect.values import KeyPath
from airflow_dbt_audit.warehouse.dialect.values_nested import NestedValueSql
from airflow_dbt_audit.warehouses.postgres.dialect.values_json import (
    ESCAPED,
    ESCAPED_JSONB,
    FORMS_BY_NAME,
    JSON_FORM,
    JSON_IN_TEXT,
    JSONB,
)

_NUMERIC = ColumnType(Kind.DECIMAL, "numeric", "NUMERIC")
_TEXT = "CAST({value} AS TEXT)"
# These are enums and extensions' types. JSON has most of them as a string, and some, such as hstore, as an object.
_OTHER = f"""
CASE WHEN JSONB_TYPEOF(TO_JSONB({{value}})) = 'string' THEN JSONB_BUILD_ARRAY({{value}}) ->> 0 ELSE {JSON_FORM} END
"""
# An offset is quicker than a zone's name, which Postgres would look up for each row.
_IN_UTC = "TIMEZONE(INTERVAL '0', {value})"
_PRINTED_INSTANT = f"REPLACE(CAST({_IN_UTC} AS TEXT) || '+00:00', 'infinity+00:00', 'infinity')"
# Postgres prints the era last. The first days of the year 1 are still BC in some zones.
_ERA_AFTER_DATE = r"WHEN {value} < '0001-01-03' THEN REGEXP_REPLACE({text}, '^(\S+)(.*) BC', '\1 (BC)\2')"
_MOMENT = f"CASE {_ERA_AFTER_DATE.replace('{text}', _TEXT)} ELSE {_TEXT} END"
_INSTANT = f"""
CASE {_ERA_AFTER_DATE.replace("{text}", _PRINTED_INSTANT)}
  WHEN ISFINITE({{value}}) THEN CAST({_IN_UTC} AS TEXT) || '+00:00' ELSE {_TEXT} END
"""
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
# A cast keeps only 15 digits, and the text of a large whole number is the shortest that rounds to it. So a large one
# is divided by a power of two, which is exact, until a BIGINT holds it.
_SHIFT = "GREATEST(CAST(LN(ABS({value})) / LN(2) AS INT) - 60, 0)"
AS_DECIMAL = f"""
CASE WHEN ABS({{value}}) < 9007199254740992 THEN CAST(CAST({{value}} AS TEXT) AS NUMERIC)
  WHEN ABS({{value}}) < CAST('Infinity' AS DOUBLE PRECISION)
  THEN CAST({{value}} / POWER(CAST(2 AS DOUBLE PRECISION), {_SHIFT}) AS BIGINT)
    * POWER(CAST(2 AS NUMERIC), {_SHIFT}) END
"""
# Within these bounds, Postgres itself writes a double without an exponent.
_FLOAT = f"""
CASE WHEN ABS({{value}}) >= 1e-4 AND ABS({{value}}) < 1e15 THEN {_TEXT}
  ELSE COALESCE(CAST(TRIM_SCALE({AS_DECIMAL}) AS TEXT), {_TEXT}) END
"""
HAS_OWN_BOUNDS = "REPLACE(ARRAY_DIMS({array}), '[1:', '') LIKE '%[%'"
# UNNEST flattens an array, so the items' texts are put back into an outline of its dimensions.
_ITEMS = f"""
CASE WHEN {HAS_OWN_BOUNDS} THEN ARRAY_DIMS({{array}}) || '=' ELSE '' END || FORMAT(
  REPLACE(CAST(ARRAY_TO_JSON(ARRAY_FILL(0, ARRAY(
    SELECT ARRAY_LENGTH({{array}}, axis) FROM GENERATE_SERIES(1, ARRAY_NDIMS({{array}})) AS axes (axis)
  ))) AS TEXT), '0', '%s'),
  VARIADIC ARRAY(SELECT {{text}} FROM (SELECT UNNEST({{array}}) AS {{item}}) AS items))
"""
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
_WKB = """
UPPER(ENCODE(ST_ASBINARY({value}, 'NDR'), 'hex'))
  || CASE WHEN ST_SRID({value}) IN (0, 4326) THEN '' ELSE ' EPSG:' || ST_SRID({value}) END
"""
# The operator #- would take a key for an array's index, and refuses a scalar.
_WITHOUT_MEMBER = """
JSONB_DELETE_PATH({document},
  CAST(CASE WHEN JSONB_TYPEOF({parent}) = 'object' THEN ARRAY[{keys}] ELSE '{}' END AS TEXT[]))
"""
_IF_OBJECT = "CASE WHEN JSONB_TYPEOF({document}) = 'object' THEN {rest} ELSE {document} END"


class PostgresValueSql(NestedValueSql):
    """Postgres writes every scalar exactly. It sorts the keys of JSON by their length, so documents are not exact."""

    forms: ClassVar = {
        Kind.FLOAT: _FLOAT,
        Kind.DECIMAL: "CAST(TRIM_SCALE({value}) AS TEXT)",
        Kind.DATE: _MOMENT,
        Kind.TIMESTAMP: _MOMENT,
        Kind.TIMESTAMPTZ: _INSTANT,
        Kind.INTERVAL: _INTERVAL,
        Kind.JSON: JSON_FORM,
        Kind.OTHER: _OTHER,
    }
    printed: ClassVar = {
        Kind.FLOAT: f"CASE WHEN {{value}} = 0 THEN '0' ELSE {_TEXT} END",
        Kind.DATE: _TEXT,
        Kind.TIMESTAMP: _TEXT,
        Kind.TIMESTAMPTZ: _PRINTED_INSTANT,
    }
    exact_kinds = SCALARS
    bytewise = '{value} COLLATE "C"'
    in_utc = _IN_UTC
    # The bytewise collation would leave all letters but A to Z alone, and not every server is built with ICU's.
    # https://www.postgresql.org/docs/current/collation.html
    lower = 'LOWER({value} COLLATE "default") COLLATE "C"'
    json = "CAST(TO_JSON({value}) AS TEXT)"
    json_string = "CAST(TO_JSONB({value}) AS TEXT)"
    json_in_text = JSON_IN_TEXT
    wkb = _WKB

    def form(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        if of.name in FORMS_BY_NAME:
            return self.fill(FORMS_BY_NAME[of.name], value)
        if of.kind is Kind.OTHER and of.fields:
            # Where a range has become text, it is the text that Postgres prints.
            return self._range(value, of) if partner.fields else self.builder.cast(value, Kind.TEXT)
        return super().form(value, of, partner)

    def _range(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        ((_, member),) = of.fields
        if of.name == "multirange":
            spans = self.builder.template(_MULTIRANGE, value=value, text=self.text(exp.column("span"), member))
            return self.unless_null(value, spans)
        lower, upper = (self._bound(self.fill(f"{end}({{value}})", value), member) for end in ("LOWER", "UPPER"))
        return self.builder.template(_RANGE, value=value, lower=lower, upper=upper)

    def _bound(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind in MOMENTS:
            return self.text(self.zoneless(value, of), ZONELESS)
        form = self.form(value, of, of)
        return form if of.kind in NUMBERS else self.fill(self.json_string, form)

    def as_json(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        return self.text(value, of) if of.name == "record" else super().as_json(value, of)

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text.removeprefix("\\x"))

    def type_members(self, spellings: Sequence[str]) -> str:
        return self.builder.sql(_TYPE_MEMBERS, spellings=spellings)

    def in_ordinary_type(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        return (self.builder.cast(value, _NUMERIC), _NUMERIC) if of.name == "money" else (value, of)

    def without_paths(self, document: exp.Expr, of: ColumnType, paths: Sequence[KeyPath]) -> exp.Expr:
        if of != JSONB:
            rest = self.without_paths(self.fill(ESCAPED, document), JSONB, paths)
            return self.builder.cast(self.form(rest, ESCAPED_JSONB, ESCAPED_JSONB), of)
        template, rest = self.builder.template, document
        for path in paths:
            parent = document
            for key in path[:-1]:
                parent = template("JSONB_OBJECT_FIELD({parent}, {key})", parent=parent, key=key)
            rest = template(_WITHOUT_MEMBER, document=rest, parent=parent, keys=list(path))
        return template(_IF_OBJECT, document=document, rest=rest)

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Dot(this=exp.Paren(this=struct.copy()), expression=self.builder.identifier(name))

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ITEMS, array=array, item=item, text=text)

    def unless_null(self, value: exp.Expr, text: exp.Expr) -> exp.Expr:
        # IS NOT NULL would look at a row's fields.
        return self.builder.template("CASE WHEN NUM_NULLS({value}) = 0 THEN {text} END", value=value, text=text)

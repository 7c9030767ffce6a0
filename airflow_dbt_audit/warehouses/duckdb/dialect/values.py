"""DuckDB writes the canonical form with this SQL, as a source and in the scratch file."""

import json
import re
from collections.abc import Sequence
from functools import reduce
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.versions import duckdb_has_lambda_keyword, duckdb_has_reference_systems
from airflow_dbt_audit.warehouse.dialect.canonical import JSON_STRING, SCALARS
from airflow_dbt_audit.warehouse.dialect.values import KeyPath, double_form, without_end_zeros
from airflow_dbt_audit.warehouse.dialect.values_nested import NestedValueSql
from airflow_dbt_audit.warehouses.duckdb.dialect.values_json import GUARDED, JSON_FORM, UNGUARDED

# Each value of these types has a type of its own, which a cast to text forgets and a cast to JSON keeps.
_SELF_DESCRIBING = frozenset({"variant", "union"})
_JSON = ColumnType(Kind.JSON, "json", "JSON")
_REFERENCE_SYSTEM = (
    "CASE WHEN ST_CRS({value}) NOT IN ('OGC:CRS84', 'EPSG:4326') THEN ' ' || ST_CRS({value}) ELSE '' END"
    if duckdb_has_reference_systems()
    else "''"
)
_FLOAT = r"""
CASE WHEN {value} = 0 THEN '0' WHEN ISNAN({value}) THEN 'nan'
  ELSE REGEXP_REPLACE(CAST({value} AS VARCHAR), '\.0$', '') END
"""
# A decimal with no digits before the point is written without the zero.
_ANY_DECIMAL = without_end_zeros(r"REGEXP_REPLACE(CAST({value} AS VARCHAR), '^(-?)\.', '\10.')")
_ANY_DOUBLE = double_form("CAST({value} AS VARCHAR)", whole="PRINTF('%.0f', {value})")
# Most numbers are already spelt as their form, and to see that is several times cheaper than to rewrite them.
_DECIMAL = f"""
CASE WHEN CAST({{value}} AS VARCHAR) GLOB '*[0-9].*[1-9]' THEN CAST({{value}} AS VARCHAR) ELSE {_ANY_DECIMAL} END
"""
_DOUBLE = f"""
CASE WHEN NOT ABS({{value}}) BETWEEN 1e-3 AND 1e14 THEN {_ANY_DOUBLE}
  WHEN {{value}} = FLOOR({{value}}) THEN CAST(CAST({{value}} AS BIGINT) AS VARCHAR) ELSE CAST({{value}} AS VARCHAR) END
"""
_MONTHS = "(DATE_PART('year', {value}) * 12 + DATE_PART('month', {value}))"
_INTERVAL = f"""
'P' || {_MONTHS} || 'MT' || RTRIM(RTRIM(CAST(0.000001 * CAST(DATE_PART('microsecond', {{value}})
  + 60000000 * (DATE_PART('minute', {{value}}) + 60 * (DATE_PART('hour', {{value}}) + 24 * DATE_PART('day', {{value}})))
  AS DECIMAL(30, 0)) AS VARCHAR), '0'), '.') || 'S'
"""
# DuckDB's parser takes a trailing comma, which JSON does not.
_HAS_TRAILING_COMMA = rf"REGEXP_MATCHES(REGEXP_REPLACE({{value}}, '{JSON_STRING}', '0', 'g'), ',\s*[\]}}]')"
_ITEMS = "'[' || COALESCE(ARRAY_TO_STRING(LIST_TRANSFORM({array}, {write}), ','), '') || ']'"
_ENTRIES = "'{' || COALESCE(ARRAY_TO_STRING(LIST_SORT(LIST_TRANSFORM(MAP_ENTRIES({map}), {write})), ','), '') || '}'"
_IF_OBJECT = "CASE WHEN JSON_TYPE({document}) = 'OBJECT' THEN CAST({patched} AS JSON) ELSE {document} END"


class DuckDBValueSql(NestedValueSql):
    """DuckDB writes every scalar exactly. Its JSON has escapes in upper case, so documents are not exact."""

    forms: ClassVar = {
        Kind.FLOAT: _DOUBLE,
        Kind.DECIMAL: _DECIMAL,
        # DuckDB 1.2 writes U+0000 for the zeros before a fraction of less than a microsecond.
        Kind.TIMESTAMP: "REPLACE(CAST({value} AS VARCHAR), CHR(0), '0')",
        Kind.BINARY: r"'\x' || LOWER(HEX({value}))",
        Kind.INTERVAL: _INTERVAL,
        Kind.JSON: JSON_FORM,
        Kind.GEOGRAPHY: f"CAST({{value}} AS VARCHAR) || {_REFERENCE_SYSTEM}",
    }
    printed: ClassVar = {Kind.FLOAT: _FLOAT}
    exact_kinds = SCALARS
    bytewise = '{value} COLLATE "binary"'
    in_utc = "TIMEZONE('UTC', {value})"
    json = json_string = "CAST(TO_JSON({value}) AS VARCHAR)"
    json_in_text = f"CASE WHEN JSON_VALID({{value}}) AND NOT {_HAS_TRAILING_COMMA} THEN {JSON_FORM} END"
    wkb = f"HEX(ST_ASWKB({{value}})) || {_REFERENCE_SYSTEM}"
    arrow_native = True

    def as_json(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        # TO_JSON would pass the numbers in JSON through a double.
        return self.builder.cast(value, Kind.TEXT) if of.kind is Kind.JSON else super().as_json(value, of)

    def binary_in_document(self, text: str) -> bytes:
        return re.sub(rb"\\x([0-9A-F]{2})", lambda escape: bytes([int(escape[1], 16)]), text.encode())

    def in_ordinary_type(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        return (self.builder.cast(value, _JSON), _JSON) if of.name in _SELF_DESCRIBING else (value, of)

    def without_paths(self, document: exp.Expr, of: ColumnType, paths: Sequence[KeyPath]) -> exp.Expr:
        patches = [self._removing(document, path) for path in paths]
        patched = exp.Anonymous(this="JSON_MERGE_PATCH", expressions=[self.fill(GUARDED, document), *patches])
        return self.builder.template(_IF_OBJECT, document=document, patched=self.fill(UNGUARDED, patched))

    def _removing(self, document: exp.Expr, path: KeyPath) -> exp.Expr:
        """Write a patch that removes a member. It applies only where each key on the way occurs exactly once.

        Otherwise it would add what is missing, and drop all but the first of several members with one key.
        """
        template, name, pointer, found = self.builder.template, exp.to_identifier("name"), "", []
        for key in path:
            parent = [self.builder.literal(pointer or "$")]
            keys = exp.Anonymous(this="JSON_KEYS", expressions=[document.copy(), *parent])
            is_wanted = _lambda(name, exp.column(name).eq(self.builder.literal(key)))
            found.append(template("LEN(LIST_FILTER({keys}, {is_wanted})) = 1", keys=keys, is_wanted=is_wanted))
            pointer += "/" + key.replace("~", "~0").replace("/", "~1")
        patch = reduce(lambda inner, key: f"{{{json.dumps(key)}:{inner}}}", reversed(path), "null")
        return template("CASE WHEN {found} THEN {patch} ELSE '{}' END", found=exp.and_(*found), patch=patch)

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Anonymous(
            this="STRUCT_EXTRACT", expressions=[struct.copy(), self.builder.literal(name or position + 1)]
        )

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ITEMS, array=array, write=_lambda(item, text))

    def entries(self, mapping: exp.Expr, entry: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.builder.template(_ENTRIES, map=mapping, write=_lambda(entry, text))


def _lambda(parameter: exp.Identifier, body: exp.Expr) -> exp.Expr:
    return exp.Lambda(this=body, expressions=[parameter], colon=duckdb_has_lambda_keyword())

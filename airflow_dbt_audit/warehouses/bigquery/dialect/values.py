"""BigQuery writes the canonical form with this SQL."""

from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import SCALARS
from airflow_dbt_audit.warehouse.dialect.values import KeyPath, double_form, without_end_zeros
from airflow_dbt_audit.warehouse.dialect.values_nested import NestedValueSql

_TRIMMED = without_end_zeros("CAST({value} AS STRING)")
# A cast writes 17 digits where 15 are too few, although 16 may do.
_FLOAT = """
CASE WHEN {value} = 0 THEN '0'
  WHEN SAFE_CAST(FORMAT('%.15g', {value}) AS FLOAT64) <> {value}
    AND SAFE_CAST(FORMAT('%.16g', {value}) AS FLOAT64) = {value} THEN FORMAT('%.16g', {value})
  ELSE REGEXP_REPLACE(CAST({value} AS STRING), '[.]0$', '') END
"""
_SECONDS = """CAST(MOD(EXTRACT(MICROSECOND FROM {value}), 1000000) AS BIGNUMERIC) / 1000000
  + EXTRACT(SECOND FROM {value})
  + 60 * (EXTRACT(MINUTE FROM {value}) + 60 * (EXTRACT(HOUR FROM {value}) + 24 * EXTRACT(DAY FROM {value})))"""
_INTERVAL = f"""
'P' || CAST(EXTRACT(YEAR FROM {{value}}) * 12 + EXTRACT(MONTH FROM {{value}}) AS STRING)
  || 'MT' || {without_end_zeros(f"CAST({_SECONDS} AS STRING)")} || 'S'
"""
# TO_JSON_STRING gives the text "null" for NULL: https://cloud.google.com/bigquery/docs/reference/standard-sql/json_functions
_JSON = "CASE WHEN {value} IS NOT NULL THEN TO_JSON_STRING({value}) END"
_JOINED = "ARRAY_TO_STRING(ARRAY(SELECT {text} FROM UNNEST({array}) AS {item} WITH OFFSET AS nth ORDER BY nth), ',')"
# The subquery names the document, so that the SQL does not double with each path.
_WITHOUT_MEMBER = """
(SELECT IF(JSON_TYPE({parent}) = 'object', {rest}, whole) FROM UNNEST([{document}]) AS whole)
"""


class BigQueryValueSql(NestedValueSql):
    """BigQuery does not write the shortest spelling of every double, such as 5e-324, so floats are not exact."""

    forms: ClassVar = {
        Kind.FLOAT: double_form(_FLOAT, whole="FORMAT('%.0f', {value})"),
        **dict.fromkeys((Kind.DECIMAL, Kind.TIME, Kind.TIMESTAMP), _TRIMMED),
        Kind.BINARY: r"'\\x' || TO_HEX({value})",
        Kind.INTERVAL: _INTERVAL,
        Kind.GEOGRAPHY: "TO_HEX(ST_ASBINARY({value}))",
        # A JSON value is stored with its keys sorted and its numbers parsed.
        **dict.fromkeys((Kind.JSON, Kind.OTHER), _JSON),
    }
    printed: ClassVar = {Kind.FLOAT: _FLOAT}
    exact_kinds = SCALARS - {Kind.FLOAT}
    # A column's collation passes through casts and string functions, but not through JSON.
    bytewise = "JSON_VALUE(TO_JSON_STRING({value}), '$')"
    in_utc = "DATETIME({value}, 'UTC')"
    in_zone = "DATETIME({value}, {zone})"
    json = _JSON
    json_string = "TO_JSON_STRING({value})"
    # PARSE_JSON refuses a number that it would have to round.
    json_in_text = "CASE WHEN SAFE.PARSE_JSON({value}) IS NOT NULL THEN TO_JSON_STRING(SAFE.PARSE_JSON({value})) END"
    wkb = "UPPER(TO_HEX(ST_ASBINARY({value})))"

    def without_paths(self, document: exp.Expr, of: ColumnType, paths: Sequence[KeyPath]) -> exp.Expr:
        def call(function: str, path: KeyPath) -> exp.Expr:
            keys = (key if key.isascii() and key.isidentifier() else f'"{key}"' for key in path)
            spelt = self.builder.literal(".".join(["$", *keys]))
            return exp.Anonymous(this=function, expressions=[exp.column("whole"), spelt])

        for path in paths:
            parent, rest = call("JSON_QUERY", path[:-1]), call("JSON_REMOVE", path)
            rest = self.builder.template(_WITHOUT_MEMBER, document=document, parent=parent, rest=rest)
            document = self.builder.verbatim(self.builder.render(rest.unnest()))
        return document

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Dot(this=struct.copy(), expression=self.builder.identifier(name))

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.concat(["[", self.builder.template(_JOINED, array=array, item=item, text=text), "]"])

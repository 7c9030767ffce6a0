"""Snowflake writes the canonical form with this SQL. Each format is given, since a session's own may drop digits."""

from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS, SCALARS
from airflow_dbt_audit.warehouse.dialect.values import INEXACT, KeyPath, ValueSql, without_end_zeros

# A cast writes only ten digits of a float: https://github.com/snowflakedb/snowflake-jdbc/issues/1109
# So formats with more are tried until one reads back: https://docs.snowflake.com/en/sql-reference/sql-format-models
# Snowflake does not promise that any does. Then what the cast lost follows after a blank, so the text stays exact.
_SHORT = "CAST({value} AS VARCHAR)"
_FORMATS = (*(f"FM0.{'0' * decimals}EEEE" for decimals in (14, 15, 16)), "TME")
_SPELLINGS = (_SHORT, *(f"TO_CHAR({{value}}, '{each}')" for each in _FORMATS))
_SHORTEST = f"CASE {' '.join(f'WHEN TRY_CAST({each} AS DOUBLE) = {{value}} THEN {each}' for each in _SPELLINGS)} END"
_FLOAT = f"""
CASE WHEN {{value}} = 0 THEN '0' ELSE COALESCE(
  CASE WHEN ABS({{value}}) >= 0.0001 AND ABS({{value}}) < 1e16
    THEN REGEXP_REPLACE(CAST(TRY_CAST({_SHORTEST} AS NUMBER(38, 21)) AS VARCHAR), '[.]?0+$', '')
    ELSE REGEXP_REPLACE(REPLACE({_SHORTEST}, 'E', 'e'), '[.]?0*e', 'e') END,
  {_SHORT} || ' ' || CAST({{value}} - TRY_CAST({_SHORT} AS DOUBLE) AS VARCHAR)) END
"""
# A double that no NUMBER equals needs only a text of its own.
_SMALL = f"CAST(TRY_CAST({_SHORTEST} AS NUMBER(38, 37)) AS VARCHAR)"
_DOUBLE_IN_FULL = f"""
CASE WHEN ABS({{value}}) < 1e38 AND {{value}} = FLOOR({{value}}) THEN CAST(CAST({{value}} AS NUMBER(38, 0)) AS VARCHAR)
  WHEN ABS({{value}}) < 0.0001 AND TRY_CAST({_SMALL} AS DOUBLE) = {{value}} THEN REGEXP_REPLACE({_SMALL}, '[.]?0+$', '')
  ELSE {_FLOAT} END
"""
VARIANT = ColumnType(Kind.JSON, "variant", "VARIANT")
# A vector's items are 32-bit floats or integers. The catalog does not say which.
_VECTOR = ColumnType(Kind.ARRAY, "array", "ARRAY", element=ColumnType(Kind.FLOAT, "vector item", bits=32))
_JSON = "COALESCE(TO_JSON(CAST({value} AS VARIANT)), IFF({value} IS NULL, NULL, 'null'))"
_WKB = """
HEX_ENCODE(ST_ASWKB({value})) || CASE WHEN ST_SRID({value}) IN (0, 4326) THEN '' ELSE ' EPSG:' || ST_SRID({value}) END
"""
# Without a format, text is read by the account's DATE_INPUT_FORMAT, TIME_INPUT_FORMAT and TIMESTAMP_INPUT_FORMAT:
# https://docs.snowflake.com/en/sql-reference/parameters#timestamp-input-format
_READERS = {
    Kind.DATE: ("TO_DATE", "YYYY-MM-DD"),
    Kind.TIME: ("TO_TIME", "HH24:MI:SS.FF"),
    Kind.TIMESTAMP: ("TO_TIMESTAMP_NTZ", "YYYY-MM-DD HH24:MI:SS.FF"),
    Kind.TIMESTAMPTZ: ("TO_TIMESTAMP_TZ", "YYYY-MM-DD HH24:MI:SS.FFTZH:TZM"),
}
_WITH_FRACTION = (
    "CASE WHEN {value} LIKE '%.%' THEN {value} ELSE LEFT({value}, {seconds}) || '.0' || SUBSTRING({value}, {rest}) END"
)


class SnowflakeValueSql(ValueSql):
    """Snowflake promises neither a float's shortest spelling nor an order of keys, so those forms are not exact.

    https://docs.snowflake.com/sql-reference/functions/to_json
    """

    forms: ClassVar = {
        Kind.FLOAT: _DOUBLE_IN_FULL,
        Kind.DECIMAL: without_end_zeros(_SHORT),
        Kind.DATE: "TO_CHAR({value}, 'YYYY-MM-DD')",
        Kind.TIME: without_end_zeros("TO_CHAR({value}, 'HH24:MI:SS.FF9')"),
        Kind.TIMESTAMP: without_end_zeros("TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9')"),
        # Directly around HEX_ENCODE, sqlglot would turn LOWER into TO_CHAR, which follows the session's format.
        Kind.BINARY: r"LOWER('\\x' || HEX_ENCODE({value}))",
        Kind.GEOGRAPHY: r"LOWER('\\x' || HEX_ENCODE(ST_ASEWKB({value})))",
        **dict.fromkeys(DOCUMENTS, _JSON),
    }
    printed: ClassVar = {Kind.FLOAT: _FLOAT}
    exact_kinds = SCALARS - {Kind.FLOAT, Kind.INTERVAL}
    bytewise = "COLLATE({value}, '')"
    in_utc = "CAST(CONVERT_TIMEZONE('UTC', {value}) AS TIMESTAMP_NTZ)"
    in_zone = "CAST(CONVERT_TIMEZONE({zone}, {value}) AS TIMESTAMP_NTZ)"
    # JSON has 16 digits of a double, and as much of a time as the session's output format shows.
    json = f"IFF(TRY_PARSE_JSON({_JSON}) = CAST({{value}} AS VARIANT), '', '{INEXACT}') || {_JSON}"
    json_in_text = "TO_JSON(TRY_PARSE_JSON({value}))"
    wkb = _WKB
    writes_doubles_with_exponent = True

    def as_json(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        # Sixteen digits are more than a vector's items need.
        return self.fill(_JSON if of == _VECTOR else self.json, value)

    def json_to_hash(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        return self.as_json(value, of)

    def binary_in_document(self, text: str) -> bytes:
        return bytes.fromhex(text)

    def in_ordinary_type(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        # Neither type can be cast to VARCHAR, and a vector can become a VARIANT only by way of an ARRAY:
        # https://docs.snowflake.com/en/sql-reference/data-types-vector#vector-conversion
        # https://docs.snowflake.com/en/sql-reference/data-types-structured
        if of.name == "vector":
            return self.builder.cast(value, _VECTOR), _VECTOR
        if of.name == "map" and of.kind is not Kind.MAP:
            return self.builder.cast(value, VARIANT), VARIANT
        return value, of

    def without_paths(self, document: exp.Expr, of: ColumnType, paths: Sequence[KeyPath]) -> exp.Expr:
        return self._without(self.builder.cast(document, VARIANT), paths)

    def _without(self, document: exp.Expr, paths: Sequence[KeyPath]) -> exp.Expr:
        template = self.builder.template
        rest = template("AS_OBJECT({document})", document=document)
        for key in dict.fromkeys(path[0] for path in paths):
            rest = template("OBJECT_DELETE({rest}, {key})", rest=rest, key=key)
            if inner := [path[1:] for path in paths if path[0] == key and path[1:]]:
                # A member that is missing is NULL, and so is not inserted:
                # https://docs.snowflake.com/en/sql-reference/functions/object_insert
                member = self._without(template("GET({document}, {key})", document=document, key=key), inner)
                rest = template("OBJECT_INSERT({rest}, {key}, {member})", rest=rest, key=key, member=member)
        return template("IFF(IS_OBJECT({document}), TO_VARIANT({rest}), {document})", document=document, rest=rest)

    def from_text(self, text: exp.Expr, to: ColumnType) -> exp.Expr:
        if to.kind not in _READERS:
            return super().from_text(text, to)
        function, pattern = _READERS[to.kind]
        if to.kind is not Kind.DATE:
            text = self._with_fraction(text, len("00:00:00" if to.kind is Kind.TIME else "2000-01-01 00:00:00"))
        return exp.Anonymous(this=function, expressions=[text, self.builder.literal(pattern)])

    def _with_fraction(self, text: exp.Expr, seconds: int) -> exp.Expr:
        """Give a time's text a fraction after its seconds, as the format wants."""
        if not text.is_string:
            return self.builder.template(_WITH_FRACTION, value=text, seconds=seconds, rest=seconds + 1)
        return text if "." in text.name else self.builder.literal(f"{text.name[:seconds]}.0{text.name[seconds:]}")

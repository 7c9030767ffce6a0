"""How Snowflake compares values."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison import DOCUMENTS, ComparisonSql, without_end_zeros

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
_VARIANT = ColumnType(Kind.JSON, "variant", "VARIANT")
#: A vector's items are 32-bit floats or integers. The catalog does not say which.
VECTOR = ColumnType(Kind.ARRAY, "array", "ARRAY", element=ColumnType(Kind.FLOAT, "vector item", bits=32))
#: Any value of a semi-structured or structured type as JSON text, and NULL only for NULL.
JSON = "COALESCE(TO_JSON(CAST({value} AS VARIANT)), IFF({value} IS NULL, NULL, 'null'))"
# The words keep the text `a` from being taken for the JSON string "a".
_TEXT_AS_VARIANT = "COALESCE(TRY_PARSE_JSON({value}), TO_VARIANT({value} || ' (not JSON)'))"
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


class SnowflakeComparisonSql(ComparisonSql):
    """How Snowflake compares values. Every format is spelt out, since a session's own may drop digits."""

    is_distributed = True

    texts = {  # noqa: RUF012
        Kind.FLOAT: _FLOAT,
        Kind.DECIMAL: without_end_zeros(_SHORT),
        Kind.DATE: "TO_CHAR({value}, 'YYYY-MM-DD')",
        Kind.TIME: without_end_zeros("TO_CHAR({value}, 'HH24:MI:SS.FF9')"),
        Kind.TIMESTAMP: without_end_zeros("TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9')"),
        **dict.fromkeys(DOCUMENTS, JSON),
    }
    bytewise = "COLLATE({value}, '')"
    in_utc = "CAST(CONVERT_TIMEZONE('UTC', {value}) AS TIMESTAMP_NTZ)"
    nanoseconds = "DATE_PART(EPOCH_NANOSECOND, {value})"
    json_array = "TO_JSON(ARRAY_CONSTRUCT({values}))"
    json_in_text = "TO_JSON(TRY_PARSE_JSON({value}))"

    def readable(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        # Neither can be cast to VARCHAR, and a vector can become a VARIANT only by way of an ARRAY:
        # https://docs.snowflake.com/en/sql-reference/data-types-vector#vector-conversion
        # https://docs.snowflake.com/en/sql-reference/data-types-structured
        if of.name == "vector":
            return self.builder.cast(value, VECTOR), VECTOR
        if of.name == "map" and of.kind is not Kind.MAP:
            return self.builder.cast(value, _VARIANT), _VARIANT
        return value, of

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        value, of = self.readable(value, of)
        if of.kind not in (Kind.BINARY, Kind.GEOGRAPHY):
            return super().text(value, of)
        binary = value if of.kind is Kind.BINARY else self.fill("ST_ASEWKB({value})", value)
        # From a template, sqlglot would write TO_CHAR, which follows the session's format.
        return self.concat(["\\x", exp.Lower(this=exp.Anonymous(this="HEX_ENCODE", expressions=[binary]))])

    def _double_in_full(self, double: exp.Expr) -> exp.Expr:
        return self.fill(_DOUBLE_IN_FULL, double)

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        # As text, a VARIANT would lose the last digit of its floats.
        kinds = {a.kind, b.kind}
        return _VARIANT if kinds & DOCUMENTS and kinds <= DOCUMENTS | NUMBERS | {Kind.TEXT} else None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        return self.fill(_TEXT_AS_VARIANT, value) if of.kind is Kind.TEXT else super().document(value, of, to)

    def from_text(self, text: exp.Expr, to: ColumnType | None = None) -> exp.Expr:
        kind = to.kind if to else Kind.TIMESTAMP
        if kind not in _READERS:
            return super().from_text(text, to)
        function, pattern = _READERS[kind]
        if kind is not Kind.DATE:
            seconds = len("00:00:00" if kind is Kind.TIME else "2000-01-01 00:00:00")
            text = self._with_fraction(text, seconds)
        return exp.Anonymous(this=function, expressions=[text, self.builder.literal(pattern)])

    def _with_fraction(self, text: exp.Expr, seconds: int) -> exp.Expr:
        """A time's text with a fraction after its seconds, as the format wants."""
        if not text.is_string:
            return self.builder.template(_WITH_FRACTION, value=text, seconds=seconds, rest=seconds + 1)
        return text if "." in text.name else self.builder.literal(f"{text.name[:seconds]}.0{text.name[seconds:]}")

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        # TRY_CAST takes only text.
        return super().try_cast(self.builder.cast(value, Kind.TEXT), to)

    def count_values(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        # COUNT skips JSON's null, which IS NULL does not match: https://docs.snowflake.com/en/sql-reference/functions/count
        if of.kind is Kind.JSON:
            return self.fill("COUNT(CASE WHEN {value} IS NOT NULL THEN 1 END)", value)
        return super().count_values(value, of)

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind is Kind.UUID:
            return self.builder.cast(exp.Max(this=self.builder.cast(value, Kind.TEXT)), of)
        if of.kind is Kind.JSON:
            # Nothing promises that MAX, unlike COUNT, takes JSON's null for a value.
            kept = "COALESCE(MAX({value}), CASE WHEN {count} > 0 THEN PARSE_JSON('null') END)"
            return self.builder.template(kept, value=value, count=self.count_values(value, of))
        return super().only_value(value, of)

    def packed(self, values: Sequence[exp.Expr]) -> exp.Expr:
        # A NULL in an array would be written as ``undefined``, which is not JSON.
        return super().packed([self.fill("COALESCE(TO_VARIANT({value}), PARSE_JSON('null'))", each) for each in values])

    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        # HASH is equal for values that compare equal, and tells NULLs and the boundaries between values apart.
        # Nothing says that it tells NULL from JSON's null.
        nulls = [value.is_(exp.null()) for value, of in row if of.kind is Kind.JSON]
        return self.builder.template("HASH({values})", values=[*(value for value, _ in row), *nulls])

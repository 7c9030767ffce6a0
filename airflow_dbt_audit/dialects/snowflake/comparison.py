"""How Snowflake compares values."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.comparison import ComparisonSql, without_end_zeros

# Snowflake rounds a float when it writes it. What the rounding lost follows after a blank, so the text stays exact.
_SHORT = "CAST({value} AS VARCHAR)"
_FLOAT = f"""
CASE WHEN {{value}} = 0 THEN '0'
  WHEN TRY_CAST({_SHORT} AS DOUBLE) <> {{value}}
  THEN {_SHORT} || ' ' || CAST({{value}} - TRY_CAST({_SHORT} AS DOUBLE) AS VARCHAR)
  ELSE REGEXP_REPLACE({_SHORT}, '[.]0$', '') END
"""
_VARIANT = "CAST({value} AS VARIANT)"
_SEMI_STRUCTURED = (Kind.JSON, Kind.ARRAY, Kind.STRUCT, Kind.MAP)


class SnowflakeComparisonSql(ComparisonSql):
    """How Snowflake compares values. Every format is spelt out, since a session's own may drop digits."""

    is_distributed = True

    texts = {  # noqa: RUF012
        Kind.FLOAT: _FLOAT,
        Kind.DECIMAL: without_end_zeros(_SHORT),
        Kind.DATE: "TO_CHAR({value}, 'YYYY-MM-DD')",
        Kind.TIME: without_end_zeros("TO_CHAR({value}, 'HH24:MI:SS.FF9')"),
        Kind.TIMESTAMP: without_end_zeros("TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9')"),
        **dict.fromkeys(_SEMI_STRUCTURED, f"COALESCE(TO_JSON({_VARIANT}), IFF({{value}} IS NULL, NULL, 'null'))"),
    }
    comparable_forms = dict.fromkeys(_SEMI_STRUCTURED, _VARIANT)
    bytewise = "COLLATE({value}, '')"
    in_utc = "CAST(CONVERT_TIMEZONE('UTC', {value}) AS TIMESTAMP_NTZ)"
    nanoseconds = "DATE_PART(EPOCH_NANOSECOND, {value})"
    json_array = "TO_JSON(ARRAY_CONSTRUCT({values}))"

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind not in (Kind.BINARY, Kind.GEOGRAPHY):
            return super().text(value, of)
        binary = value if of.kind is Kind.BINARY else self.fill("ST_ASEWKB({value})", value)
        # From a template, sqlglot would write TO_CHAR, which follows the session's format.
        return self.concat(["\\x", exp.Lower(this=exp.Anonymous(this="HEX_ENCODE", expressions=[binary]))])

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        # TRY_CAST takes only text.
        return super().try_cast(self.builder.cast(value, Kind.TEXT), to)

    def as_whole_number(self, double: exp.Expr, to: ColumnType) -> exp.Expr:
        # On the way through text, the double would be rounded.
        fitting = "CASE WHEN ABS({double}) < POWER(10, {digits}) THEN {cast} END"
        return self.builder.template(
            fitting, double=double, digits=to.precision or 18, cast=self.builder.cast(double, to)
        )

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind is Kind.UUID:
            return self.builder.cast(exp.Max(this=self.builder.cast(value, Kind.TEXT)), of)
        return super().only_value(value, of)

    def packed(self, values: Sequence[exp.Expr]) -> exp.Expr:
        # A NULL in an array would be written as ``undefined``, which is not JSON.
        return super().packed([self.fill("COALESCE(TO_VARIANT({value}), PARSE_JSON('null'))", each) for each in values])

    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        # HASH is equal for values that compare equal, and tells NULLs and the boundaries between values apart.
        return self.builder.template("HASH({values})", values=[value for value, _ in row])

"""How BigQuery compares values."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison import without_end_zeros
from airflow_dbt_audit.warehouse.dialect.comparison_nested import NestedComparisonSql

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
_JOINED = (
    "ARRAY_TO_STRING(ARRAY(SELECT {text} FROM UNNEST({array}) AS {item} WITH OFFSET AS place ORDER BY place), ',')"
)


class BigQueryComparisonSql(NestedComparisonSql):
    """How BigQuery compares values. It has no equality for arrays, JSON or geography, so those go by their text."""

    decimal_digits = 76
    is_distributed = True

    texts = {  # noqa: RUF012
        Kind.FLOAT: _FLOAT,
        Kind.DECIMAL: _TRIMMED,
        Kind.TIME: _TRIMMED,
        Kind.TIMESTAMP: _TRIMMED,
        Kind.BINARY: r"'\\x' || TO_HEX({value})",
        Kind.INTERVAL: _INTERVAL,
        Kind.GEOGRAPHY: "TO_HEX(ST_ASBINARY({value}))",
        # A JSON value is stored with its keys sorted and its numbers parsed.
        **dict.fromkeys((Kind.JSON, Kind.OTHER), "CASE WHEN {value} IS NOT NULL THEN TO_JSON_STRING({value}) END"),
    }
    # A column's collation passes through casts and string functions, but not through JSON.
    bytewise = "JSON_VALUE(TO_JSON_STRING({value}), '$')"
    in_utc = "DATETIME({value}, 'UTC')"
    nanoseconds = "CAST(UNIX_MICROS(TIMESTAMP({value}, 'UTC')) AS BIGNUMERIC) * 1000"
    json_array = "TO_JSON_STRING([{values}])"
    json_string = "TO_JSON_STRING({value})"
    # PARSE_JSON refuses a number that it would have to round.
    json_in_text = "CASE WHEN SAFE.PARSE_JSON({value}) IS NOT NULL THEN TO_JSON_STRING(SAFE.PARSE_JSON({value})) END"
    whole_double = "FORMAT('%.0f', {value})"

    def scatter(self, values: Sequence[exp.Expr]) -> exp.Expr:
        return self.builder.template("FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({values})))", values=values)

    def decimal(self, scale: int | None) -> str:
        return "BIGNUMERIC"

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        return super().try_cast(value, _without_parameters(to))

    def constant(self, text: str, of: ColumnType) -> exp.Expr:
        return super().constant(text, _without_parameters(of))

    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        spelt = self.packed([self.text(*cell) for cell in row])
        return self.fill("CAST(FARM_FINGERPRINT({value}) AS BIGNUMERIC)", spelt)

    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        return exp.Dot(this=struct.copy(), expression=self.builder.identifier(name))

    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        return self.concat(["[", self.builder.template(_JOINED, array=array, item=item, text=text), "]"])


def _without_parameters(of: ColumnType) -> ColumnType:
    """A cast takes no length or precision."""
    return replace(of, sql=of.name.upper())

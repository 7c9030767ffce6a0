"""BigQuery pairs, hashes and subtracts values with this SQL."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql

# From text, JSON_QUERY would give NULL for JSON's null, and TO_JSON_STRING gives the text "null" for NULL.
# https://cloud.google.com/bigquery/docs/reference/standard-sql/json_functions
_PART = "JSON_QUERY(SAFE.PARSE_JSON({value}), {path})"
_MEMBER = f"CASE WHEN {_PART} IS NOT NULL THEN TO_JSON_STRING({_PART}) END"


class BigQueryComparisonSql(ComparisonSql):
    """BigQuery has no equality for arrays, JSON or geography, so those are compared by their form.

    https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/data-types
    """

    decimal_digits = 76
    decimal_type = "BIGNUMERIC"
    is_distributed = True
    nanoseconds = "CAST(UNIX_MICROS(TIMESTAMP({value}, 'UTC')) AS BIGNUMERIC) * 1000"
    json_member = _MEMBER
    json_array = "TO_JSON_STRING([{values}])"
    md5 = "TO_HEX(MD5({value}))"
    # https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/conversion_functions#cast_as_integer
    from_hex = "CAST('0x' || {value} AS INT64)"

    def quick_hash(self, values: Sequence[exp.Expr]) -> exp.Expr:
        return self.builder.template("FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({values})))", values=values)

    def exact_sum(self, integer: exp.Expr) -> exp.Expr:
        # NUMERIC has half the size of BIGNUMERIC, and room for the hashes of a hundred billion rows.
        return self.fill("SUM(CAST({value} AS NUMERIC))", integer)

    def row_hash(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        texts = self.as_json_array([self.values.text(value, of) for value, of in row])
        return self.fill("CAST(FARM_FINGERPRINT({value}) AS BIGNUMERIC)", texts)

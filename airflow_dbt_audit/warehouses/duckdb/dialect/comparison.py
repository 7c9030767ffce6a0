"""DuckDB pairs, hashes and subtracts values with this SQL."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql

# These texts are cheaper than the form, and tell the same values apart where both sides have one type.
_TEXT_WITHIN_A_TYPE = {
    **dict.fromkeys((Kind.DECIMAL, Kind.TIMESTAMP), "CAST({value} AS VARCHAR)"),
    Kind.TIMESTAMPTZ: "CAST(TIMEZONE('UTC', {value}) AS VARCHAR)",
    Kind.FLOAT: "CASE WHEN {value} = 0 THEN '0' WHEN ISNAN({value}) THEN 'nan' ELSE CAST({value} AS VARCHAR) END",
}
_UNIQUE_KEYS = """
SELECT constraint_column_names FROM duckdb_constraints()
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') AND database_name = {database} AND schema_name = {schema}
  AND table_name = {name} AND database_name IN (SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb')
"""


class DuckDBComparisonSql(ComparisonSql):
    """DuckDB needs care only for its types with nanoseconds."""

    unique_keys_query = _UNIQUE_KEYS
    sums_integers_exactly = True
    nanoseconds = "CAST(EPOCH_US({value}) AS HUGEINT) * 1000"
    json_member = "CAST(JSON_EXTRACT(TRY_CAST({value} AS JSON), {path}) AS VARCHAR)"
    json_array = "CAST(TO_JSON([{values}]) AS VARCHAR)"
    md5 = "MD5({value})"
    from_hex = "CAST('0x' || {value} AS BIGINT)"

    def holds_all_times(self, *types: ColumnType) -> bool:
        # Nanoseconds end in the year 2262.
        return all(each.precision != 9 for each in types)

    def since_epoch(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        return self.fill("EPOCH_NS({value})", value) if of.precision == 9 else super().since_epoch(value, of)

    def joined(self, texts: Sequence[exp.Expr]) -> exp.Expr:
        return exp.Anonymous(this="CONCAT", expressions=list(texts))

    def row_hash(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        texts = [
            self.fill(cheap, value) if (cheap := _TEXT_WITHIN_A_TYPE.get(of.kind)) else self.values.form(value, of, of)
            for value, of in row
        ]
        return self.fill("MD5_NUMBER_LOWER({value})", self.as_json_array(texts))

"""Snowflake pairs, hashes and subtracts values with this SQL."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql
from airflow_dbt_audit.warehouses.snowflake.dialect.values import VARIANT

# The words keep the text `a` from being taken for the JSON string "a".
_TEXT_AS_VARIANT = "COALESCE(TRY_PARSE_JSON({value}), TO_VARIANT({value} || ' (not JSON)'))"


class SnowflakeComparisonSql(ComparisonSql):
    """Snowflake compares documents as VARIANTs, and takes JSON's null for NULL in some places."""

    is_distributed = True
    nanoseconds = "DATE_PART(EPOCH_NANOSECOND, {value})"
    json_array = "TO_JSON(ARRAY_CONSTRUCT({values}))"
    md5 = "MD5({value})"
    # https://docs.snowflake.com/en/sql-reference/sql-format-models
    from_hex = f"CAST(TO_NUMBER(LPAD({{value}}, 15, '0'), '{'X' * 15}') AS BIGINT)"

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        # As text, a VARIANT would lose the last digit of its floats.
        kinds = {a.kind, b.kind}
        return VARIANT if kinds & DOCUMENTS and kinds <= DOCUMENTS | NUMBERS | {Kind.TEXT} else None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        return self.fill(_TEXT_AS_VARIANT, value) if of.kind is Kind.TEXT else super().document(value, of, to)

    def member(self, document: exp.Expr, of: ColumnType, keys: Sequence[str]) -> exp.Expr:
        # GET keeps JSON's null, which equals itself: https://docs.snowflake.com/en/sql-reference/functions/get
        document = document if of.kind is Kind.JSON else self.fill("TRY_PARSE_JSON({value})", document)
        for key in keys:
            document = self.builder.template("GET({value}, {key})", value=document, key=key)
        return document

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

    def as_json_array(self, values: Sequence[exp.Expr]) -> exp.Expr:
        # A NULL in an array would be written as ``undefined``, which is not JSON.
        item = "COALESCE(TO_VARIANT({value}), PARSE_JSON('null'))"
        return super().as_json_array([self.fill(item, value) for value in values])

    def row_hash(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        # HASH is equal for values that compare equal, and tells NULLs and the boundaries between values apart.
        # Nothing says that it tells NULL from JSON's null.
        nulls = [value.is_(exp.null()) for value, of in row if of.kind is Kind.JSON]
        return self.builder.template("HASH({values})", values=[*(value for value, _ in row), *nulls])

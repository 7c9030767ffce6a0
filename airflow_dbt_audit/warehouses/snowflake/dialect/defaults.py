"""Snowflake's defaults for missing columns need more than a cast for some types."""

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql
from airflow_dbt_audit.warehouses.snowflake.dialect.values import SnowflakeValueSql


class SnowflakeDefaultsSql(DefaultsSql):
    """A structured type is cast to in full: https://docs.snowflake.com/en/sql-reference/data-types-structured."""

    def field(self, struct: exp.Expr, name: str) -> exp.Expr:
        return exp.Bracket(this=struct, expressions=[self.builder.literal(name)])

    def constant(self, value: object, column_type: ColumnType) -> exp.Expr:
        # A plain cast reads text by the account's input formats: https://docs.snowflake.com/en/sql-reference/parameters
        if column_type.kind in (*MOMENTS, Kind.TIME):
            return self.builder.cast(SnowflakeValueSql(self.builder).constant(str(value), column_type), column_type)
        return super().constant(value, column_type)

    def null(self, column_type: ColumnType) -> exp.Expr:
        spelling = column_type.sql.strip().upper()
        # Only a function makes these: https://docs.snowflake.com/en/sql-reference/functions/to_geography, and
        # https://github.com/dbt-labs/dbt-snowflake/issues/894 for the error that a cast gives.
        if spelling in ("GEOGRAPHY", "GEOMETRY"):
            return exp.Anonymous(this=f"TO_{spelling}", expressions=[exp.null()])
        # Older profiles lack the parameters, without which these are no types. A bare NULL fits whichever it was.
        # https://docs.snowflake.com/en/sql-reference/data-types-vector
        return exp.null() if spelling in ("VECTOR", "MAP") else super().null(column_type)

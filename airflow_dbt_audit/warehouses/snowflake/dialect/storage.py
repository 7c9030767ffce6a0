"""Create and write our own tables in Snowflake."""

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.warehouse.dialect.storage import StorageSql
from airflow_dbt_audit.warehouses.snowflake.dialect.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.warehouses.snowflake.dialect.values import SnowflakeValueSql


class SnowflakeStorageSql(StorageSql):
    """Snowflake needs short statements, and an explicit format for times."""

    # Snowflake cannot retry a statement of more than 1 MB: https://docs.snowflake.com/en/user-guide/query-size-limits
    max_statement_bytes = 900_000
    unpack_rows = "SELECT {cells} FROM TABLE(FLATTEN(INPUT => PARSE_JSON({rows}))) AS packed"
    unpack_cell = "CAST(packed.value[{position}] AS VARCHAR)"

    def _from_text(self, text: exp.Expr, kind: Kind) -> exp.Expr:
        # A plain cast reads text by the account's input formats: https://docs.snowflake.com/en/sql-reference/parameters
        if kind in MOMENTS and not isinstance(text, exp.Null):
            return SnowflakeValueSql(self.builder).from_text(text, TYPES(TYPE_NAMES[kind]))
        return super()._from_text(text, kind)

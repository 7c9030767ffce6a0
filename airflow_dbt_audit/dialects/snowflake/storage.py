"""How Snowflake creates and writes our own tables."""

from airflow_dbt_audit.dialects.storage import StorageSql


class SnowflakeStorageSql(StorageSql):
    """How Snowflake creates and writes our own tables."""

    # Snowflake cannot retry a statement of more than 1 MB: https://docs.snowflake.com/en/user-guide/query-size-limits
    max_statement_bytes = 900_000
    has_locks = False
    unpack_rows = "SELECT {cells} FROM TABLE(FLATTEN(INPUT => PARSE_JSON({rows}))) AS packed"
    unpack_cell = "CAST(packed.value[{place}] AS VARCHAR)"

"""Create and write our own tables in DuckDB."""

from airflow_dbt_audit.warehouse.dialect.storage import StorageSql


class DuckDBStorageSql(StorageSql):
    """DuckDB unpacks the rows as lists of text."""

    unpack_rows = """SELECT {cells} FROM (SELECT UNNEST(FROM_JSON({rows}, '[["VARCHAR"]]')) AS cells) AS packed"""
    unpack_cell = "LIST_ELEMENT(packed.cells, {position} + 1)"

"""How DuckDB creates and writes our own tables."""

from airflow_dbt_audit.warehouse.dialect.storage import StorageSql


class DuckDBStorageSql(StorageSql):
    """How DuckDB creates and writes our own tables."""

    unpack_rows = """SELECT {cells} FROM (SELECT UNNEST(FROM_JSON({rows}, '[["VARCHAR"]]')) AS cells) AS packed"""
    unpack_cell = "LIST_ELEMENT(packed.cells, {place} + 1)"

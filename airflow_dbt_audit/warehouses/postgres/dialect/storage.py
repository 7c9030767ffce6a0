"""How Postgres creates and writes our own tables."""

from airflow_dbt_audit.warehouse.dialect.storage import StorageSql


class PostgresStorageSql(StorageSql):
    """How Postgres creates and writes our own tables."""

    unpack_rows = "SELECT {cells} FROM JSONB_ARRAY_ELEMENTS(CAST({rows} AS JSONB)) AS packed (cells)"
    unpack_cell = "packed.cells ->> {place}"

    def create_schema(self, database: str, schema: str) -> str:
        return self.builder.sql("CREATE SCHEMA IF NOT EXISTS {schema}", schema=self.builder.identifier(schema))

"""Create and write our own tables in Postgres."""

from airflow_dbt_audit.warehouse.dialect.storage import StorageSql


class PostgresStorageSql(StorageSql):
    """Postgres takes no database in the name of a new schema."""

    unpack_rows = "SELECT {cells} FROM JSONB_ARRAY_ELEMENTS(CAST({rows} AS JSONB)) AS packed (cells)"
    unpack_cell = "packed.cells ->> {position}"

    def create_schema(self, database: str, schema: str) -> str:
        return self.builder.sql("CREATE SCHEMA IF NOT EXISTS {schema}", schema=self.builder.identifier(schema))

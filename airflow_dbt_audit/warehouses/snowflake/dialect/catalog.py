"""Read Snowflake's catalog from each database's INFORMATION_SCHEMA."""

from collections.abc import Sequence
from typing import Any

from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader, CatalogRow, CatalogSql
from airflow_dbt_audit.warehouses.snowflake.dialect.catalog_details import FullTypes
from airflow_dbt_audit.warehouses.snowflake.dialect.types import spelling

NAMESPACE = "SELECT CURRENT_DATABASE() AS database_name, CURRENT_SCHEMA() AS schema_name"
SCHEMAS = "SELECT schema_name FROM {database}.INFORMATION_SCHEMA.SCHEMATA WHERE schema_name <> 'INFORMATION_SCHEMA'"
QUOTES_IGNORE_CASE = "SHOW PARAMETERS LIKE 'QUOTED_IDENTIFIERS_IGNORE_CASE'"

_COLUMNS = """
SELECT c.table_schema, c.table_name, COALESCE(t.table_type, 'VIEW') AS table_type, c.column_name, c.data_type,
  c.is_nullable, c.character_maximum_length, c.numeric_precision, c.numeric_scale, c.collation_name
FROM {database}.INFORMATION_SCHEMA.COLUMNS AS c
LEFT JOIN {database}.INFORMATION_SCHEMA.TABLES AS t ON t.table_schema = {schema} AND t.table_name = c.table_name
WHERE c.table_schema = {schema} AND {named}
ORDER BY c.table_name, c.ordinal_position
"""
_TABLE_NAMES = "SELECT table_name FROM {database}.INFORMATION_SCHEMA.TABLES WHERE table_schema = {schema} AND {named}"
_KINDS = {"VIEW": "view", "MATERIALIZED VIEW": "materialized view", "EXTERNAL TABLE": "external table"}


class SnowflakeCatalogSql(CatalogSql):
    """Each schema takes a query, since a wider filter is refused: https://docs.snowflake.com/en/sql-reference/info-schema"""

    hides_tables = True
    # A view keeps its columns' names, and fails once they no longer fit its tables.
    # https://docs.snowflake.com/en/sql-reference/sql/create-view
    stale_types = frozenset({"view", "materialized view"})
    undescribed_kinds = frozenset({Kind.GEOGRAPHY, Kind.UUID, Kind.OTHER})

    def columns(self, database: str, schemas: Sequence[str], tables: Sequence[str] | None) -> list[str]:
        slots = {"database": self.builder.identifier(database), "named": self.named("c.table_name", tables)}
        return [self.builder.sql(_COLUMNS, schema=schema, **slots) for schema in schemas]

    def table_names(self, database: str, schema: str, tables: Sequence[str] | None) -> str:
        """Select the stored names of a schema's tables, for when even one schema is too much."""
        named = self.named("table_name", tables)
        return self.builder.sql(_TABLE_NAMES, database=self.builder.identifier(database), schema=schema, named=named)

    def columns_of(self, database: str, schema: str, stored_name: str) -> str:
        """Do as :meth:`columns` does, for exactly one table."""
        named = self.builder.template("c.table_name = {name}", name=stored_name)
        return self.builder.sql(_COLUMNS, database=self.builder.identifier(database), schema=schema, named=named)

    def primary_keys(self, database: str, schema: str, reader: CatalogReader) -> Sequence[Sequence[str]]:
        # INFORMATION_SCHEMA does not list a key's columns: https://docs.snowflake.com/sql-reference/sql/show-primary-keys
        name = ".".join(self.builder.identifier(part).sql(self.builder.name) for part in (database, schema))
        rows = reader.fetch(f"SHOW PRIMARY KEYS IN SCHEMA {name}")
        return [(table, column) for _, _, _, table, column, *_ in sorted(rows, key=lambda row: row[5])]

    def detailed(self, tables: Sequence[Table], reader: CatalogReader) -> list[Table]:
        return FullTypes(self.builder, tables, reader).tables()

    def row(self, values: Sequence[Any]) -> CatalogRow:
        schema, table, kind, column, data_type, nullable, length, precision, scale, collation = values
        full_type = spelling(data_type, length=length, precision=precision, scale=scale)
        return CatalogRow(
            schema, table, _KINDS.get(kind, "table"), column, full_type, nullable == "YES", True, collation
        )

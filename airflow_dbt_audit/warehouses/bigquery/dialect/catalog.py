"""Read BigQuery's catalog from the INFORMATION_SCHEMA of a dataset or a region."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader, CatalogRow, CatalogSql

# Pseudo-columns such as _PARTITIONTIME have no position. The collation is taken from the row as a whole, which also
# works where the view lacks that column, as on emulators.
_COLUMNS = """
SELECT c.table_schema, c.table_name, t.table_type, c.column_name, c.data_type, c.is_nullable,
  CASE WHEN c.data_type LIKE '%STRING%' THEN JSON_VALUE(TO_JSON_STRING(c), '$.collation_name') END AS collation_name
FROM {columns} AS c
JOIN {tables} AS t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.ordinal_position IS NOT NULL AND c.table_schema IN ({datasets}) AND {named}
ORDER BY c.table_schema, c.table_name, c.ordinal_position
"""
# Only a foreign key has a position in another: https://docs.cloud.google.com/bigquery/docs/information-schema-key-column-usage
_PRIMARY_KEYS = """
SELECT table_name, column_name FROM {keys} WHERE position_in_unique_constraint IS NULL
ORDER BY table_name, ordinal_position
"""
KINDS = {"VIEW": "view", "MATERIALIZED VIEW": "materialized view", "EXTERNAL": "external table"}


def information_schema(builder: SqlBuilder, project: str, dataset_or_region: str, view: str) -> exp.Table:
    """Name one of the INFORMATION_SCHEMA views of a dataset or region."""
    return exp.Table(
        this=exp.Var(this=f"INFORMATION_SCHEMA.{view}"),
        db=builder.identifier(dataset_or_region),
        catalog=builder.identifier(project),
    )


class BigQueryCatalogSql(CatalogSql):
    """A query reads a region, or else one dataset, which needs no right beyond that dataset."""

    hides_tables = True
    # A view's stored schema is not updated when its tables change: https://docs.cloud.google.com/bigquery/docs/views-intro
    stale_columns = frozenset({"view"})
    stale_types = frozenset({"view", "materialized view", "external table"})

    def columns(self, database: str, schemas: Sequence[str], tables: Sequence[str] | None) -> list[str]:
        return [self._columns(database, dataset, [dataset], tables) for dataset in schemas]

    def columns_in_region(
        self, project: str, region: str, datasets: Sequence[str], tables: Sequence[str] | None
    ) -> str:
        """Do as :meth:`columns` does, in one query. It takes the right to list tables in the whole project.

        https://docs.cloud.google.com/bigquery/docs/information-schema-intro#region_qualifier
        """
        return self._columns(project, f"region-{region}", datasets, tables)

    def _columns(self, project: str, scope: str, datasets: Sequence[str], tables: Sequence[str] | None) -> str:
        return self.builder.sql(
            _COLUMNS,
            columns=information_schema(self.builder, project, scope, "COLUMNS"),
            tables=information_schema(self.builder, project, scope, "TABLES"),
            datasets=datasets,
            named=self.named("c.table_name", tables),
        )

    def primary_keys(self, database: str, schema: str, reader: CatalogReader) -> Sequence[Sequence[str]]:
        keys = information_schema(self.builder, database, schema, "KEY_COLUMN_USAGE")
        return reader.fetch(self.builder.sql(_PRIMARY_KEYS, keys=keys))

    def row(self, values: Sequence[Any]) -> CatalogRow:
        dataset, table, kind, column, data_type, nullable, collation = values
        # The view has the text NULL in several columns where nothing is set.
        collation = None if collation == "NULL" else collation
        return CatalogRow(
            dataset, table, KINDS.get(kind, "table"), column, data_type, nullable == "YES", True, collation
        )

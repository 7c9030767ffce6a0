"""DuckDB's catalog covers every attached database, and has no ages."""

from sqlglot import exp

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope, DependenciesSql
from airflow_dbt_audit.warehouse.dialect.usage import union_all

_VIEWS = "SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal AND NOT temporary"
_MACROS = """
SELECT database_name, schema_name, function_name, macro_definition FROM duckdb_functions()
WHERE NOT internal AND macro_definition IS NOT NULL
"""
# A foreign key cannot leave its schema. A check on one column is dropped with it.
# The catalog keeps a generated column's expression as its default, inside a cast.
_LINKS = """
WITH constraints AS (
  SELECT *, LOWER(constraint_type) || ' ' || constraint_name || ' on ' || schema_name || '.' || table_name AS label
  FROM duckdb_constraints()
)
SELECT 'listed', label, database_name, schema_name, table_name,
  database_name, schema_name, table_name, UNNEST(constraint_column_names), NULL
FROM constraints
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY') OR LEN(LIST_DISTINCT(constraint_column_names)) > 1
UNION ALL
SELECT 'listed', label, database_name, schema_name, table_name,
  database_name, schema_name, referenced_table, UNNEST(referenced_column_names), NULL
FROM constraints WHERE constraint_type = 'FOREIGN KEY'
UNION ALL
SELECT 'code', 'column ' || c.column_name || ' of ' || c.schema_name || '.' || c.table_name,
  c.database_name, c.schema_name, c.table_name, NULL, NULL, NULL, NULL, c.column_default
FROM duckdb_columns() AS c JOIN duckdb_tables() AS t USING (database_oid, table_oid)
WHERE c.column_default LIKE 'CAST(%' AND t.sql LIKE '% GENERATED ALWAYS AS%'
"""
# A table takes the blocks that its data lies in, though small tables may share one. A column of one value needs none,
# and rows that are not yet checkpointed have none: https://duckdb.org/docs/stable/configuration/pragmas
_SIZES = """
SELECT schema_name, table_name, GREATEST(COUNT(DISTINCT block), 1) * (
  SELECT MAX(block_size) FROM pragma_database_size() WHERE database_name = {database}
)
FROM (
  SELECT schema_name, table_name, UNNEST(LIST_APPEND(additional_block_ids, NULLIF(block_id, -1))) AS block
  FROM {segments} AS s (schema_name, table_name, block_id, additional_block_ids, persistent) WHERE persistent
) GROUP BY schema_name, table_name
"""
_SEGMENTS = "SELECT {schema}, {name}, block_id, additional_block_ids, persistent FROM pragma_storage_info({table})"
_TABLES_A_QUERY = 50


class DuckDBDependenciesSql(DependenciesSql):
    """These queries find views, macros, constraints and generated columns."""

    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_VIEWS)]

    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_MACROS)]

    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_LINKS)]

    def sizes(self, scope: CatalogScope) -> list[CatalogQuery]:
        tables = [each for each, kind in scope.kinds.items() if kind == "table" and each.database == scope.database]
        segments = (union_all(map(self._segments, some)) for some in batches(tables, _TABLES_A_QUERY))
        return [CatalogQuery(self.builder.sql(_SIZES, database=scope.database, segments=each)) for each in segments]

    def _segments(self, table: Relation) -> exp.Query:
        return self.builder.template(_SEGMENTS, **table._asdict(), table=self.builder.render(self.builder.table(table)))

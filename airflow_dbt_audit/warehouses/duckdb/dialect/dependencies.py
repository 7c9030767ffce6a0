"""DuckDB's catalog covers every attached database, and has neither ages nor sizes in bytes."""

from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope, DependenciesSql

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


class DuckDBDependenciesSql(DependenciesSql):
    """These queries find views, macros, constraints and generated columns."""

    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_VIEWS)]

    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_MACROS)]

    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_LINKS)]

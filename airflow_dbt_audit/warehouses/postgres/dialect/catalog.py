"""Read Postgres's pg_catalog, since information_schema omits materialized views and ungranted tables."""

from collections.abc import Sequence
from functools import lru_cache

from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader, CatalogSql
from airflow_dbt_audit.warehouses.postgres.dialect import catalog_details

NAMESPACE = "SELECT CAST(current_database() AS TEXT), CAST(current_schemas(false) AS TEXT[])"
SCHEMAS = "SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'"

# A domain is reported as the type under it and under any further domains, which decides how its values compare.
# Joined to the domains, or without the filters on typtype, the query looks so dear that compiling it takes seconds.
_COLUMNS = """
WITH RECURSIVE domains AS (
  SELECT t.oid, t.typbasetype, t.typtypmod
  FROM pg_catalog.pg_type AS t JOIN pg_catalog.pg_type AS base ON base.oid = t.typbasetype AND base.typtype <> 'd'
  WHERE t.typtype = 'd'
  UNION ALL
  SELECT t.oid, d.typbasetype, d.typtypmod FROM pg_catalog.pg_type AS t JOIN domains AS d ON d.oid = t.typbasetype
  WHERE t.typtype = 'd'
)
SELECT n.nspname, c.relname,
  CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'external table'
    ELSE 'table' END,
  a.attname,
  COALESCE(
    JSONB_EXTRACT_PATH_TEXT(
      (SELECT jsonb_object_agg(oid, format_type(typbasetype, typtypmod)) FROM domains), CAST(a.atttypid AS TEXT)
    ),
    format_type(a.atttypid, a.atttypmod)
  ),
  NOT a.attnotnull,
  has_schema_privilege(n.oid, 'USAGE')
FROM pg_catalog.pg_class AS c
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname IN ({schemas}) AND {named}
ORDER BY c.oid, a.attnum
"""
_PRIMARY_KEYS = """
SELECT c.relname, a.attname
FROM pg_catalog.pg_constraint AS k JOIN pg_catalog.pg_class AS c ON c.oid = k.conrelid
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum = ANY(k.conkey)
WHERE k.contype = 'p' AND n.nspname = {schema} ORDER BY c.relname, array_position(k.conkey, a.attnum)
"""


class PostgresCatalogSql(CatalogSql):
    """One query reads any number of schemas."""

    def columns(self, database: str, schemas: Sequence[str], tables: Sequence[str] | None) -> list[str]:
        return [_columns(self, tuple(schemas), None if tables is None else tuple(tables))]

    def primary_keys(self, database: str, schema: str, reader: CatalogReader) -> Sequence[Sequence[str]]:
        return reader.fetch(self.builder.sql(_PRIMARY_KEYS, schema=schema))

    def detailed(self, tables: Sequence[Table], reader: CatalogReader) -> list[Table]:
        return catalog_details.detailed(self.builder, tables, reader) if tables else []

    def probes(self, tables: Sequence[Table], reader: CatalogReader) -> dict[Relation, list[str]]:
        return catalog_details.probes(self.builder, tables, reader)


# A run looks up its own tables several times, and writing this query takes longer than running it.
@lru_cache(maxsize=32)
def _columns(catalog: CatalogSql, schemas: tuple[str, ...], tables: tuple[str, ...] | None) -> str:
    return catalog.builder.sql(_COLUMNS, schemas=schemas, named=catalog.named("c.relname", tables))

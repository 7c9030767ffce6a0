"""Read DuckDB's catalog."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import TokenType, tokenize

from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader, CatalogSql

NAMESPACE = "SELECT current_database(), list_append(current_schemas(false), current_schema())"
DATABASES = "SELECT database_name FROM duckdb_databases() WHERE NOT internal"
SCHEMAS = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = {database}"

_COLUMNS = """
SELECT c.schema_name, c.table_name, CASE WHEN v.view_name IS NULL THEN 'table' ELSE 'view' END,
  c.column_name, c.data_type, c.is_nullable
FROM duckdb_columns() AS c
LEFT JOIN duckdb_views() AS v
  ON v.database_name = c.database_name AND v.schema_name = c.schema_name AND v.view_name = c.table_name
WHERE c.database_name = {database} AND c.schema_name IN ({schemas}) AND NOT c.internal AND {named}
ORDER BY c.schema_name, c.table_name, c.column_index
"""
_PRIMARY_KEYS = """
SELECT table_name, UNNEST(constraint_column_names) FROM duckdb_constraints()
WHERE database_name = {database} AND schema_name = {schema} AND constraint_type = 'PRIMARY KEY'
"""
# A column's collation shows only in the text of its table's definition.
_COLLATED = "SELECT database_name, schema_name, table_name, sql FROM duckdb_tables() WHERE contains(sql, ' COLLATE ')"


class DuckDBCatalogSql(CatalogSql):
    """One query reads any number of schemas."""

    stale_columns = stale_types = frozenset({"view"})

    def columns(self, database: str, schemas: Sequence[str], tables: Sequence[str] | None) -> list[str]:
        named = self.named("c.table_name", tables)
        return [self.builder.sql(_COLUMNS, database=database, schemas=schemas, named=named)]

    def primary_keys(self, database: str, schema: str, reader: CatalogReader) -> Sequence[Sequence[str]]:
        return reader.fetch(self.builder.sql(_PRIMARY_KEYS, database=database, schema=schema))

    def detailed(self, tables: Sequence[Table], reader: CatalogReader) -> list[Table]:
        definitions = {Relation(*names): sql for *names, sql in reader.fetch(_COLLATED)}
        return [_collated(table, sql) if (sql := definitions.get(table.relation)) else table for table in tables]


def _collated(table: Table, definition: str) -> Table:
    """Find the collations by tokens, since sqlglot does not parse all that a DuckDB table may have."""
    collations: dict[int, str] = {}
    tokens, depth, position = tokenize(definition, read="duckdb"), 0, 0
    for at, token in enumerate(tokens):
        depth += token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
        depth -= token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
        position += depth == 1 and token.token_type is TokenType.COMMA
        if depth == 1 and token.token_type is TokenType.COLLATE:
            end = at + 2
            while tokens[end].token_type is TokenType.DOT:
                end += 2
            collations[position] = "".join(part.text for part in tokens[at + 1 : end]).lower()
    columns = (
        column._replace(type=replace(column.type, collation=collations.get(position)))
        for position, column in enumerate(table.columns)
    )
    return replace(table, columns=tuple(columns))

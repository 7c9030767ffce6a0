"""The dialect builds all SQL. It leaves out the parts for usage checks, safe selects and the doctor command."""

from sqlglot import exp

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogSql
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql
from airflow_dbt_audit.warehouse.dialect.storage import StorageSql
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser
from airflow_dbt_audit.warehouse.dialect.values import ValueSql

_COLUMNS = """
SELECT 'main', t.name, t.type, c.name, c.type, NOT c."notnull"
FROM sqlite_master AS t JOIN pragma_table_info(t.name) AS c
WHERE t.type IN ('table', 'view') AND {named} ORDER BY t.name, c.cid
"""
# SQLite keeps a value as text if the name of its type has the word TEXT in it.
_TYPE_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "INTEGER",
    Kind.TEXT: "TEXT",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ_TEXT",
}


class SQLiteCatalogSql(CatalogSql):
    def columns(self, database, schemas, tables):
        return [self.builder.sql(_COLUMNS, named=self.named("t.name", tables))]


class SQLiteStorageSql(StorageSql):
    unpack_rows = "SELECT {cells} FROM JSON_EACH({rows}) AS packed"
    unpack_cell = "packed.value ->> '$[{position}]'"


class SQLiteValueSql(ValueSql):
    bytewise = "{value} COLLATE BINARY"


class SQLiteComparisonSql(ComparisonSql):
    json_array = "JSON_ARRAY({values})"

    def row_hash(self, row):
        # The hash is cut short, since SQLite adds up integers in 64 bits.
        return self.fill("{value} >> 24", self.quick_hash([value for value, _ in row]))


class SQLiteDialect(Dialect):
    name = "sqlite"
    title = "SQLite"
    names = NameRules(tables_case_sensitive=False, columns_case_sensitive=False)
    type_names = _TYPE_NAMES
    parse_type = TypeParser(
        {
            ColumnType(kind, name.lower(), bits=64 if kind is Kind.INTEGER else None): ""
            for kind, name in _TYPE_NAMES.items()
        }
    )

    def __init__(self):
        self.catalog = SQLiteCatalogSql(self)
        self.storage = SQLiteStorageSql(self)
        self.values = SQLiteValueSql(self)
        self.comparison = SQLiteComparisonSql(self.values)

    def table(self, relation):
        return exp.Table(this=self.identifier(relation.name), db=self.identifier(relation.schema))

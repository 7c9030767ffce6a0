"""Build the queries that read a warehouse's catalog."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Protocol

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column, Relation, Table
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.builder import DialectPart
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser


class CatalogRow(NamedTuple):
    """A catalog row is one column of one table. A table without columns has one row, whose ``column`` is None."""

    schema: str
    table: str
    kind: str
    column: str | None
    type: str
    nullable: bool
    schema_readable: bool = True
    collation: str | None = None


def tables_of(database: str, rows: Iterable[CatalogRow], parse_type: TypeParser) -> list[Table]:
    """Put together rows that are ordered by table."""
    return [
        Table(
            Relation(database, schema, table),
            kind,
            tuple(
                Column(row.column, parse_type(row.type, row.collation), row.nullable)
                for row in own
                if row.column is not None
            ),
            readable,
        )
        for (schema, table, kind, readable), own in groupby(
            rows, attrgetter("schema", "table", "kind", "schema_readable")
        )
    ]


class CatalogReader(Protocol):
    """A dialect asks its follow-up questions through this part of a client."""

    def fetch(self, sql: str) -> list[tuple[Any, ...]]: ...

    def describe(self, query: str) -> list[Column]: ...


class CatalogSql(DialectPart, ABC):
    """This part reads the catalog in bulk: per schema or per batch of schemas, never per table."""

    #: This tells whether the catalog leaves out tables that the role has no grant on, so that they look dropped.
    hides_tables: ClassVar[bool] = False
    #: For these kinds of table, the listed columns are those of the day when it was created.
    stale_columns: ClassVar[frozenset[str]] = frozenset()
    #: For these kinds of table, which include those, the listed types can be out of date.
    stale_types: ClassVar[frozenset[str]] = frozenset()
    #: The description of a query gives these kinds of type as some other type.
    undescribed_kinds: ClassVar[frozenset[Kind]] = frozenset()

    @abstractmethod
    def columns(self, database: str, schemas: Sequence[str], tables: Sequence[str] | None) -> list[str]:
        """Build queries for all columns in the schemas, ordered by table and position.

        ``tables`` narrows them to those names in any letter case.
        """

    def row(self, values: Sequence[Any]) -> CatalogRow:
        """Read one row of those queries."""
        return CatalogRow(*values)

    def detailed(self, tables: Sequence[Table], reader: CatalogReader) -> list[Table]:
        """Add what the list of columns leaves out: the insides of types, collations, grants, partitions."""
        return list(tables)

    def probes(self, tables: Sequence[Table], reader: CatalogReader) -> dict[Relation, list[str]]:
        """Build cheap queries that fail if a table cannot be read, for those that are not described."""
        return {}

    def primary_keys(self, database: str, schema: str, reader: CatalogReader) -> Sequence[Sequence[str]]:
        """Return a table's name and a column's for each part of the schema's primary keys, in each key's order."""
        return []

    def named(self, column: str, tables: Sequence[str] | None) -> exp.Expr:
        """Build the condition that a catalog column holds one of the table names."""
        if tables is None:
            return exp.true()
        # The warehouse lowers both sides, since its idea of letter case beyond ASCII may not be Python's.
        lowered = [exp.Lower(this=self.builder.literal(name)) for name in tables]
        return exp.In(this=exp.Lower(this=exp.to_column(column)), expressions=lowered)

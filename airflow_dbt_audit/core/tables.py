"""What a catalog says about tables and columns."""

from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.core.types import ColumnType


class Relation(NamedTuple):
    """A table's or view's full name, each part exactly as the catalog stores it."""

    database: str
    schema: str
    name: str


class Column(NamedTuple):
    """A column of a table or of a query's result."""

    name: str
    type: ColumnType
    nullable: bool = True


@dataclass(frozen=True)
class Table:
    """A table or view with its columns, in order."""

    relation: Relation
    #: ``table``, ``view``, ``materialized view`` or ``external table``.
    kind: str
    columns: tuple[Column, ...]
    #: False where the catalog shows a table although the role may not use its schema.
    schema_readable: bool = True


class Namespace(NamedTuple):
    """Where a session looks for names that are not fully qualified."""

    database: str | None
    schemas: tuple[str, ...] = ()

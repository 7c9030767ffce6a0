"""These records hold what a catalog says about tables and columns."""

from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.core.types import ColumnType


class Relation(NamedTuple):
    """A table's or view's full name, each part exactly as the catalog stores it."""

    database: str
    schema: str
    name: str


class Unreadable(NamedTuple):
    """This says why something that the catalog lists cannot be selected."""

    reason: str
    #: If this is set, only this connection lacks something, such as a grant.
    denied: bool = False


class Column(NamedTuple):
    """A column belongs to a table or to a query's result."""

    name: str
    type: ColumnType
    nullable: bool = True


@dataclass(frozen=True)
class Table:
    """A table or view has its columns in the catalog's order."""

    relation: Relation
    #: The kind is ``table``, ``view``, ``materialized view`` or ``external table``.
    kind: str
    columns: tuple[Column, ...]
    #: This is false where the catalog shows a table although the role may not use its schema.
    schema_readable: bool = True
    #: This is set where a query on the table failed. The columns are then those that the catalog remembers.
    unreadable: Unreadable | None = None
    #: The role lacks SELECT on these columns. Only ``CatalogSql.detailed`` sets this and the next two.
    denied_columns: frozenset[str] = frozenset()
    #: A partitioned table's rows lie in other tables.
    partitioned: bool = False
    #: A partition names the table at the top of its tree.
    partition_of: Relation | None = None
    #: A date-sharded table such as ``events_*`` lists the names of its shards, the oldest first.
    shards: tuple[str, ...] = ()


class Namespace(NamedTuple):
    """A session looks here for names that are not fully qualified."""

    database: str | None
    schemas: tuple[str, ...] = ()

"""A warehouse's catalog tells what depends on the models, and how old and large they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.usage import ColumnsOf

Fetch = Callable[[str], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class CatalogScope:
    """A scope is one database, or its part in one region, that holds some of the models."""

    database: str
    region: str | None
    #: The models' names are listed by schema.
    tables: Mapping[str, Sequence[str]]
    #: This function lists all of its schemas.
    schemas: Callable[[], Sequence[str]]
    columns_of: ColumnsOf
    #: Each model is a ``table``, a ``view`` or the like.
    kinds: Mapping[Relation, str]


@dataclass(frozen=True)
class CatalogQuery:
    """A catalog query comes with what to do if the warehouse refuses it."""

    sql: str
    #: This function gives narrower queries for the same rows. It may fetch the names to narrow by.
    narrower: Callable[[Fetch], Iterable["CatalogQuery"]] | None = None
    #: It reads only this schema. If that has been dropped meanwhile, no row is missed.
    schema: str | None = None
    #: A query that only adds to others says here what is not seen without it. A refusal then raises no doubt.
    unseen: str | None = None
    #: This setting is made first, and lasts until the query's transaction ends.
    tuning: str | None = None


class LinkKind(StrEnum):
    """The kind says how to read the ``column`` and ``text`` of a :class:`CatalogLink`."""

    #: The object needs the table, and the column if one is given.
    LISTED = "listed"
    #: It needs the table, and the catalog does not say which columns.
    TABLE = "table"
    #: It belongs to its owner, and runs ``text``: code in any language, in which bare names may be the owner's columns.
    CODE = "code"
    #: The server fills the owner with the query ``text``.
    QUERY = "query"


class CatalogLink(NamedTuple):
    """The server itself makes an object depend on a table."""

    kind: str
    #: The name is that object's, as people would say it: ``publication reports``.
    name: str
    #: The owner is the table, if any, with which that object would be dropped.
    owner_database: str | None
    owner_schema: str | None
    owner_name: str | None
    database: str | None
    schema: str | None
    table: str | None
    column: str | None
    text: str | None

    @property
    def owner(self) -> Relation | None:
        return _relation(self.owner_database, self.owner_schema, self.owner_name)

    @property
    def needed(self) -> Relation | None:
        return _relation(self.database, self.schema, self.table)


def _relation(database: str | None, schema: str | None, name: str | None) -> Relation | None:
    return Relation(database, schema, name) if database and schema and name else None


class DependenciesSql(ABC):
    """These are one warehouse's catalog queries for a usage check."""

    #: The catalog leaves out of a view's definition the schemas on the connection's search path.
    views_follow_search_path: ClassVar[bool] = False
    #: This lets a role read the catalog. The words follow "Grant the role".
    grant: ClassVar[str] = "the right to read the catalog"

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query database, schema, name and definition (NULL if hidden) of views. Of two, the later holds."""

    @abstractmethod
    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query database, schema, name and body (NULL if hidden) of the functions whose reads go unlogged."""

    @abstractmethod
    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query rows that fit :class:`CatalogLink`, for all but views."""

    def relatives(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query the parents and partitions of the models, as if each were a view of them."""
        return []

    def blind_spots(self, scope: CatalogScope) -> list[str]:
        """Say in sentences what the catalog does not show to this role."""
        return []

    def ages(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query schema, name and a time, in microseconds, at which a table of that name existed."""
        return []

    def sizes(self, scope: CatalogScope) -> list[CatalogQuery]:
        """Query schema, name and bytes of at least the models."""
        return []

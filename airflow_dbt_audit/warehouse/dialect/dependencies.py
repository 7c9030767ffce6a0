"""What a warehouse's catalog tells about the models: what depends on them, and their ages and sizes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, NamedTuple

from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.usage import Look

Fetch = Callable[[str], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class Place:
    """One database, or its part in one region, that holds some of the models."""

    database: str
    region: str | None
    #: The models' names, by schema.
    tables: Mapping[str, Sequence[str]]
    #: Lists all of its schemas.
    schemas: Callable[[], Sequence[str]]
    look: Look


@dataclass(frozen=True)
class CatalogQuery:
    """A query, and what to do if the warehouse refuses it."""

    sql: str
    #: Gives narrower queries for the same rows. It may fetch the names to narrow by.
    narrower: Callable[[Fetch], Iterable["CatalogQuery"]] | None = None
    #: The one schema that it reads. If that has been dropped meanwhile, no row is missed.
    schema: str | None = None
    #: For a query that only adds to others, a sentence on what is not seen without it. A refusal then raises no doubt.
    unseen: str | None = None
    #: A setting to make first, which lasts until the query's transaction ends.
    tuning: str | None = None


class LinkKind(Enum):
    """How to read the ``column`` and ``text`` of a :class:`Link`."""

    #: The object needs the table, and the column if one is given.
    LISTED = "listed"
    #: It needs the table, and the catalog does not say which columns.
    TABLE = "table"
    #: It belongs to its owner, and runs ``text``: code in any language, in which bare names may be the owner's columns.
    CODE = "code"
    #: The server fills the owner with the query ``text``.
    QUERY = "query"


class Link(NamedTuple):
    """A row of a query for what the server itself makes depend on a table."""

    kind: str
    #: The object that depends, as people would call it: ``publication reports``.
    name: str
    #: The table with which that object would be dropped, if there is one.
    owner_database: str | None
    owner_schema: str | None
    owner_name: str | None
    database: str | None
    schema: str | None
    table: str | None
    column: str | None
    text: str | None


class DependenciesSql(ABC):
    """One warehouse's catalog queries for a usage check."""

    #: Whether the catalog leaves out of a view's definition the schemas on the connection's search path.
    views_follow_search_path: ClassVar[bool] = False
    #: What lets a role read the catalog, in words that follow "Grant it".
    grant: ClassVar[str] = "the right to read the catalog"

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def views(self, place: Place) -> list[CatalogQuery]:
        """Database, schema, name and definition (NULL if hidden) of views. Of two definitions, the later one holds."""

    @abstractmethod
    def functions(self, place: Place) -> list[CatalogQuery]:
        """Database, schema, name and body (NULL if hidden) of the functions whose reads go unlogged."""

    @abstractmethod
    def links(self, place: Place) -> list[CatalogQuery]:
        """Rows that fit :class:`Link`, for all but views."""

    def relatives(self, place: Place) -> list[CatalogQuery]:
        """Like :meth:`views`, for the parents and partitions of the models, as if each were a view of them."""
        return []

    def blind_spots(self, place: Place) -> list[str]:
        """Sentences on what the catalog does not show to this role."""
        return []

    def ages(self, place: Place) -> list[CatalogQuery]:
        """Schema, name and a time, in microseconds, at which a table of that name existed."""
        return []

    def sizes(self, place: Place) -> list[CatalogQuery]:
        """Schema, name and bytes of at least the models."""
        return []

"""Describe the columns that a table or query offers, each with the stored columns that it comes from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError

#: A chain of ``SELECT *, *`` doubles the width at each step.
_MAX_WIDTH = 100_000

TableColumn = tuple[Relation, str]


class Origin(NamedTuple):
    """An origin is a column of a known table or view."""

    relation: Relation
    column: str
    sure: bool = True

    @property
    def name(self) -> TableColumn:
        return self.relation, self.column


Origins = frozenset[Origin]
NOTHING: Origins = frozenset()


def doubted(origins: Iterable[Origin]) -> Origins:
    """Return the same columns, as ones that might be meant."""
    return frozenset(Origin(relation, column, False) for relation, column, _ in origins)


class OutputColumn(NamedTuple):
    """A field is one column of a table or of a query's output."""

    #: The key is its name, if it has one, in the form in which names are compared.
    key: str | None
    origins: Origins = NOTHING


def origins_of(fields: Iterable[OutputColumn]) -> Origins:
    return NOTHING.union(*(each.origins for each in fields))


@dataclass(frozen=True, eq=False)
class Rows:
    """A table or query offers these fields."""

    fields: tuple[OutputColumn, ...] = ()
    #: Partial rows may have further columns, so that positions cannot be trusted.
    partial: bool = False
    #: Those further columns could have any name, and so hide an outer query's.
    unknown: bool = False

    def __post_init__(self) -> None:
        if len(self.fields) > _MAX_WIDTH:
            raise NotUnderstoodError

    @cached_property
    def by_key(self) -> dict[str | None, Origins]:
        found: dict[str | None, Origins] = {}
        for key, origins in self.fields:
            found[key] = found[key] | origins if key in found else origins
        return found

    @cached_property
    def origins(self) -> Origins:
        return origins_of(self.fields)

    def at(self, position: int) -> Origins:
        """Return what the column at a position, counted from one, comes from."""
        if self.partial or not 0 < position <= len(self.fields):
            return doubted(self.origins)
        return self.fields[position - 1].origins

    def having(self, fields: Iterable[OutputColumn]) -> Rows:
        """Return other fields with the same doubts."""
        return Rows(tuple(fields), self.partial, self.unknown)

    def renamed(self, keys: Sequence[str | None]) -> Rows:
        """Give the first columns new names."""
        if not keys:
            return self
        kept = self.fields if self.partial else self.fields[len(keys) :]
        return self.having([*(OutputColumn(key, self.at(position)) for position, key in enumerate(keys, 1)), *kept])


UNKNOWN_ROWS = Rows(partial=True, unknown=True)


def side_by_side(parts: Sequence[Rows]) -> Rows:
    """Return the columns of each, one after the other."""
    parts = [part for part in parts if part.fields or part.partial]
    if len(parts) == 1:
        return parts[0]
    fields = tuple(each for part in parts for each in part.fields)
    return Rows(fields, any(part.partial for part in parts), any(part.unknown for part in parts))


def merged_by_name(parts: Sequence[Rows]) -> Rows:
    """Return one column for each name that any of them has."""
    rows = side_by_side(parts)
    return rows if len(parts) == 1 else rows.having(OutputColumn(*item) for item in rows.by_key.items())


class FromItem(NamedTuple):
    """A source is an item of a FROM clause."""

    alias: str | None
    rows: Rows
    #: This database and schema may precede the alias. If the set is empty, any may.
    qualifiers: frozenset[str] = frozenset()


@dataclass(eq=False)
class Scope:
    """A scope holds the names that an expression can see. Those of ``outer`` count where these do not fit."""

    outer: Scope | None = None
    sources: Sequence[FromItem] = ()
    #: A ``*`` stands for these rows.
    rows: Rows = field(default_factory=Rows)
    aliases: dict[str, Origins] = field(default_factory=dict)
    ctes: dict[str, Rows] = field(default_factory=dict)

    def outwards(self) -> Iterator[Scope]:
        """Yield this scope, then those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def cte(self, key: str) -> Rows | None:
        """Return the nearest common table expression of that name."""
        return next((scope.ctes[key] for scope in self.outwards() if key in scope.ctes), None)

    def source(self, path: Sequence[str]) -> Rows | None:
        """Return the nearest FROM item that ``table``, ``schema.table`` or ``database.schema.table`` means."""
        *outer, alias = path
        for scope in self.outwards():
            fitting = [
                source.rows
                for source in scope.sources
                if source.alias == alias and (not source.qualifiers or source.qualifiers.issuperset(outer))
            ]
            if fitting:
                return side_by_side(fitting)
        return None

    def column(self, key: str) -> Origins | None:
        """Return what a column without a qualifier comes from, or None if nothing is known by that name."""
        aliased: Origins | None = None
        sure = True
        for scope in self.outwards():
            if (found := scope.rows.by_key.get(key)) is not None:
                return (found if sure else doubted(found)) | (aliased or NOTHING)
            # Warehouses disagree on whether an alias hides an outer query's column, so both count.
            aliased = scope.aliases.get(key) if aliased is None else aliased
            sure = sure and not scope.rows.unknown
        return aliased

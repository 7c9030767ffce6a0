"""Join what a query's text reads with what the warehouse recorded for it, and with what the log cannot tell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import is_function
from airflow_dbt_audit.sql_analysis.resolver import Reads, Resolver
from airflow_dbt_audit.sql_analysis.rows import TableColumn
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.usage.models.selection import CheckedModel
from airflow_dbt_audit.warehouse.dialect.usage import Referenced


class ExecutionFacts(NamedTuple):
    """These facts are all that decides what some executions read."""

    reads: Reads
    #: The warehouse recorded this kind of statement and these tables.
    kind: str | None
    referenced: str | None
    knows_schema: bool
    #: A flaw says why even what they surely read cannot be counted.
    flaw: DoubtCause | None
    #: The log may have merged these tables with ones of the same name in another schema.
    namesakes: frozenset[Relation]
    #: The text is there and has no star, so the columns on record were all named.
    names_all: bool


@dataclass
class Attribution:
    """An attribution says what some executions count for."""

    direct: set[Relation] = field(default_factory=set)
    indirect: set[Relation] = field(default_factory=set)
    other: set[Relation] = field(default_factory=set)
    named: set[TableColumn] = field(default_factory=set)
    star: set[TableColumn] = field(default_factory=set)
    #: Statements that write or export read these columns.
    other_named: set[TableColumn] = field(default_factory=set)
    other_star: set[TableColumn] = field(default_factory=set)
    doubted_tables: dict[Relation, DoubtCause] = field(default_factory=dict)
    doubted_columns: dict[TableColumn, DoubtCause] = field(default_factory=dict)
    #: This is set if they might have read any model at all.
    doubts_all: DoubtCause | None = None

    def doubt(self, cause: DoubtCause, tables: Iterable[Relation], columns: Iterable[TableColumn]) -> None:
        self.doubted_tables.update(dict.fromkeys(tables, cause))
        self.doubted_columns.update(dict.fromkeys(columns, cause))

    def only_doubts(self, cause: DoubtCause) -> "Attribution":
        """Return the same, with all that was surely read turned into doubt."""
        doubts = Attribution(doubts_all=self.doubts_all)
        doubts.doubted_tables, doubts.doubted_columns = {**self.doubted_tables}, {**self.doubted_columns}
        columns = self.named | self.star | self.other_named | self.other_star
        doubts.doubt(cause, self.direct | self.indirect | self.other, columns)
        return doubts


class Attributor:
    """The warehouse's own record only ever adds to what the text shows."""

    def __init__(self, catalog: ModelCatalog, resolver: Resolver, merges_tables: bool) -> None:
        self._usage, self._resolver, self._merges_tables = catalog.dialect.usage, resolver, merges_tables
        self._is_whole = lru_cache(maxsize=4096)(self._usage.is_whole)
        self._opaque_views, self._label = catalog.opaque_views, catalog.label
        self._columns = {table.relation: table.columns for table in catalog.tables}
        self._by_full_name = {".".join(relation).replace('"', ""): relation for relation in self._columns}

    @cached_property
    def views_over(self) -> dict[Relation, list[Relation]]:
        """List for each known table the views and functions that read it or might, at any depth."""
        views: dict[Relation, list[Relation]] = {relation: [] for relation in self._columns}
        for view in sorted(self._columns):
            for relation in self._resolver.possibly_under(view):
                views[relation].append(view)
        return views

    def functions_over(self, model: CheckedModel) -> list[str]:
        return [self._label(reader) for reader in self.views_over[model.stored[-1]] if is_function(reader)]

    def attribute(self, facts: ExecutionFacts) -> Attribution:
        reads = facts.reads
        found = Attribution({*reads.direct}, {*reads.indirect}, {*reads.other}, {*reads.named}, {*reads.star})
        found.other_named, found.other_star = {*reads.other_named}, {*reads.other_star}
        written = {relation for relation, _ in reads.other_named | reads.other_star}
        found.other |= written - reads.direct - reads.indirect
        found.doubt(self._cause_of_doubt(facts), reads.maybe_tables, reads.maybe_columns)
        found.doubt(DoubtCause.MERGED, facts.namesakes, self._all_columns(facts.namesakes))
        if self._merges_tables and reads.has_alias:
            found.doubts_all = DoubtCause.MERGED
        is_probe = reads.probed and not (reads.direct or reads.other or reads.maybe_tables)
        recorded = self._usage.referenced(facts.referenced) if facts.referenced and not is_probe else []
        for reference in recorded:
            for relation in self._recorded_as(reference.name):
                self._add_recorded(found, relation, reference, facts)
        if not recorded and self._reaches_opaque_view(reads):
            found.doubts_all = DoubtCause.OPAQUE_VIEW
        if facts.flaw is DoubtCause.HIDDEN:
            may_read = re.search(self._usage.reading_kinds, facts.kind or "SELECT", re.IGNORECASE)
            found.doubts_all = DoubtCause.HIDDEN if may_read and not self.is_on_record(facts.referenced) else None
        elif facts.flaw:
            return found.only_doubts(facts.flaw)
        return found

    def is_on_record(self, referenced: str | None) -> bool:
        """Tell whether the warehouse has listed every table that some executions read."""
        return referenced is not None and self._is_whole(referenced)

    def _recorded_as(self, name: str) -> list[Relation]:
        if name.endswith("*"):
            return [relation for full, relation in self._by_full_name.items() if full.startswith(name[:-1])]
        return [self._by_full_name[name]] if name in self._by_full_name else []

    def _cause_of_doubt(self, facts: ExecutionFacts) -> DoubtCause:
        if not facts.reads.understood:
            return DoubtCause.NOT_UNDERSTOOD
        if not self._resolver.can_follow(facts.reads):
            return DoubtCause.DEFINITION
        return DoubtCause.UNSETTLED if facts.knows_schema else DoubtCause.NO_SCHEMA

    def _reaches_opaque_view(self, reads: Reads) -> bool:
        return not self._opaque_views.isdisjoint(reads.all_tables)

    def _add_recorded(
        self, found: Attribution, relation: Relation, reference: Referenced, facts: ExecutionFacts
    ) -> None:
        under = self._resolver.under(relation)
        if facts.flaw is DoubtCause.HIDDEN and not reference.columns:
            # Another engine is handed a table's files, and the record cannot say which columns it takes.
            reference = reference._replace(columns=None)
        if not _may_select(facts):
            self._add_other(found, {relation, *under} - facts.reads.builds, relation, reference)
            return
        is_new = relation not in found.direct | found.indirect
        if is_new and (reference.direct or relation in facts.reads.maybe_tables):
            found.direct.add(relation)
        elif is_new:
            # It was reached by a way that we cannot see, and no record lists the views in the middle of a chain.
            views = self.views_over[relation]
            found.doubt(DoubtCause.UNSEEN_WAY, views, self._all_columns(views))
        found.indirect = {*found.indirect, relation, *under} - found.direct
        if is_new or self._reaches_opaque_view(facts.reads):
            unlisted = {*under, relation} if reference.columns is None else under
            found.doubt(DoubtCause.UNSETTLED, (), self._all_columns(unlisted))
        listed = {(relation, column) for column in reference.columns or ()} - facts.reads.star
        if facts.names_all:
            found.named |= listed
        else:
            # The record does not tell a column that was named from one that a star brought in.
            found.doubt(DoubtCause.UNSETTLED, (), listed)
            found.star |= listed

    def _add_other(self, found: Attribution, read: set[Relation], relation: Relation, reference: Referenced) -> None:
        """The record does not tell whether a write or export that the text does not show named a column."""
        unseen = read - found.other
        found.other |= read
        unlisted = unseen if reference.columns is None else unseen - {relation}
        found.doubt(DoubtCause.UNSETTLED, (), self._all_columns(unlisted))
        if relation in read:
            found.other_star |= {(relation, column) for column in reference.columns or ()} - found.other_named

    def _all_columns(self, relations: Iterable[Relation]) -> set[TableColumn]:
        return {(relation, column) for relation in relations for column in self._columns[relation]}


def _may_select(facts: ExecutionFacts) -> bool:
    if facts.kind:
        return facts.kind.upper() == "SELECT"
    return not (facts.reads.other or facts.reads.builds)

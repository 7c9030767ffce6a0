"""Find what names meant earlier in the window, by the renames and the definitions of views that the log holds."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.name_changes import ObjectName, ObjectRename, ViewDefinition
from airflow_dbt_audit.sql_analysis.resolver import Reads, Resolver
from airflow_dbt_audit.sql_analysis.rows import TableColumn
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog


class FormerName(NamedTuple):
    """For a time, a read of a name, or of one column under it, was a read of other tables and columns of today."""

    name: Relation
    column: str | None
    start: float
    end: float
    cause: DoubtCause
    tables: Collection[Relation]
    columns: Collection[TableColumn]

    def is_read(self, reads: Reads, first: int, last: int) -> bool:
        if last < self.start or first > self.end:
            return False
        return (self.name, self.column) in reads.all_columns if self.column else self.name in reads.all_tables


@dataclass
class _ViewVersion:
    """One definition of a view was run between these times."""

    first: int
    last: int
    is_tools: bool


class NameHistory:
    """The history holds the renames and definitions of views that were found so far."""

    def __init__(self, catalog: ModelCatalog, resolver: Resolver, keeps_texts: bool) -> None:
        """:param keeps_texts: whether the log goes on showing a table's reads under the name of its first one."""
        self._dialect, self._resolver, self._keeps_texts = catalog.dialect, resolver, keeps_texts
        self._tables = {table.relation: table for table in catalog.tables}
        self._renames: dict[ObjectRename, float] = {}
        self._views: dict[ObjectName, dict[Reads, _ViewVersion]] = defaultdict(dict)

    def note(self, reads: Reads, first: int, last: int, *, is_tools: bool) -> None:
        """Take in what some executions changed."""
        for change in reads.changes:
            if isinstance(change, ObjectRename):
                self.note_rename(change, last)
            elif isinstance(change, ViewDefinition):
                version = self._views[change.view].setdefault(reads, _ViewVersion(first, last, is_tools))
                version.first, version.last = min(first, version.first), max(last, version.last)

    def note_rename(self, rename: ObjectRename, at: int) -> None:
        self._renames[rename] = math.inf if self._keeps_texts else max(at, self._renames.get(rename, at))

    def former_names(self, models: Collection[Relation], start: int) -> list[FormerName]:
        """Return the names that led to one of the models at some time since ``start``."""
        self._renames = {rename: at for rename, at in self._renames.items() if at >= start}
        found = [former for table in self._tables.values() for former in self._renamed(table)]
        found += [former for path, versions in self._views.items() for former in self._redefined(path, versions)]
        return [
            former
            for former in found
            if former.end >= start and any(each in models for each in (*former.tables, *dict(former.columns)))
        ]

    def resolver_with(self, names: Sequence[FormerName]) -> Resolver:
        """Return a resolver that knows the former names besides today's."""
        tables = dict(self._tables)
        for former in names:
            table = tables.get(former.name) or KnownTable(former.name)
            columns = dict.fromkeys(filter(None, [*table.columns, former.column]))
            tables[former.name] = replace(table, columns=tuple(columns))
        return Resolver(self._dialect, tables.values())

    def _renamed(self, table: KnownTable) -> Iterator[FormerName]:
        now = table.relation
        if not any(rename.new._replace(column=None).covers(ObjectName(*now)) for rename in self._renames):
            return
        under = self._resolver.possibly_under(now)
        below = {(each, column) for each in under for column in self._tables[each].columns}
        for column in (None, *table.columns):
            for (*name, before), end in self._earlier(ObjectName(*now, column)).items():
                tables, columns = ((), {(now, column)}) if column else ({now, *under}, below)
                yield FormerName(Relation(*map(str, name)), before, -math.inf, end, DoubtCause.RENAMED, tables, columns)

    def _earlier(self, now: ObjectName) -> dict[ObjectName, float]:
        """Return each name that it may have had, and until when. Renames of one time may have run in any order."""
        until: dict[ObjectName, float] = {}
        pending = [now]
        while pending:
            name = pending.pop()
            for (old, new), at in self._renames.items():
                before = old.completed_from(name)
                if new.covers(name) and before != now and until.get(before, -math.inf) < at:
                    until[before] = at
                    pending.append(before)
        return until

    def _redefined(self, path: ObjectName, versions: dict[Reads, _ViewVersion]) -> Iterator[FormerName]:
        times = sorted(time for version in versions.values() for time in (version.first, version.last))
        for view in self._meant(path):
            star = exp.select("*").from_(self._dialect.table(view))
            now = self._resolver.resolve(self._dialect.render(star), Namespace(view.database))
            for then, version in versions.items():
                tables = (then.other | then.maybe_tables) - now.direct - now.indirect - now.maybe_tables
                unnamed = {(table, column) for table, column in then.other_star | then.maybe_columns if table in tables}
                columns = then.other_named | unnamed
                end = next((time for time in times if time > version.last), math.inf)
                yield FormerName(
                    view, None, version.first, end, DoubtCause.REDEFINED, tables, columns - now.named - now.star
                )
            if not any(version.is_tools for version in versions.values()):
                # Whoever read the view before its first definition in the log read one that we do not have.
                everything = [(table.relation, column) for table in self._tables.values() for column in table.columns]
                yield FormerName(view, None, -math.inf, times[0] - 1, DoubtCause.REDEFINED, self._tables, everything)

    def _meant(self, path: ObjectName) -> list[Relation]:
        if known := [relation for relation in self._tables if path.covers(ObjectName(*relation))]:
            return known
        return [Relation(path.database, path.schema, path.name)] if path.database and path.schema and path.name else []

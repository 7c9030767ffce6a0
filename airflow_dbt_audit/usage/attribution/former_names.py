"""What names meant earlier in the window, by the renames and the definitions of views that the log holds."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis import KnownTable, Reads, Resolver
from airflow_dbt_audit.sql_analysis.renames import Path, Rename, ViewDefinition
from airflow_dbt_audit.usage.attribution.attributor import TableColumn
from airflow_dbt_audit.usage.attribution.evidence import Cause
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class Former(NamedTuple):
    """For a time, a read of a name, or of one column under it, was a read of other tables and columns of today."""

    name: Relation
    column: str | None
    start: float
    end: float
    cause: Cause
    tables: Collection[Relation]
    columns: Collection[TableColumn]

    def is_read(self, reads: Reads, first: int, last: int) -> bool:
        if last < self.start or first > self.end:
            return False
        if self.column is None:
            return any(self.name in each for each in (reads.direct, reads.indirect, reads.other, reads.maybe_tables))
        read = (reads.named, reads.star, reads.other_named, reads.other_star, reads.maybe_columns)
        return any((self.name, self.column) in each for each in read)


@dataclass
class _Version:
    """One definition of a view, and when it was run."""

    first: int
    last: int
    is_tools: bool


class NameHistory:
    """The changes that were found so far."""

    def __init__(self, dialect: Dialect, tables: Sequence[KnownTable], resolver: Resolver, keeps_texts: bool) -> None:
        """:param keeps_texts: whether the log goes on showing a table's reads under the name of its first one."""
        self._dialect, self._resolver, self._keeps_texts = dialect, resolver, keeps_texts
        self._tables = {table.relation: table for table in tables}
        self._renames: dict[Rename, float] = {}
        self._views: dict[Path, dict[Reads, _Version]] = defaultdict(dict)

    def note(self, reads: Reads, first: int, last: int, *, is_tools: bool) -> None:
        """Take in what some executions changed."""
        for change in reads.changes:
            if isinstance(change, Rename):
                self.note_rename(change, last)
            elif isinstance(change, ViewDefinition):
                version = self._views[change.view].setdefault(reads, _Version(first, last, is_tools))
                version.first, version.last = min(first, version.first), max(last, version.last)

    def note_rename(self, rename: Rename, at: int) -> None:
        self._renames[rename] = math.inf if self._keeps_texts else max(at, self._renames.get(rename, at))

    def formers(self, models: Collection[Relation], start: int) -> list[Former]:
        """Those that led to one of the models at some time since ``start``."""
        self._renames = {rename: at for rename, at in self._renames.items() if at >= start}
        found = [former for table in self._tables.values() for former in self._renamed(table)]
        found += [former for path, versions in self._views.items() for former in self._redefined(path, versions)]
        return [
            former
            for former in found
            if former.end >= start and any(each in models for each in (*former.tables, *dict(former.columns)))
        ]

    def resolver_with(self, formers: Sequence[Former]) -> Resolver:
        """One that knows the former names besides today's."""
        tables = dict(self._tables)
        for former in formers:
            table = tables.get(former.name) or KnownTable(former.name)
            columns = dict.fromkeys(filter(None, [*table.columns, former.column]))
            tables[former.name] = replace(table, columns=tuple(columns))
        return Resolver(self._dialect, tables.values())

    def _renamed(self, table: KnownTable) -> Iterator[Former]:
        now = table.relation
        if not any(rename.new._replace(column=None).covers(Path(*now)) for rename in self._renames):
            return
        under = self._resolver.possibly_under(now)
        below = {(each, column) for each in under for column in self._tables[each].columns}
        for column in (None, *table.columns):
            for (*name, before), end in self._earlier(Path(*now, column)).items():
                tables, columns = ((), {(now, column)}) if column else ({now, *under}, below)
                yield Former(Relation(*map(str, name)), before, -math.inf, end, Cause.RENAMED, tables, columns)

    def _earlier(self, now: Path) -> dict[Path, float]:
        """Each name that it may have had, and until when. Renames of one time may have run in any order."""
        until: dict[Path, float] = {}
        pending = [now]
        while pending:
            name = pending.pop()
            for (old, new), at in self._renames.items():
                before = old.over(name)
                if new.covers(name) and before != now and until.get(before, -math.inf) < at:
                    until[before] = at
                    pending.append(before)
        return until

    def _redefined(self, path: Path, versions: dict[Reads, _Version]) -> Iterator[Former]:
        times = sorted(time for version in versions.values() for time in (version.first, version.last))
        for view in self._meant(path):
            star = exp.select("*").from_(self._dialect.table(view))
            now = self._resolver.resolve(self._dialect.render(star), Namespace(view.database))
            for then, version in versions.items():
                tables = (then.other | then.maybe_tables) - now.direct - now.indirect - now.maybe_tables
                columns = then.other_named | {
                    each for each in then.other_star | then.maybe_columns if each[0] in tables
                }
                end = next((time for time in times if time > version.last), math.inf)
                yield Former(view, None, version.first, end, Cause.REDEFINED, tables, columns - now.named - now.star)
            if not any(version.is_tools for version in versions.values()):
                # Whoever read the view before its first definition in the log read one that we do not have.
                everything = [(table.relation, column) for table in self._tables.values() for column in table.columns]
                yield Former(view, None, -math.inf, times[0] - 1, Cause.REDEFINED, self._tables, everything)

    def _meant(self, path: Path) -> list[Relation]:
        if known := [relation for relation in self._tables if path.covers(Path(*relation))]:
            return known
        return [Relation(path.database, path.schema, path.name)] if path.database and path.schema and path.name else []

"""A query log knows what time it covers and what it may lack, and streams its entries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS
from airflow_dbt_audit.core.wording import spell_length, spell_time
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.results.query_log import Gap
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.logs.entries import MIXED, TOOL, EntryQueries, LogEntry
from airflow_dbt_audit.usage.logs.gaps import TimeSpan, span_of
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.usage import LogSql, Period, from_micros

TABLE_GRANT = "SELECT on it and the use of its schema"
#: This does what ``Entry._make`` does, without a call in Python for every row.
_as_entry = partial(tuple.__new__, LogEntry)


class LogTable(NamedTuple):
    """A log is one or more tables or views, each under the name that people know."""

    name: str
    sql: LogSql
    region: str | None = None


@dataclass(frozen=True)
class QueryLog:
    """``read_log`` makes a query log, and its source then adds with ``replace`` what else it knows."""

    warehouse: Warehouse
    arguments: UsageArguments
    tables: Sequence[LogTable]
    #: A role needs this to read the tables. The words follow "needs".
    grant: str
    #: Each table that has texts has rows on these days.
    days: Mapping[str, Sequence[TimeSpan]]
    covered: TimeSpan | None
    #: This counts all executions in the window, whoever sent them.
    executions: int
    #: A row may appear this late.
    delay: timedelta = timedelta(0)
    gaps: Sequence[Gap] = ()
    #: These sentences say why the log may lack reads at any time: of any model, and of single tables.
    omissions: Sequence[str] = ()
    table_omissions: Mapping[Relation, str] = field(default_factory=dict)
    #: These say which reads no log of this kind can show.
    blind_spots: Sequence[str] = ()
    warnings: Sequence[str] = ()
    projects: tuple[str, ...] = ()
    #: This is the table that the user named, if any.
    relation: Relation | None = None
    #: This function lists the tables that the warehouse's counters show nothing to have read in the window.
    unread_tables: Callable[[], set[Relation]] = set
    #: The warehouse's own ids show these renames: the old name, the new one, and when it was found.
    renames: Sequence[tuple[Relation, Relation, datetime]] = ()
    #: One entry may stand for several tables of the same name or alias.
    merges_tables: bool = False
    doubt_wording: Mapping[DoubtCause, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return ", ".join(table.name for table in self.tables)

    @property
    def regions(self) -> list[str | None]:
        return list(dict.fromkeys(table.region for table in self.tables))

    @property
    def keeps_first_text(self) -> bool:
        return any(table.sql.keeps_first_text for table in self.tables)

    @cached_property
    def shortfall(self) -> str | None:
        """Say why the log does not cover the window, if it does not."""
        return next(chain(self.omissions, self._uncovered()), None)

    def _uncovered(self) -> Iterator[str]:
        arguments, start = self.arguments, "The log does not cover the window"
        if self.covered is None:
            yield "The log is empty, so it does not cover the window."
        elif self.delay > arguments.length:
            yield f"The log is up to {spell_length(self.delay)} late, so it does not cover a shorter window."
        elif self.covered.start > arguments.start:
            yield f"{start}: it starts only at {spell_time(self.covered.start)}."
        elif (end := self.covered.end) < arguments.start:
            yield f"{start}: it ends before it, at {spell_time(end)}."
        elif arguments.end - end > arguments.lag:
            lag = spell_length(arguments.lag)
            yield f"{start}: it ends at {spell_time(end)}, more than max_log_lag ({lag}) too early."
        for gap in self.gaps[-1:]:
            yield f"The log has a gap between {spell_time(gap.start)} and {spell_time(gap.end)}. {gap.reason}"

    def window(self) -> Iterator[LogEntry]:
        """Stream what users ran in the window."""
        return self._entries(EntryQueries.window, self.tables)

    def rest(self, words: Sequence[str]) -> Iterator[LogEntry]:
        """Stream the other entries, at least those that have one of the words or change a name."""
        return self._entries(partial(EntryQueries.rest, words=words), self._text_tables())

    def longer_than(self, length: int) -> list[int]:
        """Return each table's first and last time, in microseconds, of a text of more characters."""
        times: list[Any] = []
        for name, sql, region in self._text_tables():
            with reading_log(self.warehouse, name, self.grant, region):
                times += chain(*self.warehouse.fetch(sql.longer_than(length)))
        return [int(at) for at in times if at is not None]

    def _text_tables(self) -> list[LogTable]:
        return [table._replace(sql=texts) for table in self.tables if (texts := table.sql.texts())]

    def _entries(self, query: Callable[[EntryQueries], str], tables: Sequence[LogTable]) -> Iterator[LogEntry]:
        has_patterns = self.arguments.comment_pattern or self.arguments.tag_pattern
        for region in self.regions:
            names, logs, _ = zip(*(table for table in tables if table.region == region), strict=True)
            sql = query(EntryQueries(self.warehouse.dialect, logs, self.arguments))
            with reading_log(self.warehouse, ", ".join(names), self.grant, region):
                entries = map(_as_entry, self.warehouse.stream(sql))
                yield from map(self._with_sender, entries) if has_patterns else entries

    def _with_sender(self, entry: LogEntry) -> LogEntry:
        """The user's patterns are applied in Python, since no two warehouses read a regular expression alike."""
        comment, tag = self.arguments.comment_pattern, self.arguments.tag_pattern
        if entry.sender == TOOL or (tag and entry.tag and tag.search(entry.tag)):
            return entry._replace(sender=TOOL)
        if comment and any(map(comment.search, filter(None, (entry.text, entry.script)))):
            return entry._replace(sender=MIXED if self.keeps_first_text else TOOL)
        return entry


def read_log(
    warehouse: Warehouse, arguments: UsageArguments, tables: Sequence[LogTable], grant: str = TABLE_GRANT
) -> QueryLog:
    """Find the days that the tables cover. One without texts only adds reads, and says nothing of that."""
    days, executions = {}, 0
    for name, sql, region in (table for table in tables if table.sql.texts()):
        _require_text_and_time(name, sql)
        with reading_log(warehouse, name, grant, region):
            rows = warehouse.fetch(sql.days(Period(arguments.start, arguments.end)))
        executions += sum(int(calls or 0) for _, _, calls in rows)
        days[name] = [
            TimeSpan(from_micros(int(first)), from_micros(int(last))) for first, last, _ in rows if first is not None
        ]
    covered = span_of(list(chain(*days.values())))
    return QueryLog(warehouse, arguments, tables, grant, days, covered, executions)


@contextmanager
def reading_log(warehouse: Warehouse, name: str, grant: str = TABLE_GRANT, region: str | None = None) -> Iterator[None]:
    """Turn a refusal into an error that names the grant."""
    try:
        with warehouse.in_region(region):
            yield
    except AccessDeniedError as error:
        raise AccessDeniedError(f"To read {name}, the connection needs {grant}. {error}") from error


def _require_text_and_time(name: str, sql: LogSql) -> None:
    for needed in (sql.text_column, sql.time_column):
        if needed not in sql.columns:
            raise InputError(
                f"{name} is not a query log: it has no column {needed}.{nearest(needed, sql.columns)} "
                "A log_table needs query_text and start_time; a view can rename them."
            )
    if (time := sql.columns[sql.time_column]).type.kind not in MOMENTS:
        raise InputError(
            f"In {name}, {time.name} is {time.type.sql}, not a timestamp. Cast it in a view, and name that."
        )

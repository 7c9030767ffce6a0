"""A query log knows what time it covers and what it may lack, and streams its entries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS
from airflow_dbt_audit.core.wording import spell_length, spell_time
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.results.query_log import Gap
from airflow_dbt_audit.sql_analysis.name_changes import MAY_CHANGE
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.logs.entries import MIXED, TOOL, EntryQueries, LogEntry, LoggedWrite, as_entry, entries_of
from airflow_dbt_audit.usage.logs.gaps import TimeSpan, span_of
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.usage import LogSql, Period, from_micros

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_GRANT = "SELECT on it and the use of its schema"
Consume = Callable[[Iterable[LogEntry]], None]
#: Such a function takes some rows for itself, and returns the others.
Take = Callable[["pa.RecordBatch"], "pa.RecordBatch"]
#: A shape has to come up again within this many bytes of the log to be added up in Arrow.
_CHUNK_BYTES = 8 * 2**20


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

    def read_window(self, consume: Consume, take: Take | None = None) -> None:
        """Hand over what users ran in the window. Where rows come in Arrow, ``take`` may have them first."""

        def query(queries: EntryQueries) -> str:
            is_grouped = not self.warehouse.dialect.usage.id_hash
            return queries.window(may_repeat=is_grouped or bool(self.warehouse.fetch(queries.any_repeated())))

        self._read(query, self.tables, consume, None if self._has_patterns else take)

    def read_rest(self, words: Sequence[str], consume: Consume) -> None:
        """Hand over the other entries, at least those that have one of the words or change a name."""

        def narrow(rows: pa.RecordBatch) -> pa.RecordBatch:
            import pyarrow.compute as pc

            return rows.filter(pc.match_substring_regex(rows["text"], "|".join([*words, MAY_CHANGE]), ignore_case=True))

        self._read(lambda queries: queries.rest(words), self._text_tables(), consume, narrow)

    def writes(self, words: Sequence[str]) -> list[LoggedWrite]:
        """Return the window's texts that may write, at least those that have one of the words."""
        found: list[LoggedWrite] = []
        for region in self.regions:
            queries = self._queries(self._text_tables(), region)
            with self.warehouse.in_region(region), self.warehouse.savepoint():
                found += map(LoggedWrite._make, self.warehouse.fetch(queries.writes(words)))
        return found

    def longer_than(self, length: int) -> list[int]:
        """Return each table's first and last time, in microseconds, of a text of more characters."""
        times: list[Any] = []
        for name, sql, region in self._text_tables():
            with reading_log(self.warehouse, name, self.grant, region):
                times += chain(*self.warehouse.fetch(sql.longer_than(length)))
        return [int(at) for at in times if at is not None]

    def _text_tables(self) -> list[LogTable]:
        return [table._replace(sql=texts) for table in self.tables if (texts := table.sql.texts())]

    @property
    def _has_patterns(self) -> bool:
        return bool(self.arguments.comment_pattern or self.arguments.tag_pattern)

    def _read(
        self, query: Callable[[EntryQueries], str], tables: Sequence[LogTable], consume: Consume, take: Take | None
    ) -> None:
        def hand_over(entries: Iterable[LogEntry]) -> None:
            consume(map(self._with_sender, entries) if self._has_patterns else entries)

        for region in self.regions:
            names = ", ".join(table.name for table in tables if table.region == region)
            with reading_log(self.warehouse, names, self.grant, region):
                sql = query(self._queries(tables, region))
                if self.warehouse.dialect.usage.id_hash:
                    _export(self.warehouse, sql, lambda rows: hand_over(entries_of(take(rows) if take else rows)))
                else:
                    hand_over(map(as_entry, self.warehouse.stream(sql)))

    def _queries(self, tables: Sequence[LogTable], region: str | None) -> EntryQueries:
        logs = [table.sql for table in tables if table.region == region]
        return EntryQueries(self.warehouse.dialect, logs, self.arguments)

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


def _export(warehouse: Warehouse, sql: str, consume: Callable[[pa.RecordBatch], None]) -> None:
    import pyarrow as pa

    numbers = ("calls", "first", "last")
    schema = pa.schema([(name, pa.int64() if name in numbers else pa.string()) for name in LogEntry._fields])
    batches: list[pa.RecordBatch] = []

    def flush() -> None:
        chunks = pa.Table.from_batches(batches, schema).combine_chunks().to_batches()
        batches.clear()
        for chunk in chunks:
            consume(chunk)

    def gather(batch: pa.RecordBatch) -> None:
        batches.append(batch)
        if sum(each.nbytes for each in batches) >= _CHUNK_BYTES:
            flush()

    warehouse.export(sql, schema, gather)
    flush()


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

"""A dialect reads any query log as one kind of row, the entry."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import ClassVar, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder

#: A table's columns go by their names in lower case.
Columns = Mapping[str, Column]
#: Such a function gives a table's columns, or none if the connection cannot read it. It serves optional evidence.
ColumnsOf = Callable[[exp.Table | exp.Subquery], Columns]

MICROS_A_DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TEXT_FIELDS = (
    # The id is equal for two rows that record the same execution.
    "entry_id",
    "query_text",
    # The statement was part of this script, which may carry the comment.
    "script_text",
    # The warehouse's own hash is blind to literals and comments.
    "shape_hash",
    "user_name",
    "tag_text",
    "database_name",
    "schema_name",
    # The kind is SELECT, or any other word, where the log tells.
    "statement_kind",
    # This is what the warehouse itself says was read.
    "referenced",
)
_FLAG_FIELDS = ("is_failed", "is_ours", "is_dbt")
_DAYS = """
SELECT {first} AS first_at, {last} AS last_at, SUM(CASE WHEN {within} THEN {calls} END) AS executions
FROM {table} AS l GROUP BY FLOOR({at} / {day})
"""
_LONGER = "SELECT MIN({at}) AS first_at, MAX({at}) AS last_at FROM {table} AS l WHERE LENGTH({text}) > {length}"
# Any other word counts as success: to take a read for a failure could make a model look unused.
_FAILED = (
    "LOWER(TRIM({outcome})) IN ('false', 'f', '0', 'no', 'n', 'fail', 'failed', 'failed_with_error', "
    "'failed_with_incident', 'incident', 'error')"
)


class Period(NamedTuple):
    """A period includes its bounds. Without a start, it goes back as far as the log."""

    start: datetime | None
    end: datetime


class Referenced(NamedTuple):
    """The warehouse says that a query read this table."""

    #: The name is its three stored names, joined by dots.
    name: str
    #: The query itself named it, as far as the warehouse tells.
    direct: bool = False
    #: These were read, by name or by a star. They are None where the warehouse does not tell.
    columns: tuple[str, ...] | None = None


def to_micros(moment: datetime) -> int:
    """Times travel as microseconds since 1970, which no driver or session zone can bend."""
    return (moment - _EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def union_all(queries: Iterable[exp.Query]) -> exp.Query:
    first, *others = queries
    return exp.union(first, *others, distinct=False, copy=False) if others else first


class UsageSql(ABC):
    """This is one warehouse's SQL for a usage check. ``micros`` and ``matches`` are enough to read a log table."""

    #: This names the ``LogSources`` class that opens the warehouse's logs. It is imported only by the usage jobs.
    log_sources: ClassVar[str] = "airflow_dbt_audit.usage.logs.sources:LogSources"
    #: It pays to look for at most this many words with one regular expression.
    max_words: ClassVar[int] = 1_000
    #: A text in lower case that matches this POSIX pattern may read other things than another of its ``shape_hash``.
    literals_matter: ClassVar[str] = "."
    #: The values of ``statement_kind`` that match this pattern can read a table.
    reading_kinds: ClassVar[str] = "SELECT|INSERT|UPDATE|DELETE|MERGE|UNLOAD|EXPORT|EXTRACT|COPY|UNKNOWN"
    #: A backup tool copies each ``{table}`` with a statement that matches one of these patterns.
    dump_statements: ClassVar[tuple[str, ...]] = (r"COPY {table} (?:\(.*\))? TO stdout",)
    #: This is a 64-bit hash of an ``{id}``. An engine gives it if it has no hash of a query's shape and exports Arrow
    #: quickly. The window's rows are then grouped by shape on the worker, which beats sorting their texts.
    id_hash: ClassVar[str | None] = None
    #: The engine runs in our process, where grouping saves no transfer and would hold every text in memory.
    is_embedded: ClassVar[bool] = False

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        """Turn a date or time into microseconds since 1970, whatever the session's zone. A zoneless one is in UTC."""

    @abstractmethod
    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        """Tell whether a POSIX regular expression of ours, which has no backslash, matches anywhere in the text."""

    def log(self, table: exp.Table, columns: Columns) -> LogSql:
        """Choose how to read a log table that has these columns."""
        return LogSql(self, table, columns)

    def referenced(self, recorded: str) -> list[Referenced]:
        """Read an entry's ``referenced`` field."""
        return []

    def is_whole(self, recorded: str) -> bool:
        """Tell whether an entry's ``referenced`` field lists every table that was read."""
        return False


class LogSql:
    """This class reads a table with ``query_text`` and ``start_time``. Other logs override what they do differently."""

    text_column: ClassVar[str] = "query_text"
    time_column: ClassVar[str] = "start_time"
    #: A row stands for many executions, and has the text and comments of only the first.
    keeps_first_text: ClassVar[bool] = False
    #: Long texts may have lost their ends.
    may_cut_texts: ClassVar[bool] = True

    def __init__(self, usage: UsageSql, table: exp.Table, columns: Columns) -> None:
        self.usage, self.builder = usage, usage.builder
        self.table, self.columns = table, columns

    def days(self, window: Period) -> str:
        """Query each day's first and last time in the log, and its number of executions in the window."""
        # To convert a time costs more than to compare it, so MIN and MAX take the bare column.
        time, described = self.column(self.time_column), self.columns[self.time_column]
        first, last = (self.usage.micros(each(this=time.copy()), described) for each in (exp.Min, exp.Max))
        slots = {"first": first, "last": last, "at": self.at(), "within": self.within(window), "calls": self.calls()}
        return self.builder.sql(_DAYS, table=self.table, day=MICROS_A_DAY, **slots)

    def longer_than(self, length: int) -> str:
        """Query the first and last time at which the log kept a text of more characters."""
        text = self.text(self.text_column)
        return self.builder.sql(_LONGER, at=self.at(), table=self.table, text=text, length=length)

    def texts(self) -> LogSql | None:
        """Return the same log at the least cost that gives its texts, or None if it lists only the tables read."""
        return self

    def entries(self, period: Period, window: Period) -> exp.Select:
        """Select the entries of a period, and those that have no time."""
        fields = {
            **dict.fromkeys(_TEXT_FIELDS, self.no_text()),
            **dict.fromkeys(_FLAG_FIELDS, exp.false()),
            "at_micros": self.at(),
            "in_window": self.between(window),
            "calls": self.calls(),
            **self.fields(),
        }
        return self.rows(period).select(*(exp.alias_(value, name) for name, value in fields.items()), append=False)

    def with_costs(self, window: Period) -> exp.Select:
        """Select the window's entries with the seconds, bytes billed and credits of each."""
        seconds, bytes_billed, credits = (self.builder.cast(each, Kind.FLOAT) for each in self.costs())
        figures = {"seconds_taken": seconds, "bytes_billed": bytes_billed, "credits_used": credits}
        return self.entries(window, window).select(*(exp.alias_(value, name) for name, value in figures.items()))

    def costs(self) -> tuple[exp.Expr, exp.Expr, exp.Expr]:
        """Return a row's seconds, bytes billed and credits, each of which is NULL if the log lacks it."""
        return self.seconds("duration_ms"), self.number("bytes_billed"), self.number("credits")

    def seconds(self, milliseconds: str) -> exp.Expr:
        """Return how long a statement ran: by the column with that name, or else by its start and end."""
        times = [name for name in ("start_time", "end_time") if self._kind(name) in MOMENTS]
        if self._kind(milliseconds) in NUMBERS or len(times) < 2:
            return self.builder.template("{ms} / 1000.0", ms=self.number(milliseconds))
        start, end = (self.usage.micros(self.column(name), self.columns[name]) for name in times)
        return self.builder.template("({end} - {start}) / 1000000.0", start=start, end=end)

    def number(self, name: str) -> exp.Expr:
        """Return a column of numbers, or NULL if the table lacks it."""
        return self.column(name) if self._kind(name) in NUMBERS else self.builder.cast(exp.null(), Kind.FLOAT)

    def _kind(self, name: str) -> Kind | None:
        return self.columns[name].type.kind if name in self.columns else None

    def rows(self, period: Period) -> exp.Select:
        """Return a query whose FROM and WHERE give the period's rows, under the alias ``l``."""
        return self.builder.template(
            "SELECT 1 FROM {table} AS l WHERE {within} OR {time} IS NULL",
            table=self.table,
            within=self.within(period),
            time=self.column(self.time_column),
        )

    def fields(self) -> dict[str, exp.Expr]:
        """Return the fields of an entry that this log has."""
        outcome = self.text("succeeded" if "succeeded" in self.columns else "execution_status")
        return {
            "entry_id": self.entry_id("query_id"),
            "query_text": self.text(self.text_column),
            "user_name": self.text("user_name"),
            "tag_text": self.text("query_tag"),
            "database_name": self.text("database_name"),
            "schema_name": self.text("schema_name"),
            "is_failed": self.builder.template(_FAILED, outcome=outcome),
            "is_ours": self.text("query_tag").eq(self.builder.literal(TAG)),
        }

    def calls(self) -> exp.Expr:
        """Return how many executions a row stands for."""
        return self.builder.literal(1)

    def at(self) -> exp.Expr:
        """Return a row's time, in microseconds."""
        return self.usage.micros(self.column(self.time_column), self.columns[self.time_column])

    def within(self, period: Period) -> exp.Expr:
        """Return the condition that a row's executions may lie in a period."""
        return self.between(period)

    def between(self, period: Period, time_column: str | None = None) -> exp.Expr:
        """Return the condition that a time lies in a period. On a bare column, it lets partitions be skipped."""
        name = time_column or self.time_column
        zoned = self.columns[name].type.kind is Kind.TIMESTAMPTZ
        time = self.column(name) if zoned else self.usage.micros(self.column(name), self.columns[name])
        start, end = (bound if zoned else to_micros(bound) for bound in (period.start or _EPOCH, period.end))
        return self.builder.template("{time} BETWEEN {start} AND {end}", time=time, start=start, end=end)

    def entry_id(self, id_column: str) -> exp.Expr:
        """The time is part of the id, since some logs give every execution of a statement the same one."""
        if id_column not in self.columns:
            return self.no_text()
        at = self.builder.cast(self.at(), Kind.TEXT)
        return self.builder.template("NULLIF({id}, '') || '@' || {at}", id=self.text(id_column), at=at)

    def column(self, name: str) -> exp.Column:
        """Return one of the table's columns, in whatever letter case it has."""
        return self.builder.column(self.columns[name].name, "l")

    def text(self, name: str) -> exp.Expr:
        """Return a column as text, or NULL if the table lacks it."""
        if name not in self.columns:
            return self.no_text()
        is_text = self.columns[name].type.kind is Kind.TEXT
        return self.column(name) if is_text else self.builder.cast(self.column(name), Kind.TEXT)

    def no_text(self) -> exp.Expr:
        return self.builder.cast(exp.null(), Kind.TEXT)

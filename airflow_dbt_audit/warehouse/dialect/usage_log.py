"""Any query log as one kind of row, the entry."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import Kind

if TYPE_CHECKING:
    from airflow_dbt_audit.warehouse.dialect.usage import UsageSql

#: A table's columns, by their names in lower case.
Columns = Mapping[str, Column]

MICROS_A_DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TEXT_FIELDS = (
    # Equal for two rows that record the same execution.
    "entry_id",
    "query_text",
    # The script that the statement was part of, which may carry the comment.
    "script_text",
    # The warehouse's own hash, blind to literals and comments.
    "shape_hash",
    "user_name",
    "tag_text",
    "database_name",
    "schema_name",
    # SELECT, or any other word, where the log tells.
    "statement_kind",
    # What the warehouse itself says was read.
    "referenced",
)
_FLAG_FIELDS = ("is_failed", "is_ours", "is_dbt")
_SPANS = """
SELECT MIN(at_micros) AS first_at, MAX(at_micros) AS last_at, SUM(calls) AS executions
FROM (SELECT {at} AS at_micros, CASE WHEN {within} THEN {calls} END AS calls FROM {table} AS l) AS t
WHERE at_micros IS NOT NULL GROUP BY FLOOR(at_micros / {day})
"""
_LONGER = "SELECT MIN({at}) AS first_at, MAX({at}) AS last_at FROM {table} AS l WHERE LENGTH({text}) > {length}"
# Any other word counts as success: to take a read for a failure could make a model look unused.
_FAILED = (
    "LOWER(TRIM({outcome})) IN ('false', 'f', '0', 'no', 'n', 'fail', 'failed', 'failed_with_error', "
    "'failed_with_incident', 'incident', 'error')"
)


class Period(NamedTuple):
    """A span of time, bounds included. Without a start, it goes back as far as the log."""

    start: datetime | None
    end: datetime


class Referenced(NamedTuple):
    """A table that the warehouse says a query read."""

    #: Its three stored names, joined by dots.
    name: str
    #: Whether the query itself named it, where the warehouse tells.
    direct: bool = False
    #: Those that were read, by name or by a star. None where the warehouse does not tell.
    columns: tuple[str, ...] | None = None


def to_micros(moment: datetime) -> int:
    """Times travel as microseconds since 1970, which no driver or session zone can bend."""
    return (moment - _EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    """The inverse of :func:`to_micros`."""
    return _EPOCH + timedelta(microseconds=micros)


class LogSql:
    """Reads a table with ``query_text`` and ``start_time``. Other logs override what they do differently."""

    text_column: ClassVar[str] = "query_text"
    time_column: ClassVar[str] = "start_time"
    #: Whether a row stands for many executions, and has the text and comments of only the first.
    keeps_first_text: ClassVar[bool] = False
    #: Whether long texts may have lost their ends.
    may_cut_texts: ClassVar[bool] = True

    def __init__(self, usage: UsageSql, table: exp.Table, columns: Columns) -> None:
        self.usage, self.builder = usage, usage.builder
        self.table, self.columns = table, columns

    def spans(self, window: Period) -> str:
        """A query for each day's first and last time in the log, and its number of executions in the window."""
        slots = {"at": self.at(), "within": self.within(window), "calls": self.calls()}
        return self.builder.sql(_SPANS, table=self.table, day=MICROS_A_DAY, **slots)

    def longer_than(self, length: int) -> str:
        """A query for the first and last time at which the log kept a text of more characters."""
        return self.builder.sql(
            _LONGER, at=self.at(), table=self.table, text=self.text(self.text_column), length=length
        )

    def texts(self) -> LogSql | None:
        """The same log at the least cost that gives its texts. None if it has none."""
        return self

    def entries(self, period: Period) -> exp.Select:
        """The entries of a period, and those that have no time."""
        fields = {
            **dict.fromkeys(_TEXT_FIELDS, self.no_text()),
            **dict.fromkeys(_FLAG_FIELDS, exp.false()),
            "at_micros": self.at(),
            "calls": self.calls(),
            **self.fields(),
        }
        return self.rows(period).select(*(exp.alias_(value, name) for name, value in fields.items()), append=False)

    def rows(self, period: Period) -> exp.Select:
        """A query whose FROM and WHERE give the period's rows, under the alias ``l``."""
        return self.builder.template(
            "SELECT 1 FROM {table} AS l WHERE {within} OR {time} IS NULL",
            table=self.table,
            within=self.within(period),
            time=self.column(self.time_column),
        )

    def fields(self) -> dict[str, exp.Expr]:
        """The fields of an entry that this log has."""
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
        """How many executions a row stands for."""
        return self.builder.literal(1)

    def at(self) -> exp.Expr:
        """A row's time, in microseconds."""
        return self.usage.micros(self.column(self.time_column), self.columns[self.time_column])

    def within(self, period: Period, time_column: str | None = None) -> exp.Expr:
        """The condition that a row lies in a period. On the bare column, it lets the warehouse skip partitions."""
        name = time_column or self.time_column
        zoned = self.columns[name].type.kind is Kind.TIMESTAMPTZ
        time = self.column(name) if zoned else self.usage.micros(self.column(name), self.columns[name])
        start, end = (bound if zoned else to_micros(bound) for bound in (period.start or _EPOCH, period.end))
        return self.builder.template("{time} BETWEEN {start} AND {end}", time=time, start=start, end=end)

    def entry_id(self, id_column: str) -> exp.Expr:
        """The time is part of it, since some logs give every execution of a statement the same id."""
        if id_column not in self.columns:
            return self.no_text()
        at = self.builder.cast(self.at(), Kind.TEXT)
        return self.builder.template("NULLIF({id}, '') || '@' || {at}", id=self.text(id_column), at=at)

    def column(self, name: str) -> exp.Column:
        """One of the table's columns, in whatever letter case it has."""
        return self.builder.column(self.columns[name].name, "l")

    def text(self, name: str) -> exp.Expr:
        """A column as text, or NULL if the table lacks it."""
        if name not in self.columns:
            return self.no_text()
        is_text = self.columns[name].type.kind is Kind.TEXT
        return self.column(name) if is_text else self.builder.cast(self.column(name), Kind.TEXT)

    def no_text(self) -> exp.Expr:
        return self.builder.cast(exp.null(), Kind.TEXT)

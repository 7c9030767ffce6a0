"""A query log: what time it covers, what it may lack, and its entries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import AccessDeniedError
from airflow_dbt_audit.reports.usage import spell_length, spell_time
from airflow_dbt_audit.results.usage import Gap
from airflow_dbt_audit.usage.logs.entries import Entry, Scan
from airflow_dbt_audit.usage.logs.gaps import Span
from airflow_dbt_audit.warehouse.dialect.usage_log import LogSql, Period, from_micros
from airflow_dbt_audit.warehouse.protocol import Warehouse

#: Entry._make, without a call in Python for every row.
_as_entry = partial(tuple.__new__, Entry)


class QueryLog:
    """One log table, or all of the warehouse's own logs that a check searches."""

    def __init__(
        self, warehouse: Warehouse, options: UsageArguments, grant: str, delay: timedelta = timedelta(0)
    ) -> None:
        self._warehouse, self._options, self._grant, self._delay = warehouse, options, grant, delay
        self._parts: dict[str | None, dict[str, LogSql]] = {}
        self.start: datetime | None = None
        self.end: datetime | None = None
        #: All executions in the window, whoever sent them.
        self.executions = 0
        self.gaps: list[Gap] = []
        self.projects: tuple[str, ...] = ()
        #: Why the log may lack reads of any model at any time, in whole sentences.
        self.omissions: list[str] = []
        #: The same for single tables.
        self.doubted: dict[Relation, str] = {}
        #: Lists the tables that the warehouse's counters show nothing to have read in the window.
        self.unread: Callable[[], set[Relation]] = set
        #: Names that tables had, by the warehouse's own ids: the old name, the new one, and when it was found.
        self.renames: list[tuple[Relation, Relation, datetime]] = []
        #: Sentences on the reads that no log of this kind can show.
        self.blind_spots: list[str] = []
        #: Whether one entry may stand for several tables of the same name or alias.
        self.merges_tables = False
        #: Lists the tables that a backup of the models' database would copy.
        self.stored_tables: Callable[[], set[Relation]] = set

    @property
    def source(self) -> str:
        return ", ".join(name for parts in self._parts.values() for name in parts)

    @property
    def regions(self) -> tuple[str, ...]:
        return tuple(filter(None, self._parts))

    @property
    def keeps_first_text(self) -> bool:
        return any(part.keeps_first_text for parts in self._parts.values() for part in parts.values())

    @property
    def may_cut_texts(self) -> bool:
        return any(part.may_cut_texts for parts in self._parts.values() for part in parts.values())

    def add(self, name: str, part: LogSql, region: str | None = None) -> list[Span]:
        """Take in one table or view. Returns the days on which it has rows."""
        self.add_outside(name, part, region)
        with self.reading(name, region):
            rows = self._warehouse.fetch(part.spans(Period(self._options.start, self._options.end)))
        self.executions += sum(int(executions or 0) for *_, executions in rows)
        days = sorted(Span(from_micros(int(first)), from_micros(int(last))) for first, last, _ in rows)
        if days:
            start, end = days[0].start, days[-1].end
            self.start, self.end = min(start, self.start or start), max(end, self.end or end)
        return days

    def add_outside(self, name: str, part: LogSql, region: str | None) -> None:
        """Take in further reads, which say nothing of the time that the log covers."""
        self._parts.setdefault(region, {})[name] = part

    @contextmanager
    def reading(self, name: str, region: str | None) -> Iterator[None]:
        """Turns a refusal into an error that names the grant."""
        try:
            with self._warehouse.in_region(region):
                yield
        except AccessDeniedError as error:
            raise AccessDeniedError(f"To read {name}, the connection needs {self._grant}. {error}") from error

    def shortfall(self) -> str | None:
        """Why the log does not cover the window, if it does not."""
        return next(iter(self.omissions), None) or self._uncovered()

    def _uncovered(self) -> str | None:
        options = self._options
        if self.start is None or self.end is None:
            return "The log is empty, so it does not cover the window."
        if self._delay > options.length:
            return f"The log is up to {spell_length(self._delay)} late, so it does not cover a shorter window."
        if self.start > options.start:
            return f"The log does not cover the window: it starts only at {spell_time(self.start)}."
        if self.end < options.start:
            return f"The log does not cover the window: it ends before it, at {spell_time(self.end)}."
        if options.end - self.end > options.lag:
            return (
                f"The log does not cover the window: it ends at {spell_time(self.end)}, more than max_log_lag "
                f"({spell_length(options.lag)}) too early."
            )
        if self.gaps:
            gap = self.gaps[-1]
            return f"The log has a gap between {spell_time(gap.start)} and {spell_time(gap.end)}. {gap.reason}"
        return None

    def window(self) -> Iterator[Entry]:
        """What users ran in the window."""
        return self._entries(Scan.window, lambda part: part)

    def rest(self, keywords: list[str]) -> Iterator[Entry]:
        """The other entries, at least those that hold a keyword or change a name."""
        return self._entries(lambda scan: scan.rest(keywords), lambda part: part.texts())

    def _entries(self, query: Callable[[Scan], str], choose: Callable[[LogSql], LogSql | None]) -> Iterator[Entry]:
        for region, parts in self._parts.items():
            sql = query(Scan(self._warehouse.dialect, list(filter(None, map(choose, parts.values()))), self._options))
            with self.reading(", ".join(parts), region):
                yield from map(_as_entry, self._warehouse.stream(sql))

    def longer_than(self, length: int) -> list[tuple[int, int]]:
        """For each part that kept texts of more characters, the first and last time of one, in microseconds."""
        found = []
        for region, parts in self._parts.items():
            for name, part in parts.items():
                if texts := part.texts():
                    with self.reading(name, region):
                        found += self._warehouse.fetch(texts.longer_than(length))
        return [(int(first), int(last)) for first, last in found if first is not None]

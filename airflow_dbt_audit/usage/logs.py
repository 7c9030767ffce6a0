"""Find the query log, learn what time it covers, and stream its entries."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.types import MOMENTS
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.dialects.usage_log import LogSql, from_micros
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.reports.usage import spell_length, spell_time
from airflow_dbt_audit.usage.options import Options
from airflow_dbt_audit.usage.results import Gap
from airflow_dbt_audit.usage.scan import Entry, Scan
from airflow_dbt_audit.usage.snapshot_tables import SnapshotTables, holds_snapshots
from airflow_dbt_audit.usage.surroundings import describe, looker
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse


class QueryLog:
    """One log table, or all of the warehouse's own logs that a check searches."""

    def __init__(self, warehouse: Warehouse, options: Options, grant: str, delay: timedelta = timedelta(0)) -> None:
        self._warehouse, self._options, self._grant, self._delay = warehouse, options, grant, delay
        self._parts: dict[str | None, dict[str, LogSql]] = {}
        self.start: datetime | None = None
        self.end: datetime | None = None
        #: All executions in the window, whoever sent them.
        self.executions = 0
        self.gaps: list[Gap] = []
        self.projects: tuple[str, ...] = ()
        #: Whether one entry may stand for tables of the same name in several schemas.
        self.merges_schemas = False

    @property
    def source(self) -> str:
        return ", ".join(name for parts in self._parts.values() for name in parts)

    @property
    def regions(self) -> tuple[str, ...]:
        return tuple(filter(None, self._parts))

    @property
    def keeps_first_text(self) -> bool:
        return any(part.keeps_first_text for parts in self._parts.values() for part in parts.values())

    def add(self, name: str, part: LogSql, region: str | None = None) -> bool:
        """Take in one table or view. Returns whether it has any row."""
        _check_columns(name, part)
        self._parts.setdefault(region, {})[name] = part
        with self.reading(name, region):
            [(first, last, executions)] = self._warehouse.fetch(part.span(self._options.window))
        self.executions += int(executions or 0)
        if first is not None:
            start, end = from_micros(int(first)), from_micros(int(last))
            self.start, self.end = min(start, self.start or start), max(end, self.end or end)
        return first is not None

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
        options = self._options
        if self.start is None or self.end is None:
            return "The log is empty, so it does not cover the window."
        if self._delay > options.length:
            return f"The log is up to {spell_length(self._delay)} late, so it does not cover a shorter window."
        if self.start > options.start:
            return f"The log does not cover the window: it starts only at {spell_time(self.start)}."
        if self.end < options.start:
            return f"The log does not cover the window: it ends before it, at {spell_time(self.end)}."
        if options.as_of - self.end > options.max_log_lag:
            return (
                f"The log does not cover the window: it ends at {spell_time(self.end)}, more than max_log_lag "
                f"({spell_length(options.max_log_lag)}) too early."
            )
        if self.gaps:
            gap = self.gaps[-1]
            return f"The log has a gap between {spell_time(gap.start)} and {spell_time(gap.end)}. {gap.reason}"
        return None

    def entries(self, query: Callable[[Scan], str]) -> Iterator[Entry]:
        """Run one of a scan's queries in each region."""
        for region, parts in self._parts.items():
            sql = query(Scan(self._warehouse.dialect, list(parts.values()), self._options))
            with self.reading(", ".join(parts), region):
                yield from map(Entry._make, self._warehouse.stream(sql))


def check_log_choice(warehouse: Warehouse, options: Options) -> None:
    """Refuse, before any query, what this warehouse's log cannot give."""
    usage, title = warehouse.dialect.usage, warehouse.dialect.title
    if (options.projects or options.regions) and not usage.has_projects:
        raise InputError(f"{title} has one query log, so it takes neither projects nor regions.")
    if options.log_table:
        return
    if usage.retention is None:
        snapshots = ", or one that QueryLogSnapshotOperator fills" if usage.counters else ""
        raise InputError(
            f"{title} keeps no query log. Give log_table: a table with query_text and start_time{snapshots}."
        )
    if options.length > usage.retention:
        raise InputError(
            f"{title} keeps its query log for {usage.retention.days} days, so the window cannot be "
            f"{spell_length(options.length)}. Shorten it, or give a log_table that goes back further."
        )


def open_log_table(catalog: Catalog, options: Options, name: str, manifest: Manifest | None) -> QueryLog:
    """The table that the user named: a log of their own, a copy of the warehouse's, or our snapshots."""
    dialect, table = catalog.warehouse.dialect, catalog.table(relation_of(name, manifest))
    label, columns = catalog.label(table.relation), {column.name.strip().lower(): column for column in table.columns}
    query_log = QueryLog(catalog.warehouse, options, grant="SELECT on it and the use of its schema")
    if not holds_snapshots(columns):
        query_log.add(label, dialect.usage.log(dialect.table(table.relation), columns))
        return query_log
    snapshots = SnapshotTables(catalog, label)
    with query_log.reading(snapshots.runs.label, None):
        runs = snapshots.read_runs()
    query_log.add(label, snapshots.log(columns))
    # Either table may have been pruned or dropped without the other, so only the time that both have is covered.
    query_log.start, query_log.end = (
        (max(query_log.start, runs[0].at), runs[-1].at) if query_log.start and runs else (None, None)
    )
    for run in runs:
        if run.previous_at and run.previous_at < options.as_of and run.at > options.start:
            query_log.gaps += run.gaps(options.exclude_users)
            query_log.merges_schemas |= run.merges_schemas
    return query_log


def open_own_log(
    catalog: Catalog, options: Options, databases: Sequence[str], regions: Sequence[str], warnings: list[str]
) -> QueryLog:
    """The warehouse's own log. ``databases`` and ``regions`` are where the models lie."""
    warehouse, usage = catalog.warehouse, catalog.warehouse.dialect.usage
    query_log, look = QueryLog(warehouse, options, usage.grant, usage.delay), looker(warehouse)
    if usage.has_projects:
        query_log.projects = options.projects or tuple(sorted({*databases, catalog.namespace.database or databases[0]}))
    searched: Sequence[str | None] = sorted({*regions, *options.regions})
    for region in searched or [None]:
        for name, view in usage.own_logs(query_log.projects, region).items():
            with query_log.reading(name, region):
                part = usage.log(view, describe(warehouse, view), look)
            if not query_log.add(name, part, region):
                warnings.append(f"{name} has no rows.")
    return query_log


def _check_columns(name: str, part: LogSql) -> None:
    columns = part.columns
    for needed in (part.text_column, part.time_column):
        if needed not in columns:
            raise InputError(
                f"{name} is not a query log: it has no column {needed}.{nearest(needed, columns)} "
                "A log_table needs query_text and start_time; a view can rename them."
            )
    time = part.columns[part.time_column]
    if time.type.kind not in MOMENTS:
        raise InputError(
            f"In {name}, {time.name} is {time.type.sql}, not a timestamp. Cast it in a view, and name that."
        )

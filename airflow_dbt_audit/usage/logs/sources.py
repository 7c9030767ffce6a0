"""Find and open the query log that a check is to read. A warehouse with logs of its own subclasses ``LogSources``."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from pkgutil import resolve_name
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import spell_length
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.usage.logs.gaps import silent_times
from airflow_dbt_audit.usage.logs.query_log import LogTable, QueryLog, read_log, reading_log
from airflow_dbt_audit.usage.models.scope_reader import by_lower_name, describe
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogScope
from airflow_dbt_audit.warehouse.dialect.usage import Columns

_HOLE = "It has no row for that time. Load what is missing, or raise max_log_lag if nothing ran for so long."


def log_sources(warehouse: Warehouse) -> type["LogSources"]:
    sources: type[LogSources] = resolve_name(warehouse.dialect.usage.log_sources)
    return sources


def holds_snapshots(columns: Columns) -> bool:
    """Tell whether ``snapshot_query_log`` wrote a log table."""
    return columns.keys() >= {"counted_since", "calls", "format_version"}


class LogSources:
    """This class reads a log table, which is all that a warehouse without a log of its own offers."""

    #: The warehouse's query history goes back this far. A subclass that sets it overrides ``open_history``.
    retention: ClassVar[timedelta | None] = None
    #: A role needs this to read that history. The words follow "needs".
    grant: ClassVar[str] = ""
    #: That history is split by project and region.
    has_projects: ClassVar[bool] = False
    #: The server writes log files. A subclass that sets this overrides ``open_files``.
    has_files: ClassVar[bool] = False
    #: The warehouse counts its statements, and snapshots of that make a log. It then overrides ``take_snapshot``.
    has_counters: ClassVar[bool] = False
    #: Where there is no history, these words say what to give in its place.
    alternatives: ClassVar[str] = "log_table: a table with query_text and start_time"
    #: These sentences say which reads none of the warehouse's logs can show.
    blind_spots: ClassVar[tuple[str, ...]] = ()

    def __init__(self, catalog: Catalog, arguments: UsageArguments) -> None:
        self.catalog, self.arguments = catalog, arguments
        self.warehouse, self.dialect = catalog.warehouse, catalog.warehouse.dialect

    def check_arguments(self) -> None:
        """Refuse, before any query, what this warehouse's logs cannot give."""
        arguments, title = self.arguments, self.dialect.title
        if (arguments.projects or arguments.regions or arguments.projects_complete) and not self.has_projects:
            raise InputError(f"{title} has one query log, so it takes neither projects nor regions.")
        if arguments.log_files and not self.has_files:
            raise InputError(f"{title} writes no log files that log_files can read. Give log_table.")
        if arguments.log_table or arguments.log_files:
            return
        if self.retention is None:
            raise InputError(f"{title} keeps no query log. Give {self.alternatives}.")
        if arguments.length > self.retention:
            raise InputError(
                f"{title} keeps its query log for {self.retention.days} days, so the window cannot be "
                f"{spell_length(arguments.length)}. Shorten it, or give a log_table that goes back further."
            )

    @classmethod
    def take_snapshot(cls, warehouse: Warehouse, log_table: str) -> SnapshotResult:
        """Store the warehouse's statement counters, if it has some."""
        instead = "reads its own log" if cls.retention else "takes a log_table that you fill"
        title = warehouse.dialect.title
        raise InputError(f"{title} has no statement counters to snapshot. There, check_usage {instead}.")

    @contextmanager
    def open(self, manifest: Manifest | None, scopes: Sequence[CatalogScope]) -> Iterator[QueryLog]:
        """Open the log that the arguments choose, for as long as the block lasts. ``scopes`` hold the models."""
        if self.arguments.log_table:
            table = self.catalog.table(relation_of(self.arguments.log_table, manifest))
            columns = by_lower_name(table.columns)
            with self.open_table(table.relation, columns) as query_log:
                yield self._with_policies(query_log, table.relation, columns)
        elif self.arguments.log_files:
            with self.open_files() as query_log:
                yield query_log
        else:
            yield self.open_history(scopes)

    def open_table(self, relation: Relation, columns: Columns) -> AbstractContextManager[QueryLog]:
        """Open a table that somebody loads, in which a silent day is a gap."""
        name = self.catalog.label(relation)
        if holds_snapshots(columns):
            raise InputError(f"{name} holds log snapshots. Check them on the connection that took them.")
        table = LogTable(name, self.dialect.usage.log(self.dialect.table(relation), columns))
        query_log = read_log(self.warehouse, self.arguments, [table])
        return nullcontext(replace(query_log, gaps=silent_times(query_log.days[name], self.arguments, _HOLE)))

    def open_files(self) -> AbstractContextManager[QueryLog]:
        raise NotImplementedError

    def open_history(self, scopes: Sequence[CatalogScope]) -> QueryLog:
        raise NotImplementedError

    def history_columns(self, name: str, view: exp.Table, region: str | None = None) -> Columns:
        with reading_log(self.warehouse, name, self.grant, region):
            return describe(self.warehouse, view)

    def read_history(self, tables: Sequence[LogTable]) -> QueryLog:
        query_log = read_log(self.warehouse, self.arguments, tables, self.grant)
        return replace(
            query_log, warnings=[f"{name} has no rows." for name, days in query_log.days.items() if not days]
        )

    def _with_policies(self, query_log: QueryLog, table: Relation, columns: Columns) -> QueryLog:
        """A mask matters only on the text. One on the user merely counts more queries as people's."""
        texts = [
            self.dialect.column(columns[name].name) for name in ("query_text", "query", "message") if name in columns
        ]
        policies = self.warehouse.policies(self.dialect.sql("SELECT {texts} FROM {table}", texts=texts, table=table))
        hidden = [
            f"The log may lack queries, since {policy} applies to this connection. Read it with a role that sees all."
            for policy in policies.found
        ]
        blind_spots = [*query_log.blind_spots, *policies.unchecked]
        return replace(query_log, relation=table, omissions=[*query_log.omissions, *hidden], blind_spots=blind_spots)

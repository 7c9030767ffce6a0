"""The tables in which snapshots of a warehouse's statement counters are kept."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.results.usage import Gap
from airflow_dbt_audit.usage.logs.snapshots.table_scans import Changes, Name, TableScans
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, LogSql, Period
from airflow_dbt_audit.warehouse.stored_table import Shape, StoredTable
from airflow_dbt_audit.warehouse.writes import Insert, Step

FORMAT_VERSION = 1

_STATEMENT = dict.fromkeys(("user_name", "database_name", "query_id"), Kind.TEXT)
_CALLS = Shape(
    "query log snapshot table",
    {
        "start_time": Kind.TIMESTAMPTZ,
        "counted_since": Kind.TIMESTAMPTZ,
        **_STATEMENT,
        "query_text": Kind.TEXT,
        "calls": Kind.INTEGER,
        "format_version": Kind.INTEGER,
    },
)
_RUNS = Shape(
    "list of query log snapshots",
    {
        "snapshot_at": Kind.TIMESTAMPTZ,
        "previous_at": Kind.TIMESTAMPTZ,
        "stats_reset": Kind.TIMESTAMPTZ,
        "evictions": Kind.INTEGER,
        "is_counting": Kind.BOOLEAN,
        "merges_schemas": Kind.BOOLEAN,
        "losses": Kind.TEXT,
        "format_version": Kind.INTEGER,
        "snapshot_number": Kind.INTEGER,
        "calls": Kind.INTEGER,
        "table_scans": Kind.TEXT,
    },
    optional=("snapshot_number", "calls", "table_scans"),
)
_SCANS = Shape(
    "table of scan counters",
    {
        "schema_name": Kind.TEXT,
        "table_name": Kind.TEXT,
        "table_id": Kind.INTEGER,
        "state": Kind.TEXT,
        "scans": Kind.INTEGER,
        "is_named": Kind.BOOLEAN,
        "format_version": Kind.INTEGER,
    },
)
_COUNTERS = Shape("table of statement counters", {**_STATEMENT, "calls": Kind.INTEGER, "format_version": Kind.INTEGER})

_READ_RUNS = """
SELECT {format_version}, {snapshot_at}, {previous_at}, {stats_reset}, {evictions}, {is_counting}, {merges_schemas},
  {losses}, {snapshot_number}, {calls}, CASE WHEN {snapshot_at} > {since} THEN {table_scans} END
FROM {table} ORDER BY {snapshot_at}
"""
_READ_SCANS = "SELECT {schema_name}, {table_name}, {table_id}, {state}, {scans}, {is_named} FROM {table}"


class Statement(NamedTuple):
    """What a counter counts."""

    user: str
    database: str
    query_id: str


class Loss(NamedTuple):
    """A reason why calls may be missing between two snapshots."""

    reason: str
    #: Whose calls; None if anyone's.
    user: str | None = None
    #: Whether a setting kept them from being counted, which leaves the counts of scans as they are.
    is_setting: bool = False


class Run(NamedTuple):
    """One snapshot."""

    at: datetime
    previous_at: datetime | None
    stats_reset: datetime | None
    #: None where the server does not count them, and there may have been some.
    evictions: int | None
    is_counting: bool
    merges_schemas: bool
    losses: Sequence[Loss] = ()
    #: These are None in the snapshots of the first release. The first two show where rows were deleted.
    number: int | None = None
    calls: int | None = None
    scans: Changes | None = None

    def losses_of_users(self, excluded_users: Collection[str]) -> list[Loss]:
        """What was lost since the previous snapshot, unless it would have been excluded anyway."""
        excluded = {user.lower() for user in excluded_users}
        return [loss for loss in self.losses if loss.user is None or loss.user.lower() not in excluded]

    def gaps(self, excluded_users: Collection[str] = ()) -> list[Gap]:
        return [Gap(self.previous_at or self.at, self.at, loss.reason) for loss in self.losses_of_users(excluded_users)]


def holds_snapshots(columns: Columns) -> bool:
    """Whether a log table is one of ours."""
    return columns.keys() >= {"counted_since", "calls", "format_version"}


class _SnapshotLog(LogSql):
    """A row's calls happened at some time between two snapshots, and count for any window that this overlaps."""

    keeps_first_text = True
    may_cut_texts = False

    def within(self, period: Period, time_column: str | None = None) -> exp.Expr:
        return self.builder.template(
            "{plainly} OR ({since} < {end} AND {at} > {end})",
            plainly=super().within(period),
            since=self.column("counted_since"),
            at=self.column("start_time"),
            end=period.end,
        )

    def calls(self) -> exp.Expr:
        return self.column("calls")

    def fields(self) -> dict[str, exp.Expr]:
        is_ours = self.builder.template(
            "{user} = CURRENT_USER AND {text} LIKE {marked}",
            user=self.column("user_name"),
            text=self.column("query_text"),
            marked=f"%{COMMENT}%",
        )
        return super().fields() | {"entry_id": self.no_text(), "is_ours": is_ours}


class SnapshotTables:
    """The calls between snapshots, the list of snapshots, and the counters as the last one saw them."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.calls = StoredTable.open(catalog, name, _CALLS)
        self.runs = self.calls.companion("snapshots", _RUNS)
        self.counters = self.calls.companion("counters", _COUNTERS)
        self.scans = self.calls.companion("scans", _SCANS)

    def create(self) -> None:
        for table in (self.calls, self.runs, self.counters, self.scans):
            table.create()

    def log(self, columns: Columns) -> LogSql:
        """The calls, as a query log."""
        dialect = self.calls.dialect
        return _SnapshotLog(dialect.usage, dialect.table(self.calls.relation), columns)

    def read_runs(self, scans_since: datetime) -> list[Run]:
        """Every snapshot, oldest first. The earlier ones come without their scans, which are many."""
        runs = []
        for version, *times, evictions, is_counting, merges, losses, number, calls, scans in self.runs.fetch(
            _READ_RUNS, since=scans_since
        ):
            self.runs.check_version(version, FORMAT_VERSION)
            at, previous_at, reset = (time and as_utc(time) for time in times)
            lost = [Loss(loss["reason"], loss["user"], loss.get("is_setting", False)) for loss in json.loads(losses)]
            changes = Changes.from_json(scans) if scans else None
            runs.append(Run(at, previous_at, reset, evictions, is_counting, merges, lost, number, calls, changes))
        return runs

    def read_scans(self) -> dict[Name, TableScans]:
        """The tables at the last snapshot."""
        return {(schema, name): TableScans(*fields) for schema, name, *fields in self.scans.fetch(_READ_SCANS)}

    def read_counters(self) -> dict[Statement, int]:
        """The counters at the last snapshot."""
        rows = self.counters.fetch("SELECT {user_name}, {database_name}, {query_id}, {calls} FROM {table}")
        return {Statement(*statement): calls for *statement, calls in rows}

    def record(
        self,
        run: Run,
        counters: Mapping[Statement, int],
        calls: Mapping[Statement, int],
        texts: Mapping[Statement, str | None],
        scans: Mapping[Name, TableScans],
    ) -> list[Step]:
        """The steps that store one snapshot."""
        rows = [(run.at, run.previous_at, *key, texts[key], count, FORMAT_VERSION) for key, count in calls.items()]
        losses = json.dumps([loss._asdict() for loss in run.losses])
        state = run.at, run.previous_at, run.stats_reset, run.evictions, run.is_counting, run.merges_schemas
        changes = run.scans.to_json() if run.scans else None
        return [
            Insert(self.calls, rows),
            Insert(self.runs, [(*state, losses, FORMAT_VERSION, run.number, run.calls, changes)]),
            self.scans.sql("DELETE FROM {table} WHERE TRUE"),
            Insert(self.scans, [(*name, *table, FORMAT_VERSION) for name, table in scans.items()]),
            self.counters.sql("DELETE FROM {table} WHERE TRUE"),
            Insert(self.counters, [(*key, count, FORMAT_VERSION) for key, count in counters.items()]),
        ]

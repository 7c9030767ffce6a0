"""The snapshots of pg_stat_statements are kept in these tables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.results.query_log import Gap
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, Step
from airflow_dbt_audit.warehouses.postgres.logs.table_scans import ScanChanges, SchemaAndName, TableScans

FORMAT_VERSION = 1

_STATEMENT = dict.fromkeys(("user_name", "database_name", "query_id"), Kind.TEXT)
_CALLS = TableDefinition(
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
_RUNS = TableDefinition(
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
_SCANS = TableDefinition(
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
_COUNTERS = TableDefinition(
    "table of statement counters", {**_STATEMENT, "calls": Kind.INTEGER, "format_version": Kind.INTEGER}
)

_READ_RUNS = """
SELECT {format_version}, {snapshot_at}, {previous_at}, {stats_reset}, {evictions}, {is_counting}, {merges_schemas},
  {losses}, {snapshot_number}, {calls}, CASE WHEN {snapshot_at} > {since} THEN {table_scans} END
FROM {table} ORDER BY {snapshot_at}
"""
_READ_SCANS = "SELECT {schema_name}, {table_name}, {table_id}, {state}, {scans}, {is_named} FROM {table}"


class CountedStatement(NamedTuple):
    """Each of these has a counter of its own."""

    user: str
    database: str
    query_id: str


class LostCalls(NamedTuple):
    """For this reason, calls may be missing between two snapshots."""

    reason: str
    #: The calls are this user's, or anyone's if it is None.
    user: str | None = None
    #: A setting kept them from being counted, which leaves the counts of scans as they are.
    is_setting: bool = False


class LogSnapshot(NamedTuple):
    """The list of snapshots has a row for each."""

    at: datetime
    previous_at: datetime | None
    stats_reset: datetime | None
    #: This is None where the server does not count them, and there may have been some.
    evictions: int | None
    is_counting: bool
    merges_schemas: bool
    losses: Sequence[LostCalls] = ()
    #: These are None in the snapshots of the first release. The first two show where rows were deleted.
    number: int | None = None
    calls: int | None = None
    scans: ScanChanges | None = None

    def gaps(self, losses: Iterable[LostCalls]) -> list[Gap]:
        return [Gap(self.previous_at or self.at, self.at, loss.reason) for loss in losses]


class SnapshotTables:
    """These hold the calls between snapshots, the list of snapshots, and the counters as the last one saw them."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.calls = StoredTable.open(catalog, name, _CALLS)
        self.runs = self.calls.companion("snapshots", _RUNS)
        self.counters = self.calls.companion("counters", _COUNTERS)
        self.scans = self.calls.companion("scans", _SCANS)

    def create(self) -> None:
        for table in (self.calls, self.runs, self.counters, self.scans):
            table.create()

    def read_runs(self, scans_since: datetime) -> list[LogSnapshot]:
        """Return every snapshot, oldest first. The earlier ones come without their scans, which are many."""
        runs = []
        for version, *times, evictions, is_counting, merges, losses, number, calls, scans in self.runs.fetch(
            _READ_RUNS, since=scans_since
        ):
            self.runs.check_version(version, FORMAT_VERSION)
            at, previous_at, reset = (time and as_utc(time) for time in times)
            lost = [
                LostCalls(loss["reason"], loss["user"], loss.get("is_setting", False)) for loss in json.loads(losses)
            ]
            changes = ScanChanges.from_json(scans) if scans else None
            runs.append(
                LogSnapshot(at, previous_at, reset, evictions, is_counting, merges, lost, number, calls, changes)
            )
        return runs

    def read_scans(self) -> dict[SchemaAndName, TableScans]:
        """Return the tables at the last snapshot."""
        return {(schema, name): TableScans(*fields) for schema, name, *fields in self.scans.fetch(_READ_SCANS)}

    def read_counters(self) -> dict[CountedStatement, int]:
        """Return the counters at the last snapshot."""
        rows = self.counters.fetch("SELECT {user_name}, {database_name}, {query_id}, {calls} FROM {table}")
        return {CountedStatement(*statement): calls for *statement, calls in rows}

    def record(
        self,
        run: LogSnapshot,
        counters: Mapping[CountedStatement, int],
        calls: Mapping[CountedStatement, int],
        texts: Mapping[CountedStatement, str | None],
        scans: Mapping[SchemaAndName, TableScans],
    ) -> list[Step]:
        """Return the steps that store one snapshot."""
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

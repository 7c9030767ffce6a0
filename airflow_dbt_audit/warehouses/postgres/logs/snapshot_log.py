"""Read stored snapshots as a query log, with their gaps and with what the scan counters prove."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from sqlglot import exp

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.results.query_log import Gap
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.logs.gaps import TimeSpan
from airflow_dbt_audit.usage.logs.query_log import LogTable, QueryLog, read_log, reading_log
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage import Columns, LogSql, Period
from airflow_dbt_audit.warehouses.postgres.logs.snapshot_tables import LogSnapshot, LostCalls, SnapshotTables
from airflow_dbt_audit.warehouses.postgres.logs.table_scans import ScanCounts

log = logging.getLogger(__name__)

_DELETED = "Rows of the snapshot tables were deleted."
_UNEXPLAINED = (
    "The server counted scans of it, or of a table under it, that no statement in pg_stat_statements accounts for. "
    "A trigger, a foreign key, a failed query or a session that turned counting off may have read it."
)
_ALIASED_AS_OTHER = (
    "From Postgres 18, a query that gives a table another table's name as its alias may be counted for that other "
    "table. The scan counters show this only for a table that no other statement names. log_files has whole texts."
)
_DOUBT_WORDING = {
    DoubtCause.MERGED: (
        "from Postgres 18, pg_stat_statements counts tables of one name or alias as one, and the table's scan counters "
        "do not rule a read out (check with log_files, the server's own log)"
    ),
    DoubtCause.STAR: "pg_stat_statements counts a * and the list of all columns as one, and keeps the first text",
}
# A session that falls idle reports its scans within ten seconds. Other roles' times may be hidden.
_SECONDS_TO_REPORT = """
SELECT MAX({most} - GREATEST(0, date_part('epoch', clock_timestamp() - LEAST(state_change, {moment}))))
FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
  AND COALESCE(backend_start < {moment}, TRUE)
"""
_REPORTS_WITHIN = 11


class _SnapshotLogSql(LogSql):
    """A row's calls happened at some time between two snapshots, and count for any window that this overlaps."""

    keeps_first_text = True
    may_cut_texts = False

    def within(self, period: Period) -> exp.Expr:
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


def read_snapshots(catalog: Catalog, arguments: UsageArguments, name: str, columns: Columns) -> QueryLog:
    """Open the snapshot tables of that name."""
    tables, dialect = SnapshotTables(catalog, name), catalog.warehouse.dialect
    with reading_log(catalog.warehouse, tables.runs.label):
        runs = tables.read_runs(arguments.start)
    sql = _SnapshotLogSql(dialect.usage, dialect.table(tables.calls.relation), columns)
    calls = read_log(catalog.warehouse, arguments, [LogTable(name, sql)])
    within = [run for run in runs if run.previous_at and run.previous_at < arguments.end and run.at > arguments.start]
    # Either table may have been pruned or dropped without the other, so only the time that both have is covered.
    covered = TimeSpan(max(calls.covered.start, runs[0].at), runs[-1].at) if calls.covered and runs else None
    stored = replace(calls, covered=covered, gaps=_deleted(runs, within, calls.executions, arguments))
    scans_tell = stored.shortfall is None and within and all(_has_all_scans(run, arguments) for run in within)
    merges_tables = any(run.merges_schemas for run in within)
    relation = partial(Relation, tables.calls.relation.database)
    # Calls that were lost would account for any scan. They are a gap, or else an excluded role's.
    unexplained = [name for run in within if run.scans and not run.losses for name in run.scans.unexplained]
    return replace(
        stored,
        gaps=[*stored.gaps, *(gap for run in within for gap in run.gaps(_losses(run, arguments)))],
        merges_tables=merges_tables,
        blind_spots=[_ALIASED_AS_OTHER] if merges_tables else [],
        doubt_wording=_DOUBT_WORDING,
        renames=[
            (relation(*old), relation(*new), run.at) for run in runs if run.scans for old, new in run.scans.renamed
        ],
        table_omissions={relation(*name): _UNEXPLAINED for name in unexplained},
        unread_tables=partial(_unread, tables, runs[runs.index(within[0]) :]) if scans_tell else set,
    )


def _losses(run: LogSnapshot, arguments: UsageArguments) -> list[LostCalls]:
    """Return what was lost since the previous snapshot, unless it would have been excluded anyway."""
    return [loss for loss in run.losses if not arguments.excludes(loss.user)]


def _has_all_scans(run: LogSnapshot, arguments: UsageArguments) -> bool:
    return run.scans is not None and all(loss.is_setting for loss in _losses(run, arguments))


def _unread(tables: SnapshotTables, runs: Sequence[LogSnapshot]) -> set[Relation]:
    """A session reports its scans late, so those that the last snapshot stored must still stand.

    ``runs`` go on past the window, since a table that came after it must not pass for unread.
    """
    warehouse = tables.calls.warehouse
    touched = {name for run in runs if run.scans for name in run.scans.touched}
    with reading_log(warehouse, tables.scans.label):
        stored = {name: each.state for name, each in tables.read_scans().items() if each.state and name not in touched}
    if not stored:
        return set()
    [(seconds,)] = warehouse.fetch(warehouse.dialect.sql(_SECONDS_TO_REPORT, most=_REPORTS_WITHIN, moment=runs[-1].at))
    if (seconds or 0) > 0:
        log.info("Waiting %.0f seconds for open sessions to report their scans.", seconds)
        time.sleep(float(seconds))
    now, database = ScanCounts(warehouse).tables(()), tables.calls.relation.database
    return {Relation(database, *name) for name, table in now.items() if table.state == stored.get(name, "")}


def _deleted(
    runs: Sequence[LogSnapshot], within: Sequence[LogSnapshot], stored_calls: int, arguments: UsageArguments
) -> list[Gap]:
    gaps = [
        Gap(before.at, after.at, _DELETED)
        for before, after in pairwise(runs)
        if before.number and after.number and after.number > before.number + 1
        if before.at < arguments.end and after.at > arguments.start
    ]
    if sum(run.calls or 0 for run in within) > stored_calls:
        gaps.append(Gap(within[0].previous_at or within[0].at, within[-1].at, _DELETED))
    return gaps

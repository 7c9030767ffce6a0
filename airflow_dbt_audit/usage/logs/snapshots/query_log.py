"""Read stored snapshots as a query log, with their gaps and with what the scan counters prove."""

import logging
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.results.usage import Gap
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.logs.snapshots.table_scans import Name, ScanCounts
from airflow_dbt_audit.usage.logs.snapshots.tables import Run, SnapshotTables
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns
from airflow_dbt_audit.warehouse.protocol import Warehouse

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


def open_snapshots(
    query_log: QueryLog, catalog: Catalog, options: UsageArguments, label: str, columns: Columns
) -> None:
    """Fill an empty log from the snapshot tables of that name."""
    tables = SnapshotTables(catalog, label)
    with query_log.reading(tables.runs.label, None):
        runs = tables.read_runs(options.start)
    query_log.add(label, tables.log(columns))
    # Either table may have been pruned or dropped without the other, so only the time that both have is covered.
    query_log.start, query_log.end = (
        (max(query_log.start, runs[0].at), runs[-1].at) if query_log.start and runs else (None, None)
    )
    within = [run for run in runs if run.previous_at and run.previous_at < options.end and run.at > options.start]
    query_log.gaps += _deleted(runs, within, query_log.executions, options)
    is_spanned = query_log.shortfall() is None
    query_log.gaps += [gap for run in within for gap in run.gaps(options.exclude_users or ())]
    query_log.merges_tables = any(run.merges_schemas for run in within)
    query_log.blind_spots += [_ALIASED_AS_OTHER] if query_log.merges_tables else []

    database = tables.calls.relation.database
    for run in runs:
        renamed = run.scans.renamed if run.scans else ()
        query_log.renames += [(Relation(database, *old), Relation(database, *new), run.at) for old, new in renamed]
    for run in within:
        # Calls that were lost would account for any scan. They are a gap, or else an excluded role's.
        unexplained = run.scans.unexplained if run.scans and not run.losses else ()
        query_log.doubted |= {Relation(database, *name): _UNEXPLAINED for name in unexplained}
    losses = [loss for run in within for loss in run.losses_of_users(options.exclude_users or ())]
    if is_spanned and within and all(run.scans for run in within) and all(loss.is_setting for loss in losses):
        touched = {name for run in within if run.scans for name in run.scans.touched}
        # The stored counters are the last snapshot's, so a table that came after the window must not pass for unread.
        touched |= {name for run in runs if run.scans and run.at > within[-1].at for name in run.scans.touched}
        query_log.unread = partial(_unread, query_log, tables, catalog.warehouse, touched, runs[-1].at)


def _unread(
    query_log: QueryLog, tables: SnapshotTables, warehouse: Warehouse, touched: Collection[Name], last: datetime
) -> set[Relation]:
    """A session reports its scans late, so those that the last snapshot stored must still stand."""
    with query_log.reading(tables.scans.label, None):
        stored = {name: each.state for name, each in tables.read_scans().items() if each.state and name not in touched}
    if not (stored and (counters := warehouse.dialect.usage.counters)):
        return set()
    if (seconds := float(warehouse.fetch(counters.seconds_to_report(last))[0][0] or 0)) > 0:
        log.info("Waiting %.0f seconds for open sessions to report their scans.", seconds)
        time.sleep(seconds)
    now, database = ScanCounts.read(warehouse, counters).tables(()), tables.calls.relation.database
    return {Relation(database, *name) for name, table in now.items() if table.state == stored.get(name, "")}


def _deleted(runs: Sequence[Run], within: Sequence[Run], stored_calls: int, options: UsageArguments) -> list[Gap]:
    gaps = [
        Gap(before.at, after.at, _DELETED)
        for before, after in pairwise(runs)
        if before.number and after.number and after.number > before.number + 1
        if before.at < options.end and after.at > options.start
    ]
    if sum(run.calls or 0 for run in within) > stored_calls:
        gaps.append(Gap(within[0].previous_at or within[0].at, within[-1].at, _DELETED))
    return gaps

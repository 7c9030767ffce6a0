"""Turn running counters, which have no times, into a query log."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.dialects.usage import CountersSql
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.reports.document import plural
from airflow_dbt_audit.usage.results import SnapshotResult
from airflow_dbt_audit.usage.snapshot_tables import Loss, Run, SnapshotTables, Statement
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.writes import write

log = logging.getLogger(__name__)


class _Reading(NamedTuple):
    run: Run
    counters: dict[Statement, int]
    texts: dict[Statement, str | None]
    uncounted_users: Sequence[str]


def snapshot_query_log(hook: Warehouse, *, log_table: str) -> SnapshotResult:
    """Store how often each statement ran since the last snapshot of Postgres's pg_stat_statements.

    :param log_table: the table to add to, created with its schema on first use. Give ``check_usage`` the same name.
    """
    name, counters = arguments.text("log_table", log_table), hook.dialect.usage.counters
    if counters is None:
        instead = "reads its own log" if hook.dialect.usage.retention else "takes a log_table that you fill"
        raise InputError(f"{hook.dialect.title} has no statement counters to snapshot. There, check_usage {instead}.")
    with hook.session():
        tables = SnapshotTables(Catalog(hook), name)
        # Under the lock, two tasks cannot both store the same calls.
        with hook.exclusive(tables.calls.relation):
            reading = _read(hook, counters)
            tables.create()
            previous = next(reversed(tables.read_runs()), None)
            run, calls = _since(previous, tables.read_counters(), reading)
            write(tables.calls, tables.record(run, reading.counters, calls, reading.texts))
    log.info("Read %s from %s.", plural(len(reading.counters), "counter"), counters.name)
    gaps = run.gaps()
    return SnapshotResult(
        passed=True,
        warnings=tuple(gap.reason for gap in gaps),
        log_table=tables.calls.label,
        snapshot_at=run.at,
        previous_at=run.previous_at,
        statements=sum(map(bool, calls.values())),
        calls=sum(calls.values()),
        gaps=tuple(gaps),
    )


def _read(hook: Warehouse, counters: CountersSql) -> _Reading:
    location = hook.fetch(counters.location)
    if not location:
        raise InputError(f"Connection {hook.conn_id!r} has no {counters.name}. {counters.set_up}")
    [(schema,)] = location
    # The state is read first: a reset or eviction between the two reads then shows at the next snapshot.
    [(at, reset, evictions, is_counting, merges_schemas)] = hook.fetch(counters.state(schema))
    rows = hook.fetch(counters.counts(schema))
    if any(query_id is None for _, _, query_id, _, _ in rows):
        raise AccessDeniedError(
            f"{counters.name} hides other roles' statements from connection {hook.conn_id!r}, so nothing was stored. "
            f"{counters.grant}"
        )
    return _Reading(
        Run(as_utc(at), None, reset and as_utc(reset), evictions, is_counting, merges_schemas),
        {Statement(*key): int(calls) for *key, _, calls in rows},
        {Statement(*key): text for *key, text, _ in rows},
        [user for (user,) in hook.fetch(counters.uncounted_users())],
    )


def _since(previous: Run | None, before: Mapping[Statement, int], now: _Reading) -> tuple[Run, dict[Statement, int]]:
    """The snapshot, and the least number of calls that each statement has had since the previous one."""
    if previous is None:
        # These calls cannot be dated, but their texts still show which tables existed.
        return now.run, dict.fromkeys(now.counters, 0)
    was_reset = now.run.stats_reset != previous.stats_reset
    before = {} if was_reset else before
    calls = {
        statement: count - before.get(statement, 0) if count >= before.get(statement, 0) else count
        for statement, count in now.counters.items()
    }
    losses = (
        [Loss("The counters were reset, by hand or by a crash.")]
        if was_reset
        else _lost_counters(previous, before, now)
    )
    run = now.run._replace(previous_at=previous.at, losses=[*losses, *_uncounted(previous, now)])
    return run, {statement: count for statement, count in calls.items() if count}


def _lost_counters(previous: Run, before: Mapping[Statement, int], now: _Reading) -> list[Loss]:
    if now.run.evictions != previous.evictions:
        return [Loss("The least-run statements were evicted to make room. Raise pg_stat_statements.max.")]
    users = {statement.user for statement, count in before.items() if now.counters.get(statement, 0) < count}
    return [Loss(f"Counters of the role {user} were reset.", user) for user in sorted(users)]


def _uncounted(previous: Run, now: _Reading) -> Iterator[Loss]:
    if not (previous.is_counting and now.run.is_counting):
        yield Loss("Counting was turned off, by pg_stat_statements.track or compute_query_id.")
    for user in now.uncounted_users:
        yield Loss(f"Counting is turned off for the role {user}.", user)

"""Turn running counters, which have no times, into a query log."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.usage import LogSnapshotArguments
from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.reports.document import plural
from airflow_dbt_audit.results.usage import SnapshotResult
from airflow_dbt_audit.usage.logs.snapshots.table_scans import ScanCounts
from airflow_dbt_audit.usage.logs.snapshots.tables import Loss, Run, SnapshotTables, Statement
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage_server import CountersSql
from airflow_dbt_audit.warehouse.protocol import Row, Warehouse
from airflow_dbt_audit.warehouse.writes import write

log = logging.getLogger(__name__)

_SCAN_SETTING = "track_counts"
_TURNS_OFF = re.compile(
    r"\s*+set\s++(?:session\s++|local\s++)?(pg_stat_statements\.track\w*|compute_query_id)\s*+(?:=|to)\s*+"
    r"(?!'?(?:top|all|on|true|auto|default)\b)",
    re.IGNORECASE,
)


class _Reading(NamedTuple):
    run: Run
    counters: dict[Statement, int]
    texts: dict[Statement, str | None]
    #: Role, or None for all, name and value of the settings that turn counting off.
    turned_off: Sequence[Row]
    scans: ScanCounts


@takes(LogSnapshotArguments)
def snapshot_query_log(hook: Warehouse, arguments: LogSnapshotArguments) -> SnapshotResult:
    """Store how often each statement ran since the last snapshot of Postgres's pg_stat_statements."""
    name, counters = arguments.log_table, hook.dialect.usage.counters
    if counters is None:
        instead = "reads its own log" if hook.dialect.usage.retention else "takes a log_table that you fill"
        raise InputError(f"{hook.dialect.title} has no statement counters to snapshot. There, check_usage {instead}.")
    with hook.session():
        tables = SnapshotTables(Catalog(hook), name)
        # Under the lock, two tasks cannot both store the same calls.
        with hook.exclusive(tables.calls.relation):
            reading = _read(hook, counters)
            tables.create()
            previous = next(reversed(tables.read_runs(scans_since=datetime.now(UTC))), None)
            run, calls = _since(previous, tables.read_counters(), reading)
            scans, before = reading.scans.tables(reading.texts[each] or "" for each in calls), tables.read_scans()
            if any(name == _SCAN_SETTING for _, name, _ in reading.turned_off):
                scans = {}
            elif previous and previous.number and before:
                run = run._replace(scans=reading.scans.changes(before, scans))
            run = run._replace(number=(previous.number or 0) + 1 if previous else 1, calls=sum(calls.values()))
            write(tables.calls, tables.record(run, reading.counters, calls, reading.texts, scans))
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
    [(schema, tells_resets)] = location
    # The state is read first: a reset or eviction between the two reads then shows at the next snapshot.
    [(at, reset, evictions, is_counting, merges_schemas)] = hook.fetch(counters.state(schema, tells_resets))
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
        hook.fetch(counters.turned_off),
        ScanCounts.read(hook, counters),
    )


def _since(previous: Run | None, before: Mapping[Statement, int], now: _Reading) -> tuple[Run, dict[Statement, int]]:
    """The snapshot, and the least number of calls that each statement has had since the previous one."""
    if previous is None:
        # These calls cannot be dated, but their texts still show which tables existed.
        return now.run._replace(losses=_turned_off(now)), dict.fromkeys(now.counters, 0)
    was_reset = now.run.stats_reset != previous.stats_reset if now.run.stats_reset else _seems_reset(before, now)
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
    calls = {statement: count for statement, count in calls.items() if count}
    return now.run._replace(previous_at=previous.at, losses=[*losses, *_uncounted(previous, now, calls)]), calls


def _seems_reset(before: Mapping[Statement, int], now: _Reading) -> bool:
    """Where the server does not tell: each snapshot asks it for the time, so that counter grows unless it is reset."""
    own = [each for each, text in now.texts.items() if text and "clock_timestamp()" in text.lower() and COMMENT in text]
    return not any(0 < before.get(statement, 0) < now.counters[statement] for statement in own)


def _lost_counters(previous: Run, before: Mapping[Statement, int], now: _Reading) -> list[Loss]:
    if now.run.evictions is None or now.run.evictions != (previous.evictions or 0):
        return [Loss("The least-run statements were evicted to make room. Raise pg_stat_statements.max.")]
    users = {statement.user for statement, count in before.items() if now.counters.get(statement, 0) < count}
    return [Loss(f"Counters of the role {user} were reset.", user) for user in sorted(users)]


def _turned_off(now: _Reading) -> list[Loss]:
    whose = ((f"the role {user}" if user else "all roles", user, name, value) for user, name, value in now.turned_off)
    return [
        Loss(f"Counting is turned off for {who}, by {name} = {value}.", user, is_setting=True)
        for who, user, name, value in whose
        if name != _SCAN_SETTING
    ]


def _uncounted(previous: Run, now: _Reading, calls: Mapping[Statement, int]) -> Iterator[Loss]:
    if not (previous.is_counting and now.run.is_counting):
        yield Loss("Counting was turned off, by pg_stat_statements.track or compute_query_id.", is_setting=True)
    current = _turned_off(now)
    yield from current
    # A setting that the previous snapshot found held until some time after it.
    for loss in previous.losses:
        if loss.reason.startswith("Counting is turned off") and loss.user not in {each.user for each in current}:
            yield Loss(loss.reason.replace(" is ", " was ", 1), loss.user, is_setting=True)
    for user in sorted({each.user for each in calls if _TURNS_OFF.match(now.texts[each] or "")}):
        yield Loss(f"A session of the role {user} turned counting off.", user, is_setting=True)

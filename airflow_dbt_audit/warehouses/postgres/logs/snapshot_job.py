"""Turn running counters, which have no times, into a query log.

https://www.postgresql.org/docs/current/pgstatstatements.html
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.writes import write
from airflow_dbt_audit.warehouses.postgres.logs.role_settings import ROLE_SETTINGS
from airflow_dbt_audit.warehouses.postgres.logs.snapshot_tables import (
    CountedStatement,
    LogSnapshot,
    LostCalls,
    SnapshotTables,
)
from airflow_dbt_audit.warehouses.postgres.logs.table_scans import ScanCounts

log = logging.getLogger(__name__)

_LOCATION = """
SELECT n.nspname, EXISTS (
  SELECT 1 FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relname = 'pg_stat_statements_info'
)
FROM pg_catalog.pg_extension AS e JOIN pg_catalog.pg_namespace AS n ON n.oid = e.extnamespace
WHERE e.extname = 'pg_stat_statements' AND current_setting('pg_stat_statements.max', true) IS NOT NULL
"""
# From version 18 a statement's id follows each table's alias or bare name, and no longer the table itself:
# https://www.postgresql.org/docs/18/release-18.html
_STATE = """
SELECT clock_timestamp(), i.stats_reset, i.dealloc,
  current_setting('pg_stat_statements.track') <> 'none'
    AND COALESCE(current_setting('compute_query_id', TRUE), 'on') <> 'off',
  CAST(current_setting('server_version_num') AS INT) >= 180000
FROM {info} AS i
"""
_INFO = "SELECT * FROM {schema}.pg_stat_statements_info"
# Version 13 has no pg_stat_statements_info. It evicts a twentieth of the entries, and only once it has no room.
_INFO_BEFORE_14 = """
SELECT CAST(NULL AS TIMESTAMPTZ) AS stats_reset,
  CASE WHEN COUNT(*) < 0.85 * CAST(current_setting('pg_stat_statements.max') AS INT) THEN 0 END AS dealloc
FROM {schema}.pg_stat_statements
"""
# Statements that set up roles and servers keep their passwords in the text, and read no table.
_COUNTS = """
SELECT COALESCE(CAST(r.rolname AS TEXT), CAST(s.userid AS TEXT)), CAST(d.datname AS TEXT), CAST(s.queryid AS TEXT),
  MIN(s.query), SUM(s.calls)
FROM {schema}.pg_stat_statements AS s
JOIN pg_catalog.pg_database AS d ON d.oid = s.dbid AND d.datname = current_database()
LEFT JOIN pg_catalog.pg_roles AS r ON r.oid = s.userid
WHERE COALESCE(s.query, '') !~* {secret}
GROUP BY 1, 2, 3
"""
_SECRET = r"^(\s|/\*[^*]*\*/|--[^\n]*\n)*(create|alter)\s+(role|user|group|server|subscription)\s"
_TURNED_OFF = f"""
SELECT CAST(r.rolname AS TEXT), s.name, s.setting
FROM ({ROLE_SETTINGS}) AS s LEFT JOIN pg_catalog.pg_roles AS r ON r.oid = s.setrole
WHERE s.name IN ('pg_stat_statements.track', 'pg_stat_statements.track_utility', 'compute_query_id', 'track_counts')
  AND s.setting IN ('none', 'off', 'of', 'false', 'f', 'no', 'n', '0')
UNION
SELECT NULL, name, setting FROM pg_catalog.pg_settings
WHERE name IN ('pg_stat_statements.track_utility', 'track_counts') AND setting = 'off'
  AND source NOT IN ('user', 'database user')
ORDER BY 1, 2
"""
_SCAN_SETTING = "track_counts"
_TURNS_OFF = re.compile(
    r"\s*+set\s++(?:session\s++|local\s++)?(pg_stat_statements\.track\w*|compute_query_id)\s*+(?:=|to)\s*+"
    r"(?!'?(?:top|all|on|true|auto|default)\b)",
    re.IGNORECASE,
)


class _Counters(NamedTuple):
    run: LogSnapshot
    counters: dict[CountedStatement, int]
    texts: dict[CountedStatement, str | None]
    #: These settings turn counting off. Each row has the role, or None for all, the name and the value.
    turned_off: Sequence[Row]
    scans: ScanCounts


def take_snapshot(warehouse: Warehouse, name: str) -> SnapshotResult:
    """Store how often each statement ran since the last snapshot in the table of that name."""
    with warehouse.session():
        tables = SnapshotTables(Catalog(warehouse), name)
        # Under the lock, two tasks cannot both store the same calls.
        with warehouse.write_lock(tables.calls.relation):
            reading = _read(warehouse)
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
    log.info("Read %s from pg_stat_statements.", plural(len(reading.counters), "counter"))
    gaps = run.gaps(run.losses)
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


def _read(warehouse: Warehouse) -> _Counters:
    if not (location := warehouse.fetch(_LOCATION)):
        raise InputError(
            f"Connection {warehouse.conn_id!r} has no pg_stat_statements. Add pg_stat_statements to "
            "shared_preload_libraries, restart the server, and run CREATE EXTENSION pg_stat_statements in this "
            "database."
        )
    [(schema_name, tells_resets)], dialect = location, warehouse.dialect
    schema = dialect.identifier(schema_name)
    info = dialect.template(_INFO if tells_resets else _INFO_BEFORE_14, schema=schema)
    # The state is read first: a reset or eviction between the two reads then shows at the next snapshot.
    [(at, reset, evictions, is_counting, merges_schemas)] = warehouse.fetch(dialect.sql(_STATE, info=info))
    rows = warehouse.fetch(dialect.sql(_COUNTS, schema=schema, secret=_SECRET))
    if any(query_id is None for _, _, query_id, _, _ in rows):
        raise AccessDeniedError(
            f"pg_stat_statements hides other roles' statements from connection {warehouse.conn_id!r}, so nothing was "
            "stored. Run GRANT pg_read_all_stats TO the connection's role."
        )
    return _Counters(
        LogSnapshot(as_utc(at), None, reset and as_utc(reset), evictions, is_counting, merges_schemas),
        {CountedStatement(*key): int(calls) for *key, _, calls in rows},
        {CountedStatement(*key): text for *key, text, _ in rows},
        warehouse.fetch(_TURNED_OFF),
        ScanCounts(warehouse),
    )


def _since(
    previous: LogSnapshot | None, before: Mapping[CountedStatement, int], now: _Counters
) -> tuple[LogSnapshot, dict[CountedStatement, int]]:
    """Return the snapshot, and the least number of calls that each statement has had since the previous one."""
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
        [LostCalls("The counters were reset, by hand or by a crash.")]
        if was_reset
        else _lost_counters(previous, before, now)
    )
    calls = {statement: count for statement, count in calls.items() if count}
    return now.run._replace(previous_at=previous.at, losses=[*losses, *_uncounted(previous, now, calls)]), calls


def _seems_reset(before: Mapping[CountedStatement, int], now: _Counters) -> bool:
    """Where the server does not tell: each snapshot asks it for the time, so that counter grows unless it is reset."""
    own = [each for each, text in now.texts.items() if text and "clock_timestamp()" in text.lower() and COMMENT in text]
    return not any(0 < before.get(statement, 0) < now.counters[statement] for statement in own)


def _lost_counters(previous: LogSnapshot, before: Mapping[CountedStatement, int], now: _Counters) -> list[LostCalls]:
    if now.run.evictions is None or now.run.evictions != (previous.evictions or 0):
        return [LostCalls("The least-run statements were evicted to make room. Raise pg_stat_statements.max.")]
    users = {statement.user for statement, count in before.items() if now.counters.get(statement, 0) < count}
    return [LostCalls(f"Counters of the role {user} were reset.", user) for user in sorted(users)]


def _turned_off(now: _Counters) -> list[LostCalls]:
    whose = ((f"the role {user}" if user else "all roles", user, name, value) for user, name, value in now.turned_off)
    return [
        LostCalls(f"Counting is turned off for {who}, by {name} = {value}.", user, is_setting=True)
        for who, user, name, value in whose
        if name != _SCAN_SETTING
    ]


def _uncounted(previous: LogSnapshot, now: _Counters, calls: Mapping[CountedStatement, int]) -> Iterator[LostCalls]:
    if not (previous.is_counting and now.run.is_counting):
        yield LostCalls("Counting was turned off, by pg_stat_statements.track or compute_query_id.", is_setting=True)
    current = _turned_off(now)
    yield from current
    # A setting that the previous snapshot found held until some time after it.
    for loss in previous.losses:
        if loss.reason.startswith("Counting is turned off") and loss.user not in {each.user for each in current}:
            yield LostCalls(loss.reason.replace(" is ", " was ", 1), loss.user, is_setting=True)
    for user in sorted({each.user for each in calls if _TURNS_OFF.match(now.texts[each] or "")}):
        yield LostCalls(f"A session of the role {user} turned counting off.", user, is_setting=True)

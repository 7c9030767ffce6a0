"""Group records into checks, and tell which need someone, what is new, and which did not run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from operator import attrgetter, itemgetter
from statistics import median_low
from typing import NamedTuple

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.history.records import MOST_NAMES, OWN, Record
from airflow_dbt_audit.results.overview import STATUSES, CheckHistory, CheckRun, TableFindings

_DAY = timedelta(days=1)
#: A check is overdue after this many of its usual intervals. A nightly one may thus be three hours late.
_OVERDUE = 1.125
#: A finding that no run has confirmed for so long no longer needs someone today.
_STALE = timedelta(days=7)
#: People start these when they need them, so they are never overdue.
_ON_DEMAND = ("accept", "change_audit", "doctor", "overview", "profile_history", "task")
_RANKS = {status: rank for rank, status in enumerate(STATUSES)}
_NEEDING_SOMEONE = STATUSES[:4]


class Entry(NamedTuple):
    """An entry is a record with the run that left it."""

    checked_at: datetime
    dag_id: str | None
    task_id: str | None
    run_id: str | None
    map_index: int
    record: Record
    report: int | None = None


class LatestRun(NamedTuple):
    """This is the last run of a DAG."""

    run_id: str | None
    started_at: datetime


def check_histories(
    entries: Iterable[Entry], latest_runs: Mapping[str, LatestRun], now: datetime
) -> tuple[CheckHistory, ...]:
    """Return each check with its runs, the worst first."""
    by_check: dict[tuple, dict[object, Entry]] = defaultdict(dict)
    last_of_task = {}
    for entry in sorted(entries, key=attrgetter("checked_at")):
        _, dag_id, task_id, run_id, _, record, _ = entry
        runs = by_check[dag_id, task_id, record.check]
        # The instances of a mapped task may check one subject, and one that passed must not hide one that failed.
        other = runs.pop(run_id, None)
        runs[run_id or len(runs)] = other if other and _RANKS[other.record.status] < _RANKS[record.status] else entry
        last_of_task[dag_id, task_id] = entry

    def was_left_out(entry: Entry) -> bool:
        last, run = last_of_task[entry.dag_id, entry.task_id], latest_runs.get(entry.dag_id or "")
        return run is not None and last.run_id != run.run_id and last.checked_at < run.started_at

    checks, replaced = [], set(_replaced(by_check))
    for key, by_run in by_check.items():
        in_order = list(by_run.values())
        check = _history(in_order, was_left_out(in_order[-1]), now)
        if key in replaced:
            check = replace(check, needs_attention=False, news=(), did_not_run=False)
        checks.append((check, in_order[-1].record))
    return tuple(sorted(_told_once(checks), key=lambda x: (_RANKS[x.last.status], x.subject, x.kind, x.scope)))


def _told_once(checks: Sequence[tuple[CheckHistory, Record]]) -> Iterator[CheckHistory]:
    """A summary needs nobody if each of its failures is that of a task which needs someone for the same run."""
    told = {(x.dag_id, x.last.run_id, x.task_id, x.last.map_index) for x, _ in checks if x.needs_attention}
    for check, record in checks:
        failures = {(check.dag_id, check.last.run_id, *task) for task in record.failed_tasks}
        is_repeated = check.last.run_id and failures and failures <= told
        yield replace(check, needs_attention=False) if is_repeated else check


def _replaced(by_check: Mapping[tuple, dict[object, Entry]]) -> Iterator[tuple]:
    """Yield the checks that another task of the DAG has taken over: it checks the same, later, and never in one run."""
    alike = defaultdict(list)
    for key, runs in by_check.items():
        if (last := next(reversed(runs.values()))).dag_id and last.run_id:
            alike[last.dag_id, last.record.check].append((last.checked_at, key))
    for tasks in alike.values():
        *earlier, latest = (key for _, key in sorted(tasks, key=itemgetter(0)))
        yield from (key for key in earlier if by_check[key].keys().isdisjoint(by_check[latest]))


def _history(runs: Sequence[Entry], was_left_out: bool, now: datetime) -> CheckHistory:
    last, record = runs[-1], runs[-1].record
    gaps = [(later.checked_at - earlier.checked_at) / _DAY for earlier, later in pairwise(runs[-8:])]
    interval, age = max(median_low(gaps or [1]), 1), now - last.checked_at
    is_overdue = age > _OVERDUE * interval * _DAY
    is_scheduled = not all((each.run_id or "").startswith("manual__") for each in runs)
    return CheckHistory(
        kind=record.kind,
        subject=record.subject,
        scope=record.scope,
        dag_id=last.dag_id,
        task_id=last.task_id,
        headline=record.headline,
        needs_attention=record.status in _NEEDING_SOMEONE and not (is_overdue and age > _STALE),
        news=() if is_overdue else tuple(_news(_night_before(runs), record)),
        did_not_run=record.kind not in _ON_DEMAND and (was_left_out or (is_overdue and is_scheduled)),
        interval_days=round(interval, 2),
        runs=tuple(map(_run, runs)),
    )


def _run(entry: Entry) -> CheckRun:
    at, _, _, run_id, map_index, record, report = entry
    by_table = _by_table(record) if record.findings else {}
    return CheckRun(at, run_id, map_index, record.status, record.findings, by_table, report)


def _by_table(record: Record) -> dict[str, TableFindings]:
    return {table: TableFindings(status, len(names)) for table, status, names in record.finding_names if table != OWN}


def _night_before(runs: Sequence[Entry]) -> Record | None:
    """Return the last run that is half a day older than the latest, so that a second look hides no news."""
    older = (each for each in reversed(runs) if runs[-1].checked_at - each.checked_at >= _DAY / 2)
    return next(older, runs[-2]).record if len(runs) > 1 else None


def _news(before: Record | None, now: Record) -> Iterator[str]:
    old, new, had = _names(before) if before else [], _names(now), before.findings if before else 0
    if before and before.status != now.status and _is_serious(before, now):
        yield f"Its status went from {before.status} to {now.status}."
    # Past the limit a name is missing from a record although its finding is not.
    if len(old) < MOST_NAMES and (added := _lacking(new, old)):
        yield f"New: {listing(added)}."
    if before and len(new) < MOST_NAMES and _is_serious(before) and (gone := _lacking(old, new)):
        yield f"Gone: {listing(gone)}."
    if had and now.findings and had != now.findings:
        noun = "differing row" if now.kind == "compare" else "finding"
        yield f"It has {plural(now.findings, noun)}, {'up' if now.findings > had else 'down'} from {had:,}."
    elif not before and not new and _is_serious(now):
        yield f"Its status is {now.status}."


def _lacking(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Give each name once, since findings that differ only in a value of a row have the same."""
    return [name for name in dict.fromkeys(names) if name not in others]


def _is_serious(*records: Record) -> bool:
    return any(record.status in _NEEDING_SOMEONE for record in records)


def _names(record: Record) -> list[str]:
    return [f"{name} in {table}" if table else name for table, _, names in record.finding_names for name in names]

"""Group records into checks, and tell which need someone, what is new, and which did not run."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from operator import attrgetter, itemgetter
from statistics import median_low
from typing import NamedTuple

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.history.coverage import STALE, RunCoverage
from airflow_dbt_audit.history.records import MOST_NAMES, OWN, Record
from airflow_dbt_audit.results.overview import NEEDING_SOMEONE, STATUSES, CheckHistory, CheckRun, TableFindings

_DAY = timedelta(days=1)
#: A check is overdue after this many of its usual intervals. A nightly one may thus be three hours late.
_OVERDUE = 1.125
#: People start these when they need them, so they are never overdue.
_ON_DEMAND = ("accept", "change_audit", "doctor", "overview", "profile_history", "task")
_RANKS = {status: rank for rank, status in enumerate(STATUSES)}


class Entry(NamedTuple):
    """An entry is a record with the run that left it."""

    checked_at: datetime
    dag_id: str | None
    task_id: str | None
    run_id: str | None
    map_index: int
    record: Record
    report: int | None = None

    @property
    def coverage(self) -> RunCoverage:
        return RunCoverage.read(self.checked_at, self.record.coverage)


class LatestRun(NamedTuple):
    """This is the last run of a DAG."""

    run_id: str | None
    started_at: datetime


def check_histories(
    entries: Iterable[Entry], latest_runs: Mapping[str, LatestRun], now: datetime
) -> tuple[CheckHistory, ...]:
    """Return each check with its runs, the worst first."""
    by_check: dict[tuple, dict[object, Entry]] = defaultdict(dict)
    last_of_task, instances = {}, defaultdict(list)
    for entry in sorted(entries, key=attrgetter("checked_at")):
        _, dag_id, task_id, run_id, _, record, _ = entry
        key = dag_id, task_id, record.check
        runs = by_check[key]
        instances[key].append(entry)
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
        check = _history(in_order, instances[key], was_left_out(in_order[-1]), now)
        if key in replaced:
            check = replace(
                check, needs_attention=False, standing=None, standing_headline=None, news=(), did_not_run=False
            )
        checks.append((check, in_order[-1].record))
    return tuple(sorted(_told_once(checks), key=lambda x: (_RANKS[x.deciding.status], x.subject, x.kind, x.scope)))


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
        for key in earlier:
            old, new = by_check[key], by_check[latest]
            if old.keys().isdisjoint(new) and not _stands(next(reversed(old.values())), list(new.values())):
                yield key


def _history(runs: Sequence[Entry], instances: Sequence[Entry], was_left_out: bool, now: datetime) -> CheckHistory:
    """:param instances: These are all entries, where ``runs`` has only the worst of a run's mapped tasks."""
    last, record = runs[-1], runs[-1].record
    gaps = [(later.checked_at - earlier.checked_at) / _DAY for earlier, later in pairwise(runs[-8:])]
    interval, age = max(median_low(gaps or [1]), 1), now - last.checked_at
    is_overdue = age > _OVERDUE * interval * _DAY
    is_scheduled = not all((each.run_id or "").startswith("manual__") for each in runs)
    standing = _standing(instances, now - max(STALE, _OVERDUE * interval * _DAY))
    return CheckHistory(
        kind=record.kind,
        subject=record.subject,
        scope=record.scope,
        dag_id=last.dag_id,
        task_id=last.task_id,
        headline=record.headline,
        needs_attention=bool(standing) or (_is_serious(record) and not (is_overdue and age > STALE)),
        standing=_run(standing) if standing else None,
        standing_headline=standing.record.headline if standing else None,
        news=() if is_overdue else _all_news(runs, standing),
        did_not_run=record.kind not in _ON_DEMAND and (was_left_out or (is_overdue and is_scheduled)),
        interval_days=round(interval, 2),
        runs=tuple(map(_run, runs)),
    )


def _standing(entries: Sequence[Entry], since: datetime) -> Entry | None:
    """Return the newest entry before the last run with a serious finding that no later run has looked at."""
    recent = entries[bisect_left(entries, since, key=attrgetter("checked_at")) :]
    serious = [place for place, each in enumerate(recent[:-1]) if _is_serious(each.record)]
    coverages = [(each.run_id, each.coverage) for each in recent] if serious else []
    for place in reversed(serious):
        run_id, coverage = coverages[place]
        later = [each for other, each in coverages[place + 1 :] if not run_id or other != run_id]
        if later and coverage.stands(later, is_task=bool(recent[place].task_id)):
            return recent[place]
    return None


def _stands(entry: Entry, later: Sequence[Entry]) -> bool:
    return entry.coverage.stands([each.coverage for each in later], is_task=bool(entry.task_id))


def _run(entry: Entry) -> CheckRun:
    at, _, _, run_id, map_index, record, report = entry
    by_table = _by_table(record) if record.findings else {}
    return CheckRun(at, run_id, map_index, record.status, record.findings, by_table, report)


def _by_table(record: Record) -> dict[str, TableFindings]:
    return {table: TableFindings(status, len(names)) for table, status, names in record.finding_names if table != OWN}


def _all_news(runs: Sequence[Entry], standing: Entry | None) -> tuple[str, ...]:
    """A narrower run must not hide the news of a wider one from the same day."""
    news = list(_news(runs))
    if standing and standing in runs and runs[-1].checked_at - standing.checked_at < _DAY:
        news[:0] = _news(runs[: runs.index(standing) + 1])
    return tuple(dict.fromkeys(news))


def _night_before(runs: Sequence[Entry]) -> Entry | None:
    """Return the last run that is half a day older than the latest, so that a second look hides no news.

    If a wider run was still standing then, return that one.
    """
    places = range(len(runs) - 2, -1, -1)
    if not places:
        return None
    place = next((at for at in places if runs[-1].checked_at - runs[at].checked_at >= _DAY / 2), places[0])
    return _standing(runs[: place + 1], runs[place].checked_at - STALE) or runs[place]


def _news(runs: Sequence[Entry]) -> Iterator[str]:
    last, earlier = runs[-1], _night_before(runs)
    before, now = earlier.record if earlier else None, last.record
    old, new = _names(before) if before else [], _names(now)
    # A run says nothing of the findings that it did not look at, and so cannot tell that things have got better.
    is_repeated = earlier is not None and last.coverage.repeats(earlier.coverage, is_task=bool(last.task_id))
    is_comparable = earlier is not None and not _stands(earlier, [last])
    had = before.findings if before and is_comparable else 0
    if before and is_comparable and before.status != now.status and _is_serious(before, now):
        yield f"Its status went from {before.status} to {now.status}."
    # Past the limit a name is missing from a record although its finding is not.
    if len(old) < MOST_NAMES and (added := _lacking(new, old)):
        yield f"New: {listing(added)}."
    if before and is_repeated and len(new) < MOST_NAMES and _is_serious(before) and (gone := _lacking(old, new)):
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
    return any(record.status in NEEDING_SOMEONE for record in records)


def _names(record: Record) -> list[str]:
    return [f"{name} in {table}" if table else name for table, _, names in record.finding_names for name in names]

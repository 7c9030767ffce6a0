"""Find the gaps in a log that somebody loads, from the first and last time of each day that has rows."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.results.query_log import Gap

_DAY = timedelta(days=1)
#: A nightly build does not start at the same time each night. A log with shorter silences gets less.
_SLACK = timedelta(hours=12)
#: It takes two working weeks to tell a weekend from a hole.
_WORKING_DAYS, _DAYS_TO_TELL = 5, 10


class TimeSpan(NamedTuple):
    """Some rows lie between this first and last time."""

    start: datetime
    end: datetime


def span_of(days: Sequence[TimeSpan]) -> TimeSpan | None:
    return TimeSpan(min(day.start for day in days), max(day.end for day in days)) if days else None


def silent_times(days: Sequence[TimeSpan], arguments: UsageArguments, reason: str) -> list[Gap]:
    """Return the silences in the window that are longer than a day or ``max_log_lag``. Weekends do not count."""
    silences = [(before.end, after.start) for before, after in pairwise(sorted(days))]
    longest, off = max(arguments.lag, _DAY) + _slack(silences), _days_off(days)
    found = []
    for start, end in silences:
        if start >= arguments.end or end <= arguments.start:
            continue
        between = (start + _DAY * number for number in range(1, (end.date() - start.date()).days))
        if end - start - _DAY * sum(day.weekday() in off for day in between) > longest:
            found.append(Gap(start, end, reason))
    return found


def _slack(silences: Sequence[tuple[datetime, datetime]]) -> timedelta:
    """Allow half the usual silence, so that a missing day shows in a log that has rows around the clock."""
    lengths = sorted(end - start for start, end in silences)
    # A quarter of the nights may be longer, which is fewer than those of the weekends.
    return min(_SLACK, lengths[len(lengths) * 3 // 4] / 2) if lengths else _SLACK


def _days_off(days: Sequence[TimeSpan]) -> set[int]:
    """Return the one or two days of the week on which the log seldom has a row."""
    weeks = Counter(day.end.weekday() for day in days)
    worked = {weekday for weekday, count in weeks.items() if 2 * count >= max(weeks.values())}
    return set(range(7)) - worked if len(worked) >= _WORKING_DAYS and len(days) >= _DAYS_TO_TELL else set()

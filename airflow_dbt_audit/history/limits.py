"""A limit is something that kept a run from seeing all of a table, such as a filter or a column that was left out.

It is stored as a digest of its words, followed by the dates in them, so that a filter is known again the next night.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from airflow_dbt_audit.core.digests import digest
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.table_figures import TableFigures

#: These are the spellings of Airflow's ds, ts, ds_nodash and ts_nodash, and SQL's own.
_DATE = re.compile(r"(?<!\d)(?:\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|20\d{6}(?:T\d{6})?)(?!\d)")
_HIDDEN_FILTER = "hidden filter"
_MOST_LIMITS = 20
#: A night's run may be late and the next one early, so dates may move on by this many times the time between them.
_SLACK = 2


class Gap(NamedTuple):
    """This lies between two runs of one check."""

    elapsed: timedelta
    #: A task runs the same filter each time, so one that masks hide may be taken for the same.
    is_task: bool


#: Across this gap, only the very same limit is known again.
NO_GAP = Gap(timedelta(0), is_task=False)


def limits_of(compared: CompareResult | TableFigures) -> list[str]:
    """Return the limits of a comparison. An allowance is none, since what it allows is still found and told."""
    limits = list(_depth_limits(compared))
    for waiver in compared.waivers:
        if waiver.kind == "filter":
            limits.append(_HIDDEN_FILTER if waiver.detail.endswith(" ***") else _with_dates(waiver.detail))
        elif waiver.kind == "window":
            limits.append(digest([waiver.kind, waiver.column_name], 8))
    # Nobody chose to leave out a column that is only in B, or on neither side.
    details = sorted(
        waiver.detail
        for waiver in compared.waivers
        if waiver.kind not in ("filter", "window", "allowance")
        and not any(note in waiver.detail for note in ("(only in B)", "(no such column)"))
    )
    return limits + ([digest(each, 8) for each in details] if len(details) <= _MOST_LIMITS else [digest(details, 8)])


def _depth_limits(compared: CompareResult | TableFigures) -> Iterator[str]:
    if not (counts := compared.row_counts):
        yield "no rows"
    if isinstance(compared, CompareResult):
        read_values = compared.depth in ("checksum", "rows")
    else:  # A table's figures lack the depth. Without rows, only a checksum gives a verdict on sides of one size.
        has_one_size = bool(counts and counts.a == counts.b and not compared.missing_columns)
        read_values = bool(compared.rows) or (compared.equal is not None and has_one_size)
    if not read_values:
        yield "no values"


def _with_dates(words: str) -> str:
    return " ".join([digest(_DATE.sub("?", words), 8), *(each.replace(" ", "T") for each in _DATE.findall(words))])


def are_within(later: Sequence[str], earlier: Sequence[str], gap: Gap) -> bool:
    """Tell whether the earlier run had each of the later one's limits too."""
    return all(any(_is_same(new, old, gap) for old in earlier) for new in later)


def _is_same(later: str, earlier: str, gap: Gap) -> bool:
    if later == earlier:
        return later != _HIDDEN_FILTER or gap.is_task
    (new, *new_dates), (old, *old_dates) = later.split(" "), earlier.split(" ")
    pairs = zip(new_dates, old_dates, strict=False)
    return new == old and len(new_dates) == len(old_dates) and all(_has_moved_on(*pair, gap) for pair in pairs)


def holds_window(later: Sequence[Any], earlier: Sequence[Any], gap: Gap) -> bool:
    """Tell whether the later range of ``event_time`` holds the earlier one, or has only moved on with time."""
    if not (later and earlier) or later == earlier:
        return True
    with suppress(TypeError):
        (start, end), (old_start, old_end) = map(_bounds, (later, earlier))
        return end >= old_end and (start <= old_start or _has_moved_on(start, old_start, gap))
    return False


def _bounds(window: Sequence[Any]) -> Sequence[Any]:
    """A result may hold a number as text, in which 10 would come before 9."""
    with suppress(ValueError):
        return [float(each) for each in window]
    return window


def _has_moved_on(later: str, earlier: str, gap: Gap) -> bool:
    """A date that follows the calendar is the night's own. One that leaps, or goes back, picks other rows."""
    with suppress(ValueError):
        return timedelta(0) <= datetime.fromisoformat(later) - datetime.fromisoformat(earlier) <= _SLACK * gap.elapsed
    return later == earlier

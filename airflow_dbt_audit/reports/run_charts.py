"""A check's runs are drawn as a small column chart, which is one link. ``page.js`` lets it lead to any of its runs.

Hundreds of charts with a link for each run would make a page slow to open, and endless by keyboard.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple
from urllib.parse import quote

from airflow_dbt_audit.core.wording import plural, spell_time
from airflow_dbt_audit.reports.inline import Element, Inline, Tone, element
from airflow_dbt_audit.results.overview import STATUSES, CheckHistory, CheckRun, OverviewResult

#: ``plugin`` serves a task's report under this path.
_REPORTS = "/dbt-audit/report"
TONES: dict[str, Tone] = dict(zip(STATUSES, ("bad", "bad", "odd", "warn", "info", "good"), strict=True))
_LETTERS = "XXE!i."
_NUMBERS = {status: number for number, status in enumerate(STATUSES)}
_FEWEST_SLOTS, _SLOTS_IN_TEXT = 14, 30
_as_json = json.JSONEncoder(separators=(",", ":")).encode


class _Stretch(NamedTuple):
    """These runs ended alike. Each has the slot and the name after those of the run before it."""

    length: int
    slot: int
    #: It is a place in the list of names that the charts share.
    name: int
    #: It is a place in ``STATUSES``.
    status: int
    findings: int
    map_index: int

    @property
    def slots(self) -> range:
        return range(self.slot, self.slot + self.length)


class RunCharts:
    """The charts of one page share their width in slots, and a list that names their runs."""

    def __init__(self, result: OverviewResult) -> None:
        self._result = result
        self._ages = {id(check): _ages(check, result.as_of) for check in result.checks}
        oldest = max((ages[0] for ages in self._ages.values()), default=0)
        self._slots = max(min(oldest + 1, result.days + 1), _FEWEST_SLOTS)
        #: A name is a time in minutes, and the place of the run's report in this page or else the run's id.
        self._names: list[tuple[int, int | str | None]] = []
        self._places_by_dag: dict[str | None, dict[object, int]] = defaultdict(dict)

    def address(self, check: CheckHistory, run: CheckRun) -> str | None:
        """Return where a run's report is: in this page, in Airflow, or nowhere. ``page.js`` does the same."""
        if isinstance(report := self._report(run), int):
            return f"#reports-{report}"
        mapped = f"?map_index={run.map_index}" if run.map_index >= 0 else ""
        return task + quote(report, safe="") + mapped if report and (task := self._in_airflow(check)) else None

    def chart(self, check: CheckHistory, runs: Sequence[CheckRun]) -> Element:
        """Draw the runs, which are the check's own, or the same runs with one table's findings."""
        stretches = self._stretches(check, runs)
        drawing = element(
            "svg",
            *_columns(stretches),
            element("rect", css="picked", x=str(stretches[-1].slots[-1]), width="1", height="100"),
            viewBox=f"0 0 {self._slots} 100",
            preserveAspectRatio="none",
            role="img",
            aria_label=plural(sum(each.length for each in stretches), "run"),
        )
        return element(
            "a",
            drawing,
            element("small", _caption(runs[-1]), aria_live="polite"),
            css="runs",
            text=_letters(stretches, self._slots),
            href=self.address(check, runs[-1]) or "",
            tabindex="0",
            data_reports=self._in_airflow(check),
            data_runs=_as_json(stretches),
        )

    def shared_data(self) -> Inline:
        """Return what the script needs for all the charts that have been drawn."""
        return element("span", text="", id="run-names", data_names=_as_json([STATUSES, self._names]))

    def _stretches(self, check: CheckHistory, runs: Sequence[CheckRun]) -> list[_Stretch]:
        slots = [self._slots - 1 - age for age in self._ages[id(check)]]
        # The last run is shown however old it is.
        slots[-1] = max(slots[-1], 0)
        first = bisect_left(slots, 0)
        rows = list(zip(slots[first:], self._named(check, runs[first:]), runs[first:], strict=True))
        alike = [(slot - at, name - at, x.status, x.findings, x.map_index) for at, (slot, name, x) in enumerate(rows)]
        stretches, at = [], 0
        for _, group in groupby(alike):
            (slot, name, run), length = rows[at], len(list(group))
            stretches.append(_Stretch(length, slot, name, _NUMBERS[run.status], run.findings, run.map_index))
            at += length
        return stretches

    def _named(self, check: CheckHistory, runs: Sequence[CheckRun]) -> list[int]:
        """Return the place of each run's name. The checks of one DAG run share it."""
        places = self._places_by_dag[check.dag_id]
        keys = [(run.run_id or run.checked_at) if run.report is None else run.report for run in runs]
        for key, run in zip(keys, runs, strict=True):
            if key not in places:
                places[key] = len(self._names)
                self._names.append((int(run.checked_at.timestamp()) // 60, self._report(run)))
        return [places[key] for key in keys]

    def _report(self, run: CheckRun) -> int | str | None:
        return run.report if run.report is not None and run.report < len(self._result.reports) else run.run_id

    def _in_airflow(self, check: CheckHistory) -> str:
        """Return the address of the check's reports without the run's id, or nothing."""
        if self._result.airflow_url is None or not (check.dag_id and check.task_id):
            return ""
        return f"{self._result.airflow_url}{_REPORTS}/{quote(check.dag_id, safe='')}/{quote(check.task_id, safe='')}/"


def _columns(stretches: Sequence[_Stretch]) -> Iterator[Element]:
    """Yield a path for each tone. Most runs pass, so a stretch of those is a single dashed line."""
    peak, shapes = max(1, *(each.findings for each in stretches)), defaultdict(list)
    for each in stretches:
        if (status := STATUSES[each.status]) == "passed":
            shapes["good passed"].append(f"M{each.slot}.1 88H{each.slots.stop}")
        else:
            height = 50 + 50 * each.findings // peak
            shapes[TONES[status]] += [f"M{slot}.1 100v-{height}h.8V100z" for slot in each.slots]
    yield from (element("path", css=css, d="".join(parts)) for css, parts in shapes.items())


def _letters(stretches: Sequence[_Stretch], slots: int) -> str:
    letters = ""
    for each in stretches:
        letters = letters.ljust(each.slot, "_") + _LETTERS[each.status] * each.length
    return letters.ljust(slots, "_").lstrip("_")[-_SLOTS_IN_TEXT:]


def _ages(check: CheckHistory, now: datetime) -> list[int]:
    """Return how many slots from the right each run stands. A run that was missed leaves its slot empty."""
    interval, times = timedelta(check.interval_days), [run.checked_at for run in reversed(check.runs)]
    steps = [round((later - earlier) / interval) or 1 for later, earlier in pairwise(times)]
    return list(accumulate(steps, initial=max((now - times[0]) // interval, 0) if check.did_not_run else 0))[::-1]


def to_the_minute(moment: datetime) -> str:
    return spell_time(moment.replace(second=0))


def _caption(run: CheckRun) -> str:
    return f"{to_the_minute(run.checked_at)}: {run.status}" + (f" ({run.findings:,})" if run.findings else "")

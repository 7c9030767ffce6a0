"""A check's runs are drawn as a small column chart, which is one link. ``page.js`` lets it lead to any of its runs.

Hundreds of charts with a link for each run would make a page slow to open, and endless by keyboard.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from urllib.parse import quote

from airflow_dbt_audit.core.wording import plural, spell_time
from airflow_dbt_audit.reports.inline import Element, Inline, Tone, element
from airflow_dbt_audit.results.overview import STATUSES, CheckHistory, CheckRun, OverviewResult

#: ``plugin`` serves a task's report under this path.
_REPORTS = "/dbt-audit/report"
TONES: dict[str, Tone] = dict(zip(STATUSES, ("bad", "bad", "odd", "warn", "info", "good"), strict=True))
_LETTERS = dict(zip(STATUSES, "XXE!i.", strict=True))
_NUMBERS = {status: number for number, status in enumerate(STATUSES)}
_FEWEST_SLOTS, _SLOTS_IN_TEXT = 14, 30


class RunCharts:
    """The charts of one page share their width in slots, and a list of the times and addresses of their runs."""

    def __init__(self, result: OverviewResult) -> None:
        self._result = result
        self._ages = {id(check): _ages(check, result.as_of) for check in result.checks}
        oldest = max((ages[0] for ages in self._ages.values()), default=0)
        self._slots = max(min(oldest + 1, result.days + 1), _FEWEST_SLOTS)
        self._names: dict[tuple, int] = {}
        self._addresses: list[tuple[str, str | None]] = []

    def address(self, check: CheckHistory, run: CheckRun) -> str | None:
        """Return where a run's report is: in this page, in Airflow, or nowhere."""
        address = self._of_any_task(check, run)
        mapped = f"?map_index={run.map_index}" if run.map_index >= 0 and address and "{}" in address else ""
        return address and address.replace("{}", quote(check.task_id or "", safe="")) + mapped

    def chart(self, check: CheckHistory, runs: Sequence[CheckRun]) -> Element:
        """Draw the runs, which are the check's own, or the same runs with one table's findings."""
        slots = (self._slots - 1 - age for age in self._ages[id(check)])
        shown = [(slot, run) for slot, run in zip(slots, runs, strict=True) if slot >= 0] or [(0, runs[-1])]
        drawing = element(
            "svg",
            *_columns(shown),
            element("rect", css="picked", x=str(shown[-1][0]), width="1", height="100"),
            viewBox=f"0 0 {self._slots} 100",
            preserveAspectRatio="none",
            role="img",
            aria_label=plural(len(shown), "run"),
        )
        listed = [(slot, self._name(check, x), _NUMBERS[x.status], x.findings, x.map_index) for slot, x in shown]
        letters = {slot: _LETTERS[run.status] for slot, run in shown[-_SLOTS_IN_TEXT:]}
        return element(
            "a",
            drawing,
            element("small", _caption(runs[-1]), aria_live="polite"),
            css="runs",
            text="".join(letters.get(slot, "_") for slot in range(shown[0][0], self._slots)[-_SLOTS_IN_TEXT:]),
            href=self.address(check, runs[-1]) or "",
            tabindex="0",
            data_task=quote(check.task_id or "", safe=""),
            data_runs=json.dumps(listed, separators=(",", ":")),
        )

    def shared_data(self) -> Inline:
        """Return what the script needs for all the charts that have been drawn."""
        return element("span", text="", id="run-names", data_names=json.dumps([STATUSES, self._addresses]))

    def _name(self, check: CheckHistory, run: CheckRun) -> int:
        key = (check.dag_id, run.run_id or run.checked_at, run.report, check.task_id is None)
        if key not in self._names:
            self._names[key] = len(self._addresses)
            self._addresses.append((to_the_minute(run.checked_at), self._of_any_task(check, run)))
        return self._names[key]

    def _of_any_task(self, check: CheckHistory, run: CheckRun) -> str | None:
        if run.report is not None and run.report < len(self._result.reports):
            return f"#reports-{run.report}"
        if self._result.airflow_url is None or not (check.dag_id and check.task_id and run.run_id):
            return None
        dag, name = (quote(part, safe="") for part in (check.dag_id, run.run_id))
        return f"{self._result.airflow_url}{_REPORTS}/{dag}/{{}}/{name}"


def _columns(shown: Sequence[tuple[int, CheckRun]]) -> Iterator[Element]:
    """Yield a path for each tone. Most runs pass, so a stretch of those is a single dashed line."""
    found = [(slot, run) for slot, run in shown if run.status != "passed"]
    peak, columns = max([1, *(run.findings for _, run in found)]), defaultdict(list)
    for slot, run in found:
        columns[TONES[run.status]].append(f"M{slot}.1 100v-{50 + 50 * run.findings // peak}h.8V100z")
    yield from (element("path", css=tone, d="".join(paths)) for tone, paths in columns.items())
    passed = {slot for slot, run in shown if run.status == "passed"}
    starts, ends = (sorted(slot for slot in passed if slot + step not in passed) for step in (-1, 1))
    yield element("path", css="good passed", d="".join(f"M{a}.1 88H{b + 1}" for a, b in zip(starts, ends, strict=True)))


def _ages(check: CheckHistory, now: datetime) -> list[int]:
    """Return how many slots from the right each run stands. A run that was missed leaves its slot empty."""
    interval, times = timedelta(check.interval_days), [run.checked_at for run in reversed(check.runs)]
    steps = [round((later - earlier) / interval) or 1 for later, earlier in pairwise(times)]
    return list(accumulate(steps, initial=max((now - times[0]) // interval, 0) if check.did_not_run else 0))[::-1]


def to_the_minute(moment: datetime) -> str:
    return spell_time(moment.replace(second=0))


def _caption(run: CheckRun) -> str:
    return f"{to_the_minute(run.checked_at)}: {run.status}" + (f" ({run.findings:,})" if run.findings else "")

"""The overview says what needs someone, what is new, what did not run, and how each table fared over time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.blocks import Block, Bullets, Grid, GridColumn, Paragraph, Section, Subsections
from airflow_dbt_audit.reports.inline import Inline, Tone, badge, code, element, lines, muted
from airflow_dbt_audit.reports.run_charts import TONES, RunCharts, to_the_minute
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.overview import NEEDING_SOMEONE, CheckHistory, CheckRun, OverviewResult, TableFindings

_IN_A_SUMMARY = 10
_NOTHING = TableFindings("passed", 0)
_LEGEND = {
    "passed": "passed",
    "info": "findings",
    "warning": "warning",
    "failed": "failed or breaking",
    "error": "error",
}
_LETTERS = "The newest run is on the right: . passed, i findings, ! warning, X failed or breaking, E error, _ missed."


class _Series(NamedTuple):
    """A series has a check's runs as they concern one table, or its whole subject."""

    table: str
    check: CheckHistory
    runs: Sequence[CheckRun]


class OverviewView(View[OverviewResult]):
    title = "Audit overview"
    has_verdict = False

    def summary_lines(self) -> Iterator[str]:
        if not (checks := self.result.checks):
            yield f"No check has left a result in the last {plural(self.result.days, 'day')}."
            return
        needy, missing = self._needy, sum(check.did_not_run for check in checks)
        counted = f"{len(needy):,} of {plural(len(checks), 'check')} need{'s' * (len(needy) == 1)} you"
        calm = f"None of {len(checks):,} checks needs you" if len(checks) > 1 else "No check needs you"
        verdict = counted if needy else calm
        yield verdict + (f", and {missing:,} did not run." if missing else ".")
        yield from (f"{x.subject} ({x.deciding.status}): {_headline(x)}" for x in needy[:_IN_A_SUMMARY])

    def tone(self) -> Tone:
        if self._needy:
            return TONES[self._needy[0].deciding.status]
        return "warn" if self.result.has_findings else "good" if self.result.checks else "none"

    def facts(self) -> dict[str, Inline]:
        return {"As of": to_the_minute(self.result.as_of), "Looking back": plural(self.result.days, "day")}

    def sections(self) -> Iterator[Section]:
        if not (checks := self.result.checks):
            return
        headline = GridColumn[CheckHistory]("result", _headline, css="prose", in_text="list")
        news = GridColumn[CheckHistory]("news", lambda check: lines(check.news), css="prose", in_text="list")
        last_run = GridColumn[CheckHistory]("last run", lambda x: to_the_minute(x.last.checked_at), css="tight")
        missing = sorted((x for x in checks if x.did_not_run), key=lambda x: x.last.checked_at, reverse=True)
        yield self._listed("Needs you", self._needy, headline, "No check needs you.")
        yield self._listed("New since the night before", [x for x in checks if x.news], news, "Nothing is new.")
        yield self._listed("Did not run", missing, last_run, "Every check ran.")
        yield self._over_time()
        if self.is_page:
            reports = Subsections(list(self._reports()))
            yield Section("Reports", reports, note="without values of rows", fold="closed")

    @cached_property
    def _needy(self) -> list[CheckHistory]:
        return [check for check in self.result.checks if check.needs_attention]

    @cached_property
    def _charts(self) -> RunCharts:
        return RunCharts(self.result)

    def _listed(self, title: str, checks: Sequence[CheckHistory], last: GridColumn[Any], otherwise: str) -> Section:
        columns: list[GridColumn[CheckHistory]] = [
            GridColumn("subject", self._link),
            GridColumn("check", _check_name, css="check"),
            GridColumn("last status", lambda check: badge(check.deciding.status, TONES[check.deciding.status])),
            last,
        ]
        grid = Grid(checks, columns, subject=lambda check: check.subject)
        return Section(title, grid if checks else Paragraph(otherwise, "muted"))

    def _link(self, check: CheckHistory) -> Inline:
        address = self._charts.address(check, check.deciding)
        return code(element("a", check.subject, href=address) if address else check.subject)

    def _over_time(self) -> Section:
        series = sorted(
            (each for check in self.result.checks for each in _series(check)), key=lambda x: x.table.lower()
        )
        rows = [(each, self._charts.chart(each.check, each.runs)) for each in series]
        keys = tuple(element("div", words, css=f"key {TONES[status]}") for status, words in _LEGEND.items())
        hint = muted("Click a run for its report, or pick one with the arrow keys.")
        grid = Grid(
            rows,
            [
                GridColumn("subject", lambda row: code(row[0].table)),
                GridColumn("check", lambda row: _check_name(row[0].check), css="check"),
                GridColumn("runs", lambda row: row[1], css="chart"),
            ],
        )
        legend = element("span", keys, hint, self._charts.shared_data(), text=_LETTERS)
        return Section("Over time", Paragraph(legend, "legend"), grid)

    def _reports(self) -> Iterator[Section]:
        runs = {run.report: (check, run) for check in self.result.checks for run in check.runs}
        for place, stored in enumerate(self.result.reports):
            if place in runs:
                check, run = runs[place]
                note = " ", _kind(check), ", ", to_the_minute(run.checked_at), " ", badge(run.status, TONES[run.status])
                yield Section(check.subject, *self._report(stored), note=note, anchor=str(place))

    def _report(self, stored: Mapping[str, Any]) -> Iterator[Block]:
        """Yield a stored result's report as blocks, since it stands inside a section of this page."""
        try:
            sections = self.view_of(stored).whole()
        except InputError as error:
            yield Bullets([str(stored.get("summary")), str(error)])
            return
        for section in filter(None, sections):
            yield Paragraph(element("b", section.title) if section.title else None)
            yield from section.blocks


def _series(check: CheckHistory) -> Iterator[_Series]:
    """A check of many tables also has a series for each table in which it ever found something."""
    yield _Series(check.subject, check, check.runs)
    for table in {table for run in check.runs for table in run.by_table} - {check.subject}:
        yield _Series(table, check, [_of_table(table, run, check.standing) for run in check.runs])


def _of_table(table: str, run: CheckRun, standing: CheckRun | None) -> CheckRun:
    """A later run may have left the table out, so a finding that still stands takes the place of its pass."""
    if standing and table in standing.by_table and table not in run.by_table and run.checked_at > standing.checked_at:
        run = standing
    own = run.by_table.get(table, _NOTHING)
    return CheckRun(run.checked_at, run.run_id, run.map_index, own.status, own.findings, {}, run.report)


def _headline(check: CheckHistory) -> str:
    """Return what needs someone: the last run's headline, that of a run which is standing, or both."""
    last = _without_verdict(check.headline)
    if not check.standing:
        return last
    earlier = _without_verdict(check.standing_headline or "")
    note = f"That is from {to_the_minute(check.standing.checked_at)}, and no later run has checked all of it again."
    return f"{earlier} {note}" + (f" The last run: {last}" if check.last.status in NEEDING_SOMEONE else "")


def _without_verdict(headline: str) -> str:
    """The verdict stands beside a headline."""
    return re.sub(r"^\W*(Passed|Failed): ", "", headline)


def _kind(check: CheckHistory) -> str:
    return check.kind.replace("_", " ")


def _check_name(check: CheckHistory) -> Inline:
    task = " / ".join(filter(None, (check.dag_id, check.task_id)))
    return lines(
        [f"{_kind(check)} {check.scope}".strip(), task and element("small", task, css="muted", text=f"({task})")]
    )

"""The report of the audit around a dbt build lists each step, the worst first."""

from collections import defaultdict
from collections.abc import Iterator

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.reports.blocks import Grid, GridColumn, Overview, Section
from airflow_dbt_audit.reports.charts import slices
from airflow_dbt_audit.reports.inline import Tone, badge, code, lines
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.nightly import NightlyCheck, NightlyResult

_MOST_LINES = 10
_STATUSES: dict[str, tuple[str, Tone]] = {
    "failed": ("failed", "bad"),
    "not_built": ("not built", "bad"),
    "error": ("ended in an error", "odd"),
    "not_run": ("did not run", "odd"),
    "findings": ("with findings", "warn"),
    "passed": ("passed", "good"),
    "skipped": ("skipped", "none"),
}
_TONES = {status: tone for status, (_, tone) in _STATUSES.items()}


class NightlyView(View[NightlyResult]):
    title = "dbt audit"

    def summary_lines(self) -> Iterator[str]:
        result, counts = self.result, self.result.counts
        parts = ", ".join(f"{counts[each]:,} {words}" for each, (words, _) in _STATUSES.items() if counts[each])
        yield f"Audit {'passed' if result.passed else 'failed'}: of {plural(len(result.checks), 'step')}, {parts}."
        notable = [each for each in result.checks if each.status != "passed"]
        for each in notable[:_MOST_LINES]:
            # A comparison's second line is its first explanation, or else names the columns.
            shown = each.detail.splitlines()[: 2 if each.check == "compare" else 1]
            yield f"- {_name(each)}: {' '.join(line for line in shown if not line.startswith('Waived:'))}"
        if len(notable) > _MOST_LINES:
            yield f"- and {len(notable) - _MOST_LINES:,} more"
        waived = defaultdict(list)
        for each in result.checks:
            for text in each.waivers:
                waived[text].append(str(each.table))
        yield from [f"Waived for {listing(tables)}: {text}." for text, tables in waived.items()][:_MOST_LINES]
        if len(waived) > _MOST_LINES:
            yield f"The report has {len(waived) - _MOST_LINES:,} more waivers."

    def tone(self) -> Tone:
        return "warn" if self.result.has_findings else "good"

    def sections(self) -> Iterator[Section]:
        columns: list[GridColumn[NightlyCheck]] = [
            GridColumn("Step", lambda each: each.check),
            GridColumn("Table", lambda each: code(each.table), optional=True),
            GridColumn("Result", lambda each: badge(each.status, _TONES[each.status])),
            GridColumn("Details", lambda each: lines(each.detail.splitlines()), in_text="list"),
        ]
        yield Section(
            "Steps",
            Overview([part for part in slices(self.result.counts, _TONES) if part.size]),
            Grid(self.result.checks, columns, subject=_name),
            note="worst first",
        )


def _name(check: NightlyCheck) -> str:
    return " ".join(filter(None, [check.check, check.table]))

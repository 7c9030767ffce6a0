"""The report of a change audit lists each model, the worst first. Its Markdown fits a pull-request comment."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from airflow_dbt_audit.core.wording import one_line, plural
from airflow_dbt_audit.reports.blocks import Bullets, CodeBlock, Grid, GridColumn, Overview, Paragraph, Section
from airflow_dbt_audit.reports.charts import slices
from airflow_dbt_audit.reports.inline import Inline, Tone, badge, code, lines, muted, names
from airflow_dbt_audit.reports.views import table_figures
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.reports.views.change_causes import causes_line, first_to_differ
from airflow_dbt_audit.reports.views.table_figures import MOST_LINES, is_qualified
from airflow_dbt_audit.results.change_audit import FAILING, ChangeAuditResult, ModelAudit

# GitHub's limit is this many characters. Counting bytes is safe however those are counted.
MAX_COMMENT_BYTES = 65_536

_STATUSES: dict[str, tuple[str, Tone]] = {
    "failed": ("failed", "bad"),
    "not_built": ("not built", "bad"),
    "error": ("could not be compared", "odd"),
    "inconclusive": ("inconclusive", "warn"),
    "not_reported": ("never reported", "warn"),
    "passed": ("passed", "good"),
    "new": ("new", "info"),
    "deleted": ("deleted", "none"),
    "skipped": ("skipped", "none"),
}
_TONES = {status: tone for status, (_, tone) in _STATUSES.items()}


@dataclass
class ChangeAuditView(View[ChangeAuditResult]):
    title = "Change audit"

    most_models: int | None = None

    def summary_lines(self) -> Iterator[str]:
        models = self.result.models
        yield self._verdict_line()
        yield from filter(None, [causes_line(models)])
        explained = [
            f"{model.model}: {each.headline}" for model in self._explained() for each in model.explanations[:1]
        ]
        yield from explained[:3]
        notable = [model for model in models if model.status in FAILING or is_qualified(model)]
        yield from table_figures.detail_lines((model.model, model) for model in notable)
        yield from table_figures.waiver_lines((model.model, model) for model in models)
        yield from (f"Connections: {text}." for text in table_figures.connections(models))
        yield from self.result.warnings

    def _verdict_line(self) -> str:
        result, expected = self.result, sum(model.expected for model in self.result.models)
        remarks = {"passed": f" ({expected:,} with expected differences)"} if expected else {}
        parts = ", ".join(
            f"{result.counts[status]:,} {words}{remarks.get(status, '')}"
            for status, (words, _) in _STATUSES.items()
            if result.counts.get(status)
        )
        found = f"of {plural(sum(result.counts.values()), 'model')}, {parts}" if parts else "no model changed"
        return f"Change audit {'passed' if result.passed else 'failed'}: {found}."

    def tone(self) -> Tone:
        return "warn" if any(map(is_qualified, self.result.models)) else "good"

    def facts(self) -> dict[str, Inline]:
        result, count = self.result, sum(map(_is_unproven, self.result.models))
        return {
            "A, before": result.a_target,
            "B, after": result.b_target,
            "Connections": "; ".join(table_figures.connections(result.models)),
            "Builds": count and f"{plural(count, 'model')} passed without proof that dbt built this change",
            "Exposures downstream": names(result.exposures, 20),
        }

    def sections(self) -> Iterator[Section]:
        shown = self.result.models[: self.most_models]
        left_out = len(self.result.models) - len(shown)
        explained = self._explained()[: None if self.is_page else MOST_LINES]
        yield Section("Causes", Paragraph(causes_line(self.result.models)), Bullets(_cause_lines(explained)))
        yield Section(
            "Models",
            Overview([part for part in slices(self.result.counts, _TONES) if part.size]),
            Grid(shown, self._columns(), subject=lambda model: model.model),
            Paragraph(
                left_out and f"{plural(left_out, 'more model')} did not fit here. The text and HTML reports have all."
            ),
            note="worst first",
        )
        commands = [one_line(model.command) for model in shown if model.command and not self.is_page]
        yield Section("To see the rows that differ", CodeBlock("\n".join(commands)))

    def markdown(self) -> str:
        """Return as many of the models as a pull-request comment holds."""

        def comment(most: int | None) -> str:
            return f"### {View.markdown(replace(self, most_models=most))}"

        if len((whole := comment(None)).encode()) <= MAX_COMMENT_BYTES:
            return whole
        counts = range(1, len(self.result.models))
        return comment(bisect_right(counts, MAX_COMMENT_BYTES, key=lambda most: len(comment(most).encode())))

    def _explained(self) -> list[ModelAudit]:
        """If the differences start in a model that was not compared, those that inherit them tell what they are."""
        models = self.result.models
        return first_to_differ(models) or [model for model in models if model.cause][:1]

    def _columns(self) -> list[GridColumn[ModelAudit]]:
        return [
            GridColumn("Model", lambda model: code(model.model)),
            GridColumn("Result", _verdict),
            GridColumn("Why", _why, within="Model", css="note"),
            *table_figures.figure_columns(self._details),
            GridColumn(
                "Cause", lambda model: model.cause, optional=True, within="Findings", around="Cause: {}", css="line"
            ),
        ]

    def _details(self, model: ModelAudit) -> Inline:
        if not self.is_page:
            # Without their headlines, the models that inherit the same share one line.
            brief = replace(model, detail=model.cause_detail) if model.only_inherits else model
            return table_figures.details(brief, is_page=False)
        inherited = [model.cause_detail, *(each.text for each in model.explanations)] if model.only_inherits else []
        unproven = muted("No run results show that dbt built it for this change.") if _is_unproven(model) else None
        rows = model.command and ("Its rows: ", code(model.command))
        return lines([table_figures.details(model, is_page=True), *inherited, rows, unproven])


def _cause_lines(models: Sequence[ModelAudit]) -> list[Inline]:
    return [
        (code(model.model), ": ", lines([*(each.text for each in model.explanations), model.cause_detail]))
        for model in models
    ]


def _is_unproven(model: ModelAudit) -> bool:
    """Tell whether the model passed with nothing to show that dbt built B's table for this change."""
    return model.status == "passed" and model.built is None


def _verdict(model: ModelAudit) -> Inline:
    return badge("expected", "info") if model.expected else table_figures.verdict(model, _TONES[model.status])


def _why(model: ModelAudit) -> str:
    change = None if model.change == "changed" and model.reasons else model.change.replace("_", " ")
    return ": ".join(filter(None, [change, "; ".join(model.reasons)]))

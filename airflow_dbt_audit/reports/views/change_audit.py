"""The report of a change audit lists each model, the worst first. Its Markdown fits a pull-request comment."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.reports.blocks import Grid, GridColumn, Overview, Paragraph, Section
from airflow_dbt_audit.reports.charts import bar, slices
from airflow_dbt_audit.reports.inline import Inline, Tone, badge, code, lines, muted, names
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.reports.views.compare import ROW_TONES
from airflow_dbt_audit.results.change_audit import FAILING, ChangeAuditResult, ModelAudit

# GitHub's limit is this many characters. Counting bytes is safe however those are counted.
MAX_COMMENT_BYTES = 65_536

_MOST_LINES = 10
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
        result, counts = self.result, self.result.counts
        parts = ", ".join(f"{counts[each]:,} {words}" for each, (words, _) in _STATUSES.items() if counts.get(each))
        found = f"of {plural(sum(counts.values()), 'model')}, {parts}" if parts else "no model changed"
        yield f"Change audit {'passed' if result.passed else 'failed'}: {found}."
        notable = [model for model in result.models if model.status in FAILING or _is_qualified(model)]
        details = [" ".join(filter(None, [f"- {each.model}: {each.detail}", _repeats(each)])) for each in notable]
        yield from _first(details, "- and {:,} more")
        waived = defaultdict(list)
        for model in result.models:
            for text in _waivers(model):
                waived[text].append(model.model)
        waivers = [f"Waived for {listing(models)}: {text}." for text, models in waived.items()]
        yield from _first(waivers, "The report has {:,} more waivers.")
        yield from (f"Connections: {text}." for text in self._connections())
        yield from result.warnings

    def tone(self) -> Tone:
        return "warn" if any(map(_is_qualified, self.result.models)) else "good"

    def facts(self) -> dict[str, Inline]:
        count = sum(map(_is_unproven, self.result.models))
        return {
            "Connections": "; ".join(self._connections()),
            "Builds": count and f"{plural(count, 'model')} passed without proof that dbt built this change",
            "Exposures downstream": names(self.result.exposures, 20),
        }

    def sections(self) -> Iterator[Section]:
        shown = self.result.models[: self.most_models]
        left_out = len(self.result.models) - len(shown)
        yield Section(
            "Models",
            Overview([part for part in slices(self.result.counts, _TONES) if part.size]),
            Grid(shown, self._columns(), subject=lambda model: model.model),
            Paragraph(
                left_out and f"{plural(left_out, 'more model')} did not fit here. The task's log lists them all."
            ),
            note="worst first",
        )

    def markdown(self) -> str:
        """Return as many of the models as a pull-request comment holds."""

        def comment(most: int | None) -> str:
            return f"### {View.markdown(replace(self, most_models=most))}"

        if len((whole := comment(None)).encode()) <= MAX_COMMENT_BYTES:
            return whole
        counts = range(1, len(self.result.models))
        return comment(bisect_right(counts, MAX_COMMENT_BYTES, key=lambda most: len(comment(most).encode())))

    def _columns(self) -> list[GridColumn[ModelAudit]]:
        return [
            GridColumn("Model", lambda model: code(model.model)),
            GridColumn("Result", _verdict),
            GridColumn("Why", _why, within="Model", css="note"),
            GridColumn("Rows", lambda model: model.rows and bar(slices(asdict(model.rows), ROW_TONES)), in_text="none"),
            *map(_row_count, ROW_TONES),
            GridColumn("Details", self._details, in_text="list", within="Findings"),
            GridColumn(
                "Differing columns",
                lambda model: names(model.differing_columns, 5),
                within="Findings",
                around="Columns: {}",
                css="line",
            ),
            GridColumn(
                "Rows in A", lambda m: m.row_counts and m.row_counts.a, within="Rows", around="{} in A", css="note"
            ),
            GridColumn(
                "Rows in B", lambda m: m.row_counts and m.row_counts.b, within="Rows", around="{} in B", css="note"
            ),
            GridColumn(
                "Waived",
                lambda model: "; ".join(_waivers(model)),
                in_text="list",
                within="Findings",
                around="Waived: {}",
                css="line",
            ),
        ]

    def _details(self, model: ModelAudit) -> Inline:
        detail = model.detail if self.is_page or model.status != "passed" or not model.equal else None
        reasons = [each.detail for each in model.inconclusive if each.detail not in (detail or "")]
        warnings = list(model.warnings if self.is_page else model.warnings[:3])
        if self.is_page and _is_unproven(model):
            warnings.append("No run results show that dbt built it for this change.")
        return lines([detail, _repeats(model), *reasons, *map(muted, warnings)])

    def _connections(self) -> list[str]:
        pairs = {(model.a_conn_id, model.b_conn_id) for model in self.result.models if model.a_conn_id}
        return [f"A on {a}, B on {b}" for a, b in sorted(pairs)]


def _first(items: Sequence[str], rest: str) -> list[str]:
    more = len(items) - _MOST_LINES
    return [*items[:_MOST_LINES], *([rest.format(more)] if more > 0 else [])]


def _is_qualified(model: ModelAudit) -> bool:
    return model.equal is False or bool(model.inconclusive)


def _is_unproven(model: ModelAudit) -> bool:
    """Tell whether the model passed with nothing to show that dbt built B's table for this change."""
    return model.status == "passed" and model.built is None


def _verdict(model: ModelAudit) -> Inline:
    if model.status == "passed" and _is_qualified(model):
        return badge("differs, allowed" if model.equal is False else "inconclusive, allowed", "warn")
    if model.status == "passed" and model.equal:
        return badge("equal, with waivers" if model.waivers else "equal", "good")
    return badge(model.status.replace("_", " "), _TONES[model.status])


def _why(model: ModelAudit) -> str:
    change = None if model.change == "changed" and model.reasons else model.change.replace("_", " ")
    return ": ".join(filter(None, [change, "; ".join(model.reasons)]))


def _row_count(status: str) -> GridColumn[ModelAudit]:
    """Return the column for a status. Repeated keys are rare, so theirs appears only where there are some."""
    is_repeated = status == "nonunique_pk"
    words = "with a repeated key" if is_repeated else status
    return GridColumn(
        words.capitalize(),
        lambda model: model.rows and getattr(model.rows, status),
        optional=is_repeated,
        within="Rows",
        around=f"{{}} {words}",
        css=f"key {ROW_TONES[status]}",
    )


def _waivers(model: ModelAudit) -> list[str]:
    columns = [each.column_name for each in model.waivers if each.kind == "excluded_column" and each.column_name]
    if len(columns) <= _MOST_LINES:
        return [each.detail for each in model.waivers]
    others = [each.detail for each in model.waivers if each.kind != "excluded_column"]
    return [*others, f"{listing(columns, _MOST_LINES)} left out"]


def _repeats(model: ModelAudit) -> str | None:
    """Say which side's key repeats, as it does after a join that fans out."""
    counts, rows = model.row_counts, model.rows
    if not (counts and rows and model.repeated_keys and (keys := model.repeated_keys.keys)):
        return None
    paired = rows.identical + rows.modified
    held = {"A": counts.a - paired - rows.removed, "B": counts.b - paired - rows.added}
    sides = " and ".join(side for side, count in held.items() if count > keys) or "one side or the other"
    return (
        f"The key repeats in {sides}: {plural(keys, 'key has', 'keys have')} {plural(held['A'], 'row')} in A and "
        f"{held['B']:,} in B. In all, A has {plural(counts.a, 'row')} and B {counts.b:,}."
    )

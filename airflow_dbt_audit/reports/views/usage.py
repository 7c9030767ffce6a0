"""The report of a usage check shows its models, what is safe to retire, its columns and its log."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any

from airflow_dbt_audit.core.wording import listing, plural, spell_time
from airflow_dbt_audit.reports.blocks import (
    Block,
    Bullets,
    CodeBlock,
    Grid,
    GridColumn,
    Overview,
    Paragraph,
    Section,
    Subsections,
)
from airflow_dbt_audit.reports.charts import Slice, Timeline, bar, slices
from airflow_dbt_audit.reports.inline import Inline, Tone, aside, badge, code, element, muted, names, sortable
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.reports.views.usage_summary import (
    MOST_NAMES,
    WORST_FIRST,
    limits_of,
    spell_amount,
    spell_saving,
    spell_seconds,
    spell_size,
    summary_lines,
)
from airflow_dbt_audit.results.base import ABSENT
from airflow_dbt_audit.results.query_log import Gap, SnapshotResult
from airflow_dbt_audit.results.usage import ColumnUsage, ModelUsage, Retirement, RetirementCandidate, UsageResult

_TONES: dict[str, Tone] = {"unused": "bad", "unknown": "warn", "too_new": "info", "needed": "none", "used": "good"}
_rank = WORST_FIRST.index
# A row for each column of a large project would be more than a browser can open.
_MOST_COLUMN_ROWS = 1000


class UsageView(View[UsageResult]):
    title = "Usage"

    def summary_lines(self) -> Iterator[str]:
        return summary_lines(self.result)

    def heading(self) -> str:
        candidates = self.result.retirement.candidates if self.result.retirement else ()
        return f"{self.headline} Safe to retire: {plural(len(candidates), 'model')}." if candidates else self.headline

    def tone(self) -> Tone:
        return "warn" if self.result.has_findings else "good"

    def facts(self) -> dict[str, Inline]:
        result, log = self.result, self.result.log
        span = f" from {spell_time(log.start)} to {spell_time(log.end)}" if log.start and log.end else " is empty"
        return {
            "Window from": spell_time(result.window.start),
            "Used means": f"{plural(result.threshold, 'query', 'queries')} or more",
            "Counts": "direct queries only" if result.direct_only else None,
            "Log": (code(log.source), muted(span)),
            "Queries": f"{log.queries_read:,} read, of which {log.queries_not_understood:,} not understood; "
            f"{log.queries_excluded:,} excluded",
            "Fails on": result.fail_on,
        }

    def sections(self) -> Iterator[Section]:
        result = self.result
        models = sorted(result.models, key=lambda model: (_rank(model.verdict), -model.user_queries))
        legend = element("span", "Shaded days are not fully in the log.", css="key warn", text="")
        yield Section(
            "Models",
            Overview(slices(result.counts, _TONES)),
            Grid(models, self._model_columns(), subject=lambda model: model.relation, most_subjects=MOST_NAMES),
            Paragraph(legend if self._unlogged_days else None, "legend"),
        )
        if result.retirement:
            yield _candidates(result.retirement)
            yield self._kept(result.retirement)
        if by_model := list(self._columns_by_model(models)):
            note = f"least read first{'; a read through * counts' if result.count_star else ''}"
            yield Section("Columns", Overview(slices(result.column_counts, _TONES)), Subsections(by_model), note=note)
        yield Section("Limits of the log", Bullets([*limits_of(result.log), *map(_gap, result.log.gaps)]))

    def _model_columns(self) -> list[GridColumn[ModelUsage]]:
        line = self._timeline
        slot = "day" if line.days_per_slot == 1 else plural(line.days_per_slot, "day")
        axis = element("span", element("time", str(line.first)), " ", element("time", str(line.last)), css="axis")
        return [
            GridColumn("Model", lambda m: _named(m.relation, m.unique_id and m.unique_id.split(".", 2)[-1])),
            GridColumn("Verdict", lambda m: element("span", badge(m.verdict, _TONES[m.verdict]), title=m.reason)),
            GridColumn((f"Reads per {slot} ", axis), self._reads_over_time, in_text="none", css="wide"),
            GridColumn("Queries", lambda model: model.user_queries),
            GridColumn("Via views", lambda model: model.indirect_queries),
            GridColumn("Other reads", lambda model: model.other_reads),
            GridColumn("Scans set aside", lambda model: model.background_scans, optional=True),
            GridColumn("Users", lambda model: model.user_count),
            GridColumn("Read by", lambda model: names(model.users, 3), optional=True, in_text="none"),
            GridColumn("Last read", _last_read, css="tight muted"),
            GridColumn("Why", self._why, in_text="list", within="Model", css="note"),
        ]

    def _why(self, model: ModelUsage) -> str | None:
        """Say why a model is neither plainly used nor free to go. One that must stay may not look ready to drop."""
        if model.verdict == "unused" and model.unique_id in self._kept_because:
            return f"Keep: {self._kept_because[model.unique_id]}"
        is_plain = model.verdict in ("used", "unused") and not (model.window or model.threshold)
        return None if is_plain else _reason(model)

    def _reads_over_time(self, model: ModelUsage) -> Inline:
        # A model's own window may start before the chart does.
        days = {day: count for day, count in model.queries_by_day.items() if day >= str(self._timeline.first)}
        # A result that was cut has no days, and an empty chart would say that nobody read the model.
        if not days and (model.user_queries or not self._unlogged_days):
            return muted("earlier" if model.queries_by_day else "left out" if model.user_queries else "none")
        peak = f", at most {plural(max(days.values()), 'time')} a day" if days else ""
        return self._timeline.chart(days, self._unlogged_days, f"Read on {plural(len(days), 'day')}{peak}")

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(*_days(self.result.window.start, self.result.window.end))

    @cached_property
    def _unlogged_days(self) -> list[tuple[date, date]]:
        """Return the spans in which an empty chart does not mean that nobody read."""
        log, window = self.result.log, self.result.window
        ends = [_days(window.start, log.start or window.end), _days(log.end or window.end, window.end)]
        uncovered = [] if log.covers_window else [(first, last) for first, last in ends if first < last]
        return [*(_days(gap.start, gap.end) for gap in log.gaps), *uncovered]

    @cached_property
    def _kept_because(self) -> dict[str | None, str]:
        kept = self.result.retirement.kept if self.result.retirement else ()
        return {model.unique_id: model.reason or ", ".join(model.kept_by) for model in kept}

    def _kept(self, plan: Retirement) -> Section:
        # A log does not repeat what the table of models has said: that a model is used, unknown or too new.
        kept = Grid(
            [model for model in plan.kept if self.is_page or _TONES.keys().isdisjoint(model.kept_by)],
            [
                GridColumn("Model", lambda model: _named(model.relation, model.model)),
                GridColumn("Kept because", lambda model: self._kept_because[model.unique_id], css="prose"),
            ],
        )
        return Section("Kept", kept, fold="closed" if plan.candidates else "open")

    def _columns_by_model(self, models: Sequence[ModelUsage]) -> Iterator[Section]:
        """Put the models with the most unused columns first. Once the page is full, columns are only named."""
        named = [(model, by_verdict) for model in models if (by_verdict := model.column_names)]
        are_few, rows = sum(self.result.column_counts.values()) <= 40, 0
        for index, (model, by_verdict) in enumerate(sorted(named, key=lambda pair: -len(pair[1].get("unused", ())))):
            parts = slices({verdict: len(columns) for verdict, columns in by_verdict.items()}, _TONES)
            note = bar(parts), muted(", ".join(f"{part.size:,} {part.label}" for part in parts if part.size))
            blocks: list[Block] = [
                Paragraph((badge(verdict, _TONES[verdict]), " ", code(", ".join(by_verdict[verdict]))))
                for verdict in sorted(by_verdict, key=_rank)
            ]
            if model.columns and (rows < _MOST_COLUMN_ROWS or not self.is_page):
                blocks = [_column_grid(model.columns)]
            rows += len(model.columns)
            yield Section(model.relation, *blocks, note=note, fold="open" if are_few or index == 0 else "closed")


class SnapshotView(View[SnapshotResult]):
    title = "Query log snapshot"

    def summary_lines(self) -> Iterator[str]:
        result = self.result
        if result.previous_at is None:
            yield f"Took the first snapshot: the log in {result.log_table} starts at {spell_time(result.snapshot_at)}."
        else:
            stored = f"{plural(result.calls, 'call')} of {plural(result.statements, 'statement')}"
            yield f"Stored {stored} since {spell_time(result.previous_at)} in {result.log_table}."
        yield from map(_gap, result.gaps)

    def sections(self) -> Iterator[Section]:
        yield Section("Gaps", Bullets(list(map(_gap, self.result.gaps))))


def _candidates(plan: Retirement) -> Section:
    if not plan.candidates:
        return Section("Safe to retire", Paragraph("Nothing."), anchor="retirement")
    order = {model.unique_id: number for number, model in enumerate(plan.candidates, 1)}
    grid = Grid(
        plan.candidates,
        [
            GridColumn("Order", lambda model: order[model.unique_id], within="Model", around="{}. "),
            GridColumn("Model", lambda model: _named(model.relation, model.model)),
            _figure("Cost", "cost", spell_amount),
            _figure("Credits", "credits", spell_amount),
            _figure("Billed", "bytes_billed", spell_size),
            _figure("Build time", "build_seconds", spell_seconds),
            GridColumn("Builds", lambda model: model.builds, optional=True),
            _figure("Size", "size_bytes", spell_size),
            GridColumn("Delete with it", lambda model: names(model.remove_with, MOST_NAMES), optional=True),
        ],
    )
    is_estimate = any(model.build_seconds_from == "run_results" for model in plan.candidates)
    remarks = [
        "The largest saving comes first, but each model after those that read it." if len(order) > 1 else "",
        "A build time that the log lacks is the mean in dbt's run results, times the builds." if is_estimate else "",
    ]
    lines = [CodeBlock(plan.dbt_project_yml)] if plan.dbt_project_yml else []
    note = ", ".join(filter(None, [plural(len(order), "model"), spell_saving(plan)]))
    blocks = Paragraph(" ".join(plan.caution)), grid, Paragraph(" ".join(remarks).strip())
    return Section("Safe to retire", *blocks, *lines, note=note, anchor="retirement")


def _figure(title: str, name: str, spell: Callable[[Any], str | None]) -> GridColumn[RetirementCandidate]:
    return GridColumn(
        title, lambda model: sortable(spell(getattr(model, name)), getattr(model, name)), optional=True, css="number"
    )


def _named(relation: str, model: str | None) -> Inline:
    """Every table calls a model by its relation, and adds dbt's name only where that is another."""
    is_aliased = model and model.lower() != relation.rpartition(".")[2].strip('"`').lower()
    return code(relation), aside(muted(f"model {model}") if is_aliased else None)


def _column_grid(columns: Sequence[ColumnUsage]) -> Grid[ColumnUsage]:
    most = max(column.named + column.star for column in columns)

    def reads(column: ColumnUsage) -> Inline:
        blank = Slice("", most - column.named - column.star, None)
        return bar([Slice("named", column.named, "good"), Slice("only through *", column.star, "none"), blank])

    return Grid(
        sorted(columns, key=lambda column: (_rank(column.verdict), column.named, column.star)),
        [
            GridColumn("Column", lambda column: code(column.column_name), css="wide"),
            GridColumn("Verdict", lambda column: badge(column.verdict, _TONES[column.verdict])),
            GridColumn("Reads", reads, in_text="none", css="wide"),
            GridColumn("Named", lambda column: column.named, tone="good"),
            GridColumn("Only through *", lambda column: column.star, tone="none"),
            GridColumn("Last read", _last_read, optional=True, css="tight muted"),
            GridColumn("Why", _reason, in_text="list", within="Column", css="note"),
        ],
        subject=lambda column: column.column_name,
        most_subjects=MOST_NAMES,
    )


def _reason(item: ModelUsage | ColumnUsage) -> str | None:
    return item.reason or (f"Needed by {listing(item.needed_by, MOST_NAMES)}." if item.needed_by else None)


def _last_read(item: ModelUsage | ColumnUsage) -> Inline:
    if item.last_queried_at is ABSENT:
        return None
    return f"{item.last_queried_at.astimezone(UTC):%Y-%m-%d}" if item.last_queried_at else "none seen"


def _days(start: datetime, end: datetime) -> tuple[date, date]:
    return start.astimezone(UTC).date(), end.astimezone(UTC).date()


def _gap(gap: Gap) -> str:
    return f"Gap from {spell_time(gap.start)} to {spell_time(gap.end)}: {gap.reason}"

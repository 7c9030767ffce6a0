"""A usage check's summary tells the verdict, what is unused and when it was last read, and what is unknown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from jinja2.filters import do_filesizeformat

from airflow_dbt_audit.core.wording import listing, plural, spell_length, spell_time
from airflow_dbt_audit.results.query_log import LogSummary
from airflow_dbt_audit.results.usage import ColumnUsage, ModelUsage, Retirement, RetirementCandidate, UsageResult

WORST_FIRST = ("unused", "unknown", "too_new", "needed", "used")
# A summary must stay fit for a chat message. The result has the rest.
MOST_NAMES = 12
_MOST_LINES = 40


def summary_lines(result: UsageResult) -> Iterator[str]:
    start, end = result.window.start, result.window.end
    counts = "; ".join([*_counted(result.counts, "model"), *_counted(result.column_counts, "column")])
    direct = " (direct queries only, so what is unused may still be needed)" if result.direct_only else ""
    plan = result.retirement if result.retirement and result.retirement.candidates else None
    yield f"Usage in the {spell_length(end - start)} to {spell_time(end)}{direct}: {counts}."
    sections = {
        "Unused models:": [_unused_model(model) for model in result.models if model.verdict == "unused"],
        "Unused columns:": [line for model in result.models for line in _unused_columns(model)],
        "Unknown:": _unknown(result.models),
        "Safe to retire, in this order:": list(map(_candidate, plan.candidates if plan else ())),
    }
    for title, items in sections.items():
        more = [f"and {len(items) - _MOST_LINES:,} more"] if len(items) > _MOST_LINES else []
        yield from [title, *(f"- {item}" for item in [*items[:_MOST_LINES], *more])] if items else ()
    if plan and plan.copies_in:
        yield f"They were checked only in {listing(plan.schemas)}, and have copies in {listing(plan.copies_in)}."
    if plan and _has_build_cost(plan):
        yield f"Retiring them would have saved: {spell_saving(plan)}."
    if result.left_out:
        yield f"Left out by meta.audit: {listing(result.left_out, MOST_NAMES)}."
    yield from limits_of(result.log)


def spell_size(size: int | None) -> str | None:
    return None if size is None else do_filesizeformat(size)


def spell_seconds(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    size, unit = (3600, "h") if seconds >= 3600 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"


def spell_amount(amount: float | None) -> str | None:
    return None if amount is None else "under 0.01" if 0 < amount < 0.005 else f"{amount:,.2f}"


def spell_saving(saved: Retirement | RetirementCandidate) -> str:
    """Name the figures that are known, such as ``3.5 h of builds, 1.2 GB stored``."""
    figures = {
        "{} at your rates": spell_amount(saved.cost),
        "{} credits": spell_amount(saved.credits),
        "{} billed": spell_size(saved.bytes_billed),
        "{} of builds": spell_seconds(saved.build_seconds),
        "{} stored": spell_size(saved.size_bytes),
    }
    return ", ".join(words.format(figure) for words, figure in figures.items() if figure)


def limits_of(log: LogSummary) -> Iterator[str]:
    """Say what the log cannot show."""
    if log.projects:
        searched = f"{listing(log.projects, MOST_NAMES)} in {', '.join(log.regions)}"
        yield f"Searched the jobs of {searched}. Queries run in other projects are not seen."
    if log.background_scans:
        yield f"Set aside {plural(log.background_scans, 'background scan')} of Metabase's."
    yield from log.blind_spots


def _counted(counts: Mapping[str, int], noun: str) -> Iterator[str]:
    if present := [(verdict.replace("_", " "), counts[verdict]) for verdict in WORST_FIRST if counts.get(verdict)]:
        (verdict, count), *others = present
        total = plural(sum(counts.values()), noun)
        share = f"{count:,} of {total}" if others else total if count == 1 else f"all {total}"
        yield ", ".join([f"{share} {verdict}", *(f"{count:,} {verdict}" for verdict, count in others)])


def _last_read(item: ModelUsage | ColumnUsage, never: str) -> str:
    return f"last read {item.last_queried_at:%Y-%m-%d}" if item.last_queried_at else never


def _unused_model(model: ModelUsage) -> str:
    notes = [_last_read(model, "no user query in the log")]
    if model.user_queries:
        notes.append(f"only {plural(model.user_queries, 'query', 'queries')}")
    if model.window:
        notes.append(f"window of {spell_length(model.window.end - model.window.start)}")
    if model.background_scans:
        notes.append(f"{plural(model.background_scans, 'background scan')} set aside")
    if model.other_reads:
        notes.append(f"but {plural(model.other_reads, 'other read')}, such as a load or export")
    return f"{model.relation} ({', '.join(notes)})"


def _unused_columns(model: ModelUsage) -> Iterator[str]:
    by_note = defaultdict(list)
    for column in model.columns:
        if column.verdict == "unused":
            never = "read only through *" if column.star else "never named in the log"
            by_note[_last_read(column, never)].append(column.column_name)
    if groups := [f"{listing(names, MOST_NAMES)} ({note})" for note, names in sorted(by_note.items())]:
        yield f"{model.relation}: {'; '.join(groups)}"


def _unknown(models: Sequence[ModelUsage]) -> list[str]:
    by_reason = defaultdict(list)
    for model in models:
        if model.verdict == "unknown":
            by_reason[model.reason].append(model.relation)
            continue
        for column in model.columns:
            if column.verdict == "unknown" and column.reason:
                by_reason[column.reason].append(f"{model.relation}.{column.column_name}")
    return [f"{listing(names, MOST_NAMES)}: {reason}" for reason, names in by_reason.items()]


def _candidate(model: RetirementCandidate) -> str:
    others = f" (with {listing(model.remove_with, MOST_NAMES)})" if model.remove_with else ""
    return f"{model.relation}{others}: {spell_saving(model)}" if _has_build_cost(model) else model.relation + others


def _has_build_cost(saved: Retirement | RetirementCandidate) -> bool:
    """Under a minute of builds is not worth a line in an alert. The report has it."""
    return any((saved.cost, saved.credits, saved.bytes_billed)) or (saved.build_seconds or 0) >= 60

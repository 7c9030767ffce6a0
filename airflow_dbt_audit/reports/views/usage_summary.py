"""A usage check's summary tells the verdict, what is unused and when it was last read, and what is unknown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from airflow_dbt_audit.core.wording import listing, plural, spell_length, spell_time
from airflow_dbt_audit.results.query_log import LogSummary
from airflow_dbt_audit.results.usage import ColumnUsage, ModelUsage, RetirementCandidate, UsageResult

WORST_FIRST = ("unused", "unknown", "too_new", "needed", "used")
# A summary must stay fit for a chat message. The result has the rest.
MOST_NAMES = 12
_MOST_LINES = 40


def summary_lines(result: UsageResult) -> Iterator[str]:
    start, end = result.window.start, result.window.end
    counts = "; ".join([*_counted(result.counts, "model"), *_counted(result.column_counts, "column")])
    direct = " (direct queries only, so what is unused may still be needed)" if result.direct_only else ""
    yield f"Usage in the {spell_length(end - start)} to {spell_time(end)}{direct}: {counts}."
    sections = {
        "Unused models:": [_unused_model(model) for model in result.models if model.verdict == "unused"],
        "Unused columns:": [line for model in result.models for line in _unused_columns(model)],
        "Unknown:": _unknown(result.models),
        "Safe to retire, in this order:": list(
            map(_candidate, result.retirement.candidates if result.retirement else ())
        ),
    }
    for title, items in sections.items():
        more = [f"and {len(items) - _MOST_LINES:,} more"] if len(items) > _MOST_LINES else []
        yield from [title, *(f"- {item}" for item in [*items[:_MOST_LINES], *more])] if items else ()
    yield from limits_of(result.log)


def limits_of(log: LogSummary) -> Iterator[str]:
    """Say what the log cannot show."""
    if log.projects:
        searched = f"{listing(log.projects, MOST_NAMES)} in {', '.join(log.regions)}"
        yield f"Searched the jobs of {searched}. Queries run in other projects are not seen."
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
    return model.relation + (f" (with {listing(model.remove_with, MOST_NAMES)})" if model.remove_with else "")

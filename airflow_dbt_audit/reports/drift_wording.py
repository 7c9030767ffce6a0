"""Drift is worded here for summaries and alerts, which must be short enough for a chat message."""

import json
from collections import Counter
from collections.abc import Sequence

from airflow_dbt_audit.core.wording import listing, one_line, plural
from airflow_dbt_audit.results.drift import count_by_severity
from airflow_dbt_audit.results.schema_changes import Impact, SchemaChange

_MOST_CHANGES = 10
_LINE_LENGTH = 300
_OUTCOMES = {"breaks": "will break", "may_break": "may break", "protected": "protected"}


def overview(changes: Sequence[SchemaChange], leading: SchemaChange | None = None) -> str:
    """Count the changes in one line, and tell the impact of the leading one, which by default is the first."""
    leading = leading or changes[0]
    counts = ", ".join(f"{count:,} {severity}" for severity, count in count_by_severity(changes).items() if count)
    if feeds_models(leading):
        total = f" In all, {len(changes):,} changes ({counts})." if len(changes) > 1 else ""
        return _line(_with_impact(leading)) + total
    tables = list(dict.fromkeys(change.table for change in (leading, *changes)))
    return _line(f"{plural(len(changes), 'change')} in {listing(tables, 2)} ({counts}).")


def still_missing(columns: Sequence[str]) -> str:
    """Name the columns that accepting has not brought back."""
    return _line(f"Accepted as missing, so a default in any safe select that lists it: {listing(columns, 3)}.")


def rename_offer(changes: Sequence[SchemaChange]) -> str | None:
    """Return the argument that accepts the likely renames among the changes."""
    likely = [(f"{change.table}.{change.column}", change.renamed_to) for change in changes if change.renamed_to]
    return one_line(f"renames={json.dumps(dict(likely[:_MOST_CHANGES]), ensure_ascii=False)}") if likely else None


def change_lines(changes: Sequence[SchemaChange], leading: SchemaChange | None = None) -> list[str]:
    """Return a bullet for each of the first changes, without the impact that ``overview`` has already told."""

    def sentence(change: SchemaChange) -> str:
        return change.detail if change is (leading or changes[0]) and feeds_models(change) else _with_impact(change)

    return bullets([f"{change.severity}: {sentence(change)}" for change in changes])


def bullets(sentences: Sequence[str]) -> list[str]:
    """Return a bullet for each of the first sentences, and count the rest."""
    lines = [_line(f"- {sentence}") for sentence in sentences[:_MOST_CHANGES]]
    rest = len(sentences) - len(lines)
    return [*lines, f"- and {rest:,} more"] if rest else lines


def feeds_models(change: SchemaChange) -> bool:
    return bool(change.impact and (change.impact.models or change.impact.failing_tests))


def _with_impact(change: SchemaChange) -> str:
    # That no model uses something is news only if the change could do harm.
    if change.impact and (change.impact.models or change.reaches("warning")):
        return headline(change.detail, change.impact)
    return change.detail


def headline(what: str, impact: Impact) -> str:
    """Return the sentence that an alert leads with. ``what`` tells the change, without a full stop."""
    if not (tests := impact.failing_tests):
        return _what_it_feeds(what, impact)
    failing = f"{plural(len(tests), 'dbt test')} will fail ({listing(tests, 2)})"
    return f"{_what_it_feeds(what, impact)} {failing}, and dbt build will skip every model below the source."


def _what_it_feeds(what: str, impact: Impact) -> str:
    exposures = f"{plural(len(impact.exposures), 'exposure')} ({listing(impact.exposures, 2)})"
    if not impact.models:
        return f"{what}; no model uses it{f', but its table feeds {exposures}' if impact.exposures else ''}."
    counts = Counter(model.status for model in impact.models)
    outcomes = ", ".join(f"{counts[status]:,} {words}" for status, words in _OUTCOMES.items() if counts[status])
    notes = "; ".join(filter(None, [outcomes, "judged by table" if impact.by_table else ""]))
    reached = [plural(len(impact.models), "model") + (f" ({notes})" if notes else "")]
    if impact.descendants:
        reached.append(f"{len(impact.descendants):,} more downstream")
    if impact.exposures:
        reached.append(exposures)
    *first, last = reached
    feeds = f"{', '.join(first)} and {last}" if first else last
    return f"{what}; it feeds {feeds}{_readers(impact)}."


def _readers(impact: Impact) -> str:
    them = "it" if len(impact.models) + len(impact.descendants) == 1 else "them"
    if impact.people:
        return f"; {plural(impact.people, 'person', 'people')} queried {them}"
    return f"; {plural(impact.queries, 'query', 'queries')} read {them}" if impact.queries else ""


def _line(text: str) -> str:
    return one_line(text if len(text) <= _LINE_LENGTH else text[: _LINE_LENGTH - 3] + "...")

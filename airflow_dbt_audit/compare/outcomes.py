"""Read the outcomes of many comparisons, for a job that sums them up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Outcome
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.compare_findings import PerSide, RepeatedKeys
from airflow_dbt_audit.results.explanations import Explanation

_MAX_DETAIL_LENGTH = 500
_MOST_EXPLANATIONS = 3
#: A condition that fewer rows meet would point at a row, as a sample does.
_FEWEST_ROWS_IN_A_SEGMENT = 5

#: An outcome is read as a comparison, as an error's message, or as None if it never reported.
Reported = CompareResult | str | None


def read_outcomes(outcomes: Mapping[int, Outcome] | Sequence[Outcome], planned: int) -> dict[int, Reported]:
    """Return what each of so many planned comparisons reported, by its index."""
    if isinstance(outcomes, Mapping):
        # JSON, and so XCom, turns the keys into text.
        by_text = {str(index): outcome for index, outcome in outcomes.items()}
        if set(by_text) <= set(map(str, range(planned))):
            return {index: _read(by_text.get(str(index))) for index in range(planned)}
    elif len(outcomes) == planned:
        return dict(enumerate(map(_read, outcomes)))
    raise InputError(
        f"The outcomes do not line up with the plan's {planned:,} comparisons. "
        "Give them as {place in the plan: outcome}, or as a full list with None for those that are missing."
    )


def _read(outcome: Outcome) -> Reported:
    if outcome is None or isinstance(outcome, CompareResult):
        return outcome
    if not isinstance(outcome, Mapping) or outcome.get("kind") != "compare":
        return str((isinstance(outcome, Mapping) and outcome.get("error")) or "It gave no comparison.")
    try:
        return CompareResult.from_dict(outcome)
    except InputError as error:  # One outcome that cannot be read must not hide the others.
        return str(error)


def figures_of(outcome: Reported) -> dict[str, Any]:
    """Return the fields of ``TableFigures`` but for ``map_index``.

    The status is ``passed``, ``failed``, ``inconclusive``, ``error`` or ``not_reported``.
    """
    if outcome is None:
        return {"status": "not_reported", "detail": "Its comparison never reported. See that task's log."}
    if isinstance(outcome, str):
        return {"status": "error", "detail": short(outcome)}
    is_inconclusive = outcome.inconclusive and outcome.equal is not False
    return {
        "status": "passed" if outcome.passed else "inconclusive" if is_inconclusive else "failed",
        "detail": short(outcome.summary.partition("\n")[0]),
        "equal": outcome.equal,
        "row_counts": outcome.row_counts,
        "rows": outcome.rows,
        "differing_columns": differing_columns(outcome),
        "missing_columns": missing_columns(outcome),
        "explanations": tuple(map(_without_samples, (outcome.explanations or ())[:_MOST_EXPLANATIONS])),
        "warnings": tuple(map(short, (*outcome.unchecked, *outcome.warnings))),
        "a_conn_id": outcome.a.conn_id,
        "b_conn_id": outcome.b.conn_id,
        "repeated_keys": outcome.repeated_keys,
        "inconclusive": tuple(replace(each, detail=short(each.detail)) for each in outcome.inconclusive),
        "waivers": tuple(replace(each, detail=short(each.detail)) for each in outcome.waivers),
    }


def _without_samples(explanation: Explanation) -> Explanation:
    """A summary is read by more people than the tables are, as when it is a pull-request comment."""
    bare, segment = explanation.without_values(), explanation.segment
    is_general = segment and segment.rows >= _FEWEST_ROWS_IN_A_SEGMENT and bare.value == explanation.value
    kept = explanation if is_general else bare
    return replace(kept, text=short(kept.text))


def differing_columns(outcome: CompareResult) -> tuple[str, ...]:
    return tuple(column.column_name for column in outcome.columns or () if column.has_difference)


def missing_columns(outcome: CompareResult) -> tuple[str, ...]:
    return tuple(entry.column_name for entry in outcome.schema if not (entry.in_b or entry.excluded))


def worst_first(outcome: Reported) -> tuple[float, int]:
    """Return a key that sorts by the share of a table's rows that are wrong, and then by their number."""
    if not isinstance(outcome, CompareResult) or outcome.equal is not False:
        return 1, 0
    counts, rows = outcome.row_counts or PerSide(0, 0), outcome.rows
    size = max(counts.a, counts.b)
    if missing_columns(outcome):
        return -1, -size
    if not rows:
        wrong = abs(counts.a - counts.b)
    elif outcome.primary_key:
        wrong = rows.modified + rows.added + rows.removed + (outcome.repeated_keys or RepeatedKeys()).conflicting_rows
    else:  # Without a key, a changed row is one removed and one added.
        wrong = max(rows.added, rows.removed)
    return -min(wrong / (size or 1), 1), -wrong


def short(message: str) -> str:
    """Return a message on one line, cut so that those of many tables fit one result."""
    text = " ".join(message.split())
    return text if len(text) <= _MAX_DETAIL_LENGTH else f"{text[:_MAX_DETAIL_LENGTH]}..."

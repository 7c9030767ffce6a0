"""Write an explanation as one sentence. Its count comes before any value of a row, which ``headline`` relies on."""

from collections.abc import Sequence

from airflow_dbt_audit.compare.explain.differences import Difference
from airflow_dbt_audit.compare.explain.patterns.base import Part, Pattern
from airflow_dbt_audit.core.wording import listing, one_line, plural
from airflow_dbt_audit.results.explanations import Segment

UNEXPLAINED = "has unexplained differences"
MASKED = "is masked, and differs"
_STATUSES = {
    "added": ("row is only in B", "rows are only in B"),
    "removed": ("row is missing from B", "rows are missing from B"),
    "nonunique_pk": ("key repeats", "keys repeat"),
}
_PARTS_IN_A_SENTENCE = 3


def what(difference: Difference, words: str, rows: int) -> str:
    """Say what befell how many rows."""
    if difference.column is None:
        return plural(rows, *_STATUSES[difference.status])
    every = "all " if rows == difference.among > 1 else ""
    return f"{one_line(difference.column.column_name)} {words} in {every}{plural(rows, 'row')}"


def where(segment: Segment, condition: str, rows: int, noun: str) -> str:
    """Say how well a condition sets the rows apart."""
    if segment.rows == rows and not segment.other_rows:
        return f", exactly those where {condition}"
    others = plural(segment.other_rows, f"other {noun}") if segment.other_rows else f"no other {noun}"
    some = "all" if segment.rows == rows else f"{segment.rows:,}"
    return f", {some} of them where {condition}, which holds for {others}"


def which(pattern: Pattern, parts: Sequence[tuple[Part, int]], rows: int) -> str:
    """Name the values or paths that a pattern has."""
    if not parts:
        return ""
    if pattern.name in ("became_null", "was_null"):
        return (
            f"; {'A' if pattern.name == 'became_null' else 'B'} has {parts[0][0].words}{' in all of them' * (rows > 1)}"
        )
    counted = [part.words if count == rows else f"{part.words} in {count:,}" for part, count in parts]
    return f"; {listing(counted, _PARTS_IN_A_SENTENCE)}"

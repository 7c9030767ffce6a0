"""Write an explanation as one sentence. Its count comes before any value of a row, which ``headline`` relies on."""

from collections.abc import Sequence

from airflow_dbt_audit.compare.explain.differences import Difference
from airflow_dbt_audit.compare.explain.patterns.base import Pattern, PatternPart
from airflow_dbt_audit.compare.explain.segments import Counted
from airflow_dbt_audit.core.wording import listing, one_line, plural

_STATUSES = {
    "added": ("row is only in B", "rows are only in B"),
    "removed": ("row is missing from B", "rows are missing from B"),
    "nonunique_pk": ("key repeats", "keys repeat"),
}
_PARTS_IN_A_SENTENCE = 3


def without_pattern(rows: int, *, is_masked: bool) -> str:
    """Return the words for the conflicts that no pattern accounts for."""
    if is_masked:
        return "is masked, and differs"
    return "has an unexplained difference" if rows == 1 else "has unexplained differences"


def what(difference: Difference, words: str, rows: int) -> str:
    """Say what befell how many rows."""
    if difference.column is None:
        return plural(rows, *_STATUSES[difference.status])
    every = "all " if rows == difference.among > 1 else ""
    return f"{one_line(difference.column.column_name)} {words} in {every}{plural(rows, 'row')}"


def where(difference: Difference, counted: Counted, condition: str, rows: int) -> str:
    """Say how well a condition sets the rows apart."""
    others, noun = counted.keys - counted.rows, "other key" if difference.status == "nonunique_pk" else "other row"
    if counted.rows == rows and not others:
        return f", exactly those where {condition}"
    some = f", {'all' if counted.rows == rows else f'{counted.rows:,}'} of them where {condition}"
    if others and others == counted.set_aside:
        return f"{some}, which otherwise holds only for {plural(others, 'removed or repeated key')}"
    return f"{some}, which {f'also holds for {plural(others, noun)}' if others else f'holds for no {noun}'}"


def which(pattern: Pattern, parts: Sequence[tuple[PatternPart, int]], rows: int) -> str:
    """Name the values or paths that a pattern has."""
    if not parts:
        return ""
    if pattern.name in ("became_null", "was_null"):
        return (
            f"; {'A' if pattern.name == 'became_null' else 'B'} has {parts[0][0].words}{' in all of them' * (rows > 1)}"
        )
    counted = [part.words if count == rows else f"{part.words} ({count:,})" for part, count in parts]
    return f"; {listing(counted, _PARTS_IN_A_SENTENCE)}"

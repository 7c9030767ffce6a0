"""Choose a column's patterns one by one, each among the sampled conflicts that the earlier ones leave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from airflow_dbt_audit.compare.explain.patterns.base import FEWEST_ROWS, Conflict, DifferingColumn, Pattern
from airflow_dbt_audit.compare.explain.patterns.documents import find_in_documents
from airflow_dbt_audit.compare.explain.patterns.numbers import find_in_numbers
from airflow_dbt_audit.compare.explain.patterns.replacements import find_mapping, find_nulls, find_swapped
from airflow_dbt_audit.compare.explain.patterns.texts import find_in_texts
from airflow_dbt_audit.compare.explain.patterns.times import find_in_times

#: Of two patterns with the same rows, the one from the earlier of these is taken.
_FINDERS = (find_in_numbers, find_in_times, find_in_texts, find_in_documents, find_mapping)
_MOST_PATTERNS = 10
#: A doubtful pattern is worth counting only if it has this share of the conflicts.
_SHARE_WORTH_A_LOOK = 0.05
#: Random draws from a few constants look like this many patterns of one sort.
_MANY_OF_A_SORT = 4
_STEPS = ("offset", "time_shift")


def choose_patterns(column: DifferingColumn) -> list[Pattern]:
    """Return the patterns in the order in which they are tried on each row. Doubtful ones come last."""
    conflicts = column.conflicts()
    if column.field.is_masked:
        return list(find_nulls(column, conflicts))
    # A swap also moves NULLs, so it goes before them.
    chosen = _swap(column, conflicts)
    chosen += find_nulls(column, _left(conflicts, chosen))
    while len(chosen) < _MOST_PATTERNS and (best := _best(column, _left(conflicts, chosen), chosen, len(conflicts))):
        # Each doubtful pattern that is taken out makes the next one seem to stand out more.
        chosen.append(replace(best, is_doubtful=any(each.is_doubtful for each in (*chosen, best))))
    return sorted(_with_doubts(chosen), key=lambda pattern: pattern.is_doubtful)


def _swap(column: DifferingColumn, conflicts: Sequence[Conflict]) -> list[Pattern]:
    """Return the best swap, unless the other column is unchanged and this one's own values account for its rows."""
    if not (swap := max(find_swapped(column, conflicts), key=lambda pattern: len(pattern.rows), default=None)):
        return []
    if any(each.column and each.column.column_name == swap.value for each in column.sample.rows_of):
        return [swap]
    own = _best(column, conflicts, (), len(conflicts))
    return [] if own and own.name != "mapping" and not own.is_doubtful and swap.rows <= own.rows else [swap]


def _left(conflicts: Sequence[Conflict], chosen: Sequence[Pattern]) -> list[Conflict]:
    return [each for each in conflicts if not any(each.row in pattern.rows for pattern in chosen)]


def _best(column: DifferingColumn, left: Sequence[Conflict], chosen: Sequence[Pattern], total: int) -> Pattern | None:
    fewest = max(FEWEST_ROWS, _SHARE_WORTH_A_LOOK * total)
    listed = {pattern.name for pattern in chosen} & {"mapping", "json_paths"}
    found = (pattern for find in _FINDERS for pattern in find(column, left) if pattern.name not in listed)
    worthy = [pattern for pattern in found if len(pattern.rows) >= (fewest if pattern.is_doubtful else 1)]
    # Over few values, a mapping covers several simpler patterns at once, and so it gets only what they leave.
    return max(
        worthy,
        key=lambda each: (not each.is_doubtful, each.name != "mapping" or each.is_doubtful, len(each.rows)),
        default=None,
    )


def _with_doubts(chosen: Sequence[Pattern]) -> list[Pattern]:
    """Doubt the constants that look like random draws: many of one sort, or the same step up and down."""
    sorts = Counter(pattern.name for pattern in chosen if not pattern.is_doubtful)
    steps = {each.value: len(each.rows) for each in chosen if each.name in _STEPS}

    def looks_random(pattern: Pattern) -> bool:
        step = pattern.value
        opposite = steps.get(-step, 0) if pattern.name in _STEPS and isinstance(step, int | float) else 0
        return sorts[pattern.name] >= _MANY_OF_A_SORT or 4 * opposite > len(pattern.rows)

    return [replace(pattern, is_doubtful=True) if looks_random(pattern) else pattern for pattern in chosen]

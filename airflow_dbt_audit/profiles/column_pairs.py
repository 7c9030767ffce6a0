"""Tell which columns of two profiles of a table are the same column, and which may have been renamed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

_Pairs = dict[ProfiledColumn, ProfiledColumn]
_Key = Callable[[ProfiledColumn], Hashable]


def same_columns(before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn]) -> _Pairs:
    """Pair each old column that is still there with the new one: by its exact name, else in any letter case."""
    return _pair(
        before,
        after,
        [lambda column: (column.parent, column.name), lambda column: (bool(column.parent), column.name.lower())],
    )


def likely_renames(
    before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn], kept: _Pairs, parse_type: TypeParser
) -> _Pairs:
    """Pair each missing column with the one added column that clearly fits it."""
    remaining = set(kept.values())
    gone = [column for column in before if column not in kept and not column.retired]
    added = [column for column in after if column not in remaining]
    exact_types = all(column.exact_type for column in gone)
    # An added column goes to the end of a table, so one that stands before a kept column has taken another's position.
    next_kept = _next_kept(before, kept) | _next_kept(after, {column: column for column in remaining})

    def by_type(column: ProfiledColumn) -> Hashable:
        parsed = parse_type(column.data_type)
        return column.parent, parsed if exact_types else parsed.name

    def by_spelling(column: ProfiledColumn) -> Hashable:
        return by_type(column), re.sub(r"[\W_]", "", column.name.lower())

    def by_position(column: ProfiledColumn) -> Hashable:
        return by_type(column), next_kept.get(column, column)

    return _pair(gone, added, [by_spelling, by_position, by_type])


def _next_kept(columns: Sequence[ProfiledColumn], kept: _Pairs) -> _Pairs:
    found, following = {}, None
    for column in reversed(columns):
        if column in kept:
            following = kept[column]
        elif following:
            found[column] = following
    return found


def _pair(before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn], keys: Iterable[_Key]) -> _Pairs:
    """By each key in turn, pair the remaining columns that are alone with their key on both sides."""
    pairs: _Pairs = {}
    for key in keys:
        taken = set(pairs.values())
        old = _grouped((column for column in before if column not in pairs), key)
        new = _grouped((column for column in after if column not in taken), key)
        pairs |= {old[shared][0]: new[shared][0] for shared in old if len(old[shared]) == len(new[shared]) == 1}
    return pairs


def _grouped(columns: Iterable[ProfiledColumn], key: _Key) -> dict[Hashable, list[ProfiledColumn]]:
    groups = defaultdict(list)
    for column in columns:
        groups[key(column)].append(column)
    return groups

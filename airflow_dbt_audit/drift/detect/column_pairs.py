"""Tell which columns of two profiles of a table are the same column, and which may have been renamed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

Pairs = dict[ProfiledColumn, ProfiledColumn]
_Key = Callable[[ProfiledColumn], Hashable]


def same_columns(before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn]) -> Pairs:
    """For each old column that is still there, the new one: by its exact name, else in any letter case."""
    return _pair(
        before,
        after,
        [lambda column: (column.parent, column.name), lambda column: (bool(column.parent), column.name.lower())],
    )


def likely_renames(
    before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn], kept: Pairs, parse_type: TypeParser
) -> Pairs:
    """For each missing column that one added column clearly fits, that column."""
    survivors = set(kept.values())
    gone = [column for column in before if column not in kept and not column.retired]
    added = [column for column in after if column not in survivors]
    legacy = any(column.legacy for column in gone)
    # An added column goes to the end of a table, so one that stands before a survivor has kept a place.
    anchors = _next_survivors(before, kept) | _next_survivors(after, {column: column for column in survivors})

    def by_type(column: ProfiledColumn) -> Hashable:
        parsed = parse_type(column.data_type)
        return column.parent, parsed.name if legacy else parsed

    def by_spelling(column: ProfiledColumn) -> Hashable:
        return by_type(column), re.sub(r"[\W_]", "", column.name.lower())

    def by_place(column: ProfiledColumn) -> Hashable:
        return by_type(column), anchors.get(column, column)

    return _pair(gone, added, [by_spelling, by_place, by_type])


def _next_survivors(columns: Sequence[ProfiledColumn], survivors: Pairs) -> Pairs:
    anchors, following = {}, None
    for column in reversed(columns):
        if column in survivors:
            following = survivors[column]
        elif following:
            anchors[column] = following
    return anchors


def _pair(before: Sequence[ProfiledColumn], after: Sequence[ProfiledColumn], keys: Iterable[_Key]) -> Pairs:
    """By each key in turn, pair the remaining columns that are alone with their key on both sides."""
    pairs: Pairs = {}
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

"""Pair the two sides' columns, and find the pair that a name among the arguments means."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from airflow_dbt_audit.compare.masking.columns import Masks, shown_type
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import find_name, match_name, nearest
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare_findings import SchemaEntry


class ColumnPair(NamedTuple):
    """This is a column of A with its counterpart in B. Either may be lacking."""

    name: str
    a: Column | None
    b: Column | None

    @property
    def with_types(self) -> str:
        """Say for a message which type the column has on each side."""
        types = dict.fromkeys(column.type.sql for column in (self.a, self.b) if column)
        return f"{self.name!r} is {' in A and '.join(types)}{' in B' * (len(types) - 1)}"


class ColumnPairs:
    """These are all columns of both sides: A's in their order, then those that only B has."""

    def __init__(self, a: Side, b: Side, column_map: Mapping[str, str]) -> None:
        self.a, self.b = a, b
        #: This gives the name in A of each column that ``column_map`` pairs, by its name in B.
        self.mapped = _mapped(a, b, column_map)
        partners = {old: new for new, old in self.mapped.items()}
        for spell in (str, str.lower, lambda name: a.rules.cut(b.rules.cut(name)).lower()):
            partners |= _same_names(a.columns.keys() - partners.keys(), b.columns.keys() - partners.values(), spell)
        taken = set(partners.values())
        self.all = [ColumnPair(name, each, b.columns.get(partners.get(name, ""))) for name, each in a.columns.items()]
        self.all += [ColumnPair(name, None, each) for name, each in b.columns.items() if name not in taken]
        self._by_name = [
            (a.rules, {pair.a.name: pair for pair in self.all if pair.a}),
            (b.rules, {pair.b.name: pair for pair in self.all if pair.b}),
        ]

    def find(self, name: str) -> list[ColumnPair]:
        """Return what a name means in A, then in B. Only ``column_map`` can make that two different pairs."""
        return [pairs[found] for rules, pairs in self._by_name if (found := find_name(name, pairs, rules)) is not None]

    def match(self, argument: str, name: str) -> ColumnPair:
        """Return the pair that a name means, by its name in A if it has one. A miss is an error."""
        if found := self.find(name):
            return found[0]
        raise InputError(
            f"{argument} names {name!r}, but there is no such column in {self.a.label} or {self.b.label}."
            f"{self.nearest(name)}"
        )

    def find_loosely(self, name: str) -> list[ColumnPair]:
        """Return every pair of that name, however its letters are cased or its ends are padded."""
        bare = name.strip().strip('"`')
        wanted = {each.strip().casefold() for each in (name, bare, self.a.rules.cut(bare), self.b.rules.cut(bare))}
        named = (item for _, pairs in self._by_name for item in pairs.items())
        return [pair for stored, pair in named if stored.strip().casefold() in wanted] or self.find(name)

    def shared(self, argument: str, name: str) -> ColumnPair:
        """Return the pair that a name means. Both sides must have the column."""
        pair = self.match(argument, name)
        if not (pair.a and pair.b):
            lacking = self.b if pair.a else self.a
            raise InputError(
                f"{argument} names {name!r}, but there is no such column in {lacking.label}."
                f"{nearest(name, lacking.columns)} If it has another name there, say so in column_map."
            )
        return pair

    def nearest(self, name: str) -> str:
        return nearest(name, (pair.name for pair in self.all))

    def schema(self, excluded: Collection[ColumnPair], masks: Masks) -> tuple[SchemaEntry, ...]:
        """Return the result's ``schema``."""
        a_positions, b_positions = ({name: at for at, name in enumerate(side.columns, 1)} for side in (self.a, self.b))

        def entry(pair: ColumnPair) -> SchemaEntry:
            a, b, is_masked = pair.a, pair.b, masks.covers(a=pair.a, b=pair.b)
            a_position, b_position = a_positions[a.name] if a else None, b_positions[b.name] if b else None
            return SchemaEntry(
                column_name=pair.name,
                b_column_name=b.name if b else None,
                in_a=a is not None,
                in_b=b is not None,
                a_position=a_position,
                b_position=b_position,
                a_type=shown_type(a, is_masked=is_masked),
                b_type=shown_type(b, is_masked=is_masked),
                position_match=a_position == b_position,
                type_match=bool(a and b and self._is_one_type(a.type, b.type)),
                excluded=pair in excluded,
            )

        return tuple(map(entry, self.all))

    def _is_one_type(self, a: ColumnType, b: ColumnType) -> bool:
        if self.a.is_csv or self.b.is_csv:
            return True
        return a == b if self.a.warehouse.dialect.name == self.b.warehouse.dialect.name else _plain(a) == _plain(b)


def _mapped(a: Side, b: Side, column_map: Mapping[str, str]) -> dict[str, str]:
    mapped: dict[str, str] = {}
    for typed_old, typed_new in column_map.items():
        old = match_name(typed_old, a.columns, where=f"{a.label}, which the keys of column_map refer to", rules=a.rules)
        new = match_name(
            typed_new, b.columns, where=f"{b.label}, which the values of column_map refer to", rules=b.rules
        )
        if new in mapped or old in mapped.values():
            raise InputError(f"column_map pairs {new if new in mapped else old!r} with two columns. Keep one.")
        mapped[new] = old
    return mapped


def _same_names(a_names: set[str], b_names: set[str], spell: Callable[[str], str]) -> dict[str, str]:
    """Pair the names that are spelt alike, where that leaves no doubt."""
    a_groups, b_groups = _by_spelling(a_names, spell), _by_spelling(b_names, spell)
    return {a[0]: b_groups[spelt][0] for spelt, a in a_groups.items() if len(a) == len(b_groups[spelt]) == 1}


def _by_spelling(names: Iterable[str], spell: Callable[[str], str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for name in names:
        grouped[spell(name)].append(name)
    return grouped


def _plain(of: ColumnType) -> ColumnType:
    """Return a type without the name that one warehouse gives it."""
    fields = tuple((name.lower(), _plain(member)) for name, member in of.fields)
    return replace(
        of, name=of.name if of.kind is Kind.OTHER else "", element=of.element and _plain(of.element), fields=fields
    )

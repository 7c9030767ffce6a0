"""Pair the two sides' columns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from airflow_dbt_audit.compare.masking.columns import without_labels
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import find_name, match_name, nearest
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import SchemaEntry


class Pair(NamedTuple):
    """A column of A with its counterpart in B. Either may be lacking."""

    name: str
    a: Column | None
    b: Column | None


class Schema:
    """All columns of both sides: A's in their order, then those that only B has."""

    def __init__(self, a: Side, b: Side, column_map: Mapping[str, str]) -> None:
        self.a, self.b = a, b
        #: The names in A of the columns that ``column_map`` pairs, by their names in B.
        self.mapped = _mapped(a, b, column_map)
        partners = {old: new for new, old in self.mapped.items()}
        for spell in (str, str.lower, lambda name: a.rules.cut(b.rules.cut(name)).lower()):
            partners |= _same_names(a.columns.keys() - partners.keys(), b.columns.keys() - partners.values(), spell)
        taken = set(partners.values())
        self.pairs = [Pair(name, column, b.columns.get(partners.get(name, ""))) for name, column in a.columns.items()]
        self.pairs += [Pair(name, None, column) for name, column in b.columns.items() if name not in taken]
        self._by_name = [
            {pair.a.name: pair for pair in self.pairs if pair.a},
            {pair.b.name: pair for pair in self.pairs if pair.b},
        ]

    def find_all(self, name: str) -> list[Pair]:
        """What a name means in A and in B. Only ``column_map`` can make that two columns."""
        sides = zip(self._by_name, self.sides, strict=True)
        return [pairs[found] for pairs, side in sides if (found := find_name(name, pairs, side.rules)) is not None]

    def match_all(self, argument: str, name: str) -> list[Pair]:
        """Like :meth:`find_all`, but a miss is an error."""
        if found := self.find_all(name):
            return found
        raise InputError(
            f"{argument} names {name!r}, but there is no such column in {self.a.label} or {self.b.label}."
            f"{self.nearest(name)}"
        )

    def in_any_case(self, argument: str, name: str) -> list[Pair]:
        """Every column of that name, however its letters are cased or its ends are padded. A miss is an error."""
        bare = name.strip().strip('"`')
        wanted = {_loosely(spelling) for spelling in (name, bare, *(side.rules.cut(bare) for side in self.sides))}
        found = [pair for pairs in self._by_name for stored, pair in pairs.items() if _loosely(stored) in wanted]
        return found or self.match_all(argument, name)

    def shared(self, argument: str, name: str) -> Pair:
        """The column that a name means, which both sides must have."""
        pair = self.match_all(argument, name)[0]
        if not (pair.a and pair.b):
            lacking = self.b if pair.a else self.a
            raise InputError(
                f"{argument} names {name!r}, but there is no such column in {lacking.label}."
                f"{nearest(name, lacking.columns)} If it has another name there, say so in column_map."
            )
        return pair

    def nearest(self, name: str) -> str:
        return nearest(name, (pair.name for pair in self.pairs))

    def entries(self, excluded: Collection[Pair], masked: Collection[Pair]) -> tuple[SchemaEntry, ...]:
        """The result's ``schema``."""
        a_positions, b_positions = ({name: place for place, name in enumerate(side.columns, 1)} for side in self.sides)
        entries = []
        for pair in self.pairs:
            _, a, b = pair
            shown = without_labels if pair in masked else str
            a_position, b_position = a_positions[a.name] if a else None, b_positions[b.name] if b else None
            entries.append(
                SchemaEntry(
                    column_name=pair.name,
                    b_column_name=b.name if b else None,
                    in_a=a is not None,
                    in_b=b is not None,
                    a_position=a_position,
                    b_position=b_position,
                    a_type=shown(a.type.sql) if a else None,
                    b_type=shown(b.type.sql) if b else None,
                    position_match=a_position == b_position,
                    type_match=bool(a and b and self._same_type(a.type, b.type)),
                    excluded=pair in excluded,
                )
            )
        return tuple(entries)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.a, self.b

    def _same_type(self, a: ColumnType, b: ColumnType) -> bool:
        if self.a.warehouse.dialect.name == self.b.warehouse.dialect.name:
            return a == b
        return _nameless(a) == _nameless(b)


def _loosely(name: str) -> str:
    return name.strip().casefold()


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


def _nameless(of: ColumnType) -> ColumnType:
    """A type without what one warehouse calls it."""
    fields = tuple((name.lower(), _nameless(member)) for name, member in of.fields)
    return replace(
        of, name=of.name if of.kind is Kind.OTHER else "", element=of.element and _nameless(of.element), fields=fields
    )

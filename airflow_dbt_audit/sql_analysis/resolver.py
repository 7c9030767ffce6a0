"""Say what a text reads, and parse each shape of text only once."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.literal_marks import marked_positions
from airflow_dbt_audit.sql_analysis.mentions import ends_inside_name
from airflow_dbt_audit.sql_analysis.name_changes import NameChange
from airflow_dbt_audit.sql_analysis.rows import Origin, TableColumn
from airflow_dbt_audit.sql_analysis.statement_reads import StatementReads
from airflow_dbt_audit.sql_analysis.statements import MAX_QUERY_LENGTH, StatementReader, reads_nothing
from airflow_dbt_audit.sql_analysis.unknown_functions import may_name_table
from airflow_dbt_audit.sql_analysis.views import Reached, Views
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: The shapes are forgotten once the texts that they came from add up to this many characters.
_MAX_REMEMBERED = 30_000_000


@dataclass(frozen=True, eq=False)
class Reads:
    """This is what one text reads of the known tables. One resolver gives equal answers as one object."""

    #: SELECT statements name the direct tables, and reach the indirect ones only through views.
    direct: frozenset[Relation]
    indirect: frozenset[Relation]
    #: SELECT statements refer to the named columns, and only a ``*`` brings in the others. Views are followed.
    named: frozenset[TableColumn]
    star: frozenset[TableColumn]
    #: Other statements, such as INSERT ... SELECT or an export, read these tables. Views are followed.
    other: frozenset[Relation]
    #: Those refer to these columns, also in their own target, or bring them in by a ``*``. Here are also the
    #: columns that a SELECT names only in ``* EXCLUDE``, and those that its ``*`` lines up in a set operation.
    other_named: frozenset[TableColumn]
    other_star: frozenset[TableColumn]
    #: These tables might be read besides, and these columns might be named.
    maybe_tables: frozenset[Relation]
    maybe_columns: frozenset[TableColumn]
    #: These tables are created or written, under their own name or dbt's temporary one.
    builds: frozenset[Relation]
    #: A query names these tables, but asks no row of them.
    probed: frozenset[Relation]
    changes: frozenset[NameChange]
    #: It names these columns, given in lower case, but its tables do not have them today.
    missing: frozenset[str]
    #: Some table, known or not, goes by an alias.
    has_alias: bool
    understood: bool

    @property
    def all_tables(self) -> frozenset[Relation]:
        return self.direct | self.indirect | self.other | self.maybe_tables

    @property
    def all_columns(self) -> frozenset[TableColumn]:
        return self.named | self.star | self.other_named | self.other_star | self.maybe_columns


class _Positions(NamedTuple):
    """A text's answer depends on the literals at these positions."""

    by_value: tuple[int, ...]
    #: These go to functions that we do not know. All values that name no table are as one.
    handed: tuple[int, ...]


class Resolver:
    """A resolver resolves query texts against known tables and views."""

    def __init__(self, dialect: Dialect, tables: Iterable[KnownTable]) -> None:
        self._reader = StatementReader(dialect, tables)
        self._views = Views(self._reader)
        self._shape = self._reader.lexer.shape
        #: The keys are the shape, then the positions of the literals that made a difference, then their values.
        self._shapes: dict[Hashable, dict[_Positions, dict[tuple[str, ...], Reads]]] = {}
        self._answers: dict[tuple[Any, ...], Reads] = {}
        self._shared: dict[Any, Any] = {}
        self._remembered = 0
        #: This many texts had to be parsed.
        self.parsed = 0

    def resolve(self, text: str, namespace: Namespace) -> Reads:
        """Return what a text reads in a session. No schemas in ``namespace`` means that they are not known."""
        if len(text) >= MAX_QUERY_LENGTH:
            return self._reads(self._reader.read(text, namespace))
        return self._resolve(text, namespace, *self._shape(text))[0]

    def resolve_marked(self, text: str, marked: str, namespace: Namespace) -> Reads | None:
        """Return what all texts read that ``with_marks`` turns into the same as this one, or None if that varies."""
        if len(text) >= MAX_QUERY_LENGTH:
            return None
        (shape, literals), (marked_shape, marks) = self._shape(text), self._shape(marked)
        if shape != marked_shape or (replaced := marked_positions(marked, marks)) is None:
            return None
        reads, positions = self._resolve(text, namespace, shape, literals)
        return reads if replaced.isdisjoint(positions.by_value + positions.handed) else None

    def _resolve(
        self, text: str, namespace: Namespace, shape: Hashable, literals: Sequence[str]
    ) -> tuple[Reads, _Positions]:
        """Return what a text reads, and the positions of the literals that this depends on."""
        key = (shape, namespace)
        for positions, by_values in self._shapes.get(key, {}).items():
            if reads := by_values.get(self._values(positions, literals) if any(positions) else ()):
                return reads, positions
        self.parsed += 1
        self._remembered += len(text)
        if self._remembered > _MAX_REMEMBERED:
            self._shapes.clear()
            self._remembered = 0
        statements = self._reader.read(text, namespace)
        positions = _Positions(
            _positions({value for each in statements for value in each.literals}, literals),
            _positions({value for each in statements for value in each.handed}, literals),
        )
        reads = self._reads(statements)
        self._shapes.setdefault(key, {}).setdefault(positions, {})[self._values(positions, literals)] = reads
        return reads, positions

    def _values(self, positions: _Positions, literals: Sequence[str]) -> tuple[str, ...]:
        handed = [literals[position] for position in positions.handed]
        naming = [each if may_name_table(each, self._reader.known) else "" for each in handed]
        return (*[literals[position] for position in positions.by_value], *naming)

    def reads_nothing(self, text: str) -> bool:
        """Tell whether a text can read no table, known or not."""
        return all(map(reads_nothing, self._reader.lexer.statements(text)))

    def is_unfinished(self, text: str) -> bool:
        """Tell whether a text plainly stops before its end."""
        return self._reader.lexer.is_unfinished(text) or ends_inside_name(text, self._reader.known)

    def under(self, view: Relation) -> frozenset[Relation]:
        """Return the known tables that a view surely reads, to any depth."""
        return _tables(self._views.tables([(view, True)]), sure=True) - {view}

    def possibly_under(self, view: Relation) -> frozenset[Relation]:
        """Return the known tables that a view reads or might read, to any depth."""
        return frozenset(relation for relation, _ in self._views.tables([(view, True)])) - {view}

    def can_follow(self, reads: Reads) -> bool:
        """Tell whether every definition that a text surely leads to could be resolved."""
        return all(map(self._views.is_understood, reads.direct | reads.indirect | reads.other))

    def _reads(self, statements: Sequence[StatementReads]) -> Reads:
        selects = [each for each in statements if each.is_select and not each.is_probe]
        selected, named, star = self._follow(selects)
        other, other_named, other_star = self._follow([each for each in statements if not each.is_select])
        # A SELECT does not read these, but fails without them.
        other_named.update(*(each.excluded for each in statements if not each.is_probe))
        other_star.update(*(each.aligned for each in selects))
        direct = _tables((table for each in selects for table in each.tables), sure=True)
        surely_named, surely_other = _columns(named, sure=True), _columns(other_named, sure=True)
        targets = {relation for relation, _ in _columns(other_named, sure=False)} - _tables(other, sure=True)
        reads = Reads(
            direct=direct,
            indirect=_tables(selected, sure=True) - direct,
            named=surely_named,
            star=_columns(star, sure=True) - surely_named,
            other=_tables(other, sure=True),
            other_named=surely_other,
            other_star=_columns(other_star, sure=True) - surely_other,
            maybe_tables=(_tables(selected | other, sure=False) | targets) - _tables(selected, sure=True),
            maybe_columns=_columns(named | star | other_named | other_star, sure=False) - surely_named,
            builds=frozenset(table for each in statements for table in each.builds),
            probed=_tables((table for each in statements if each.is_probe for table in each.tables), sure=True),
            changes=frozenset(change for each in statements for change in each.changes),
            missing=frozenset(name.lower() for each in statements for name in each.missing),
            has_alias=any(each.has_alias for each in statements),
            understood=all(each.understood for each in statements),
        )
        # Most of the sets are empty or are also in other answers, so one object stands for all that are equal.
        fields = tuple([self._shared.setdefault(value, value) for value in vars(reads).values()])
        return self._answers.get(fields) or self._answers.setdefault(fields, Reads(*fields))

    def _follow(self, statements: Sequence[StatementReads]) -> tuple[set[Reached], set[Origin], set[Origin]]:
        """Return the tables, the named columns and those of a ``*``, with all that lies under those of views."""
        tables = self._views.tables(table for each in statements for table in each.tables)
        needed, needed_star = self._views.needs(tables)
        named = self._views.columns(needed.union(*(each.named for each in statements)))
        star = self._views.columns(needed_star.union(*(each.star | each.output.origins for each in statements)))
        return tables, named, star


def _tables(reached: Iterable[Reached], *, sure: bool) -> frozenset[Relation]:
    return frozenset([relation for relation, certainty in reached if certainty == sure])


def _columns(origins: Iterable[Origin], *, sure: bool) -> frozenset[TableColumn]:
    return frozenset([(relation, column) for relation, column, certainty in origins if certainty == sure])


def _positions(values: set[str], literals: Sequence[str]) -> tuple[int, ...]:
    """Tell which of a text's literals may be the ones with these values. One with an escape could be any."""
    if not values:
        return ()
    # The 1 of GROUP BY 1 is not the one in '2026-01-31'.
    spelt = (rf"(?<![0-9]){value}(?![0-9])" if value.isdecimal() else re.escape(value) for value in values)
    may_be_one = re.compile("|".join([r"\\|''", *spelt])).search
    return tuple(position for position, literal in enumerate(literals) if may_be_one(literal))

"""Find where each used column is to be read. The macros in columns.sql follow the same rules."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.names import find_name, match_name
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class KnownColumn(NamedTuple):
    """It is a column of either profile."""

    #: This is from the base profile, if that has the column.
    profiled: ProfiledColumn
    #: It is read from this column, unless it has gone.
    current: ProfiledColumn | None
    renamed: bool = False

    @property
    def moved(self) -> bool:
        """Tell whether it is read under another name, if only in another letter case."""
        if self.current is None:
            return False
        keeps_case = self.profiled.exact_name and self.current.exact_name
        return self.renamed or (keeps_case and self.current.name != self.profiled.name)


class KnownColumns:
    """These are all columns of a table's two profiles. One that only changed its letter case is still one."""

    def __init__(
        self,
        label: str,
        base: Sequence[ProfiledColumn],
        current: Sequence[ProfiledColumn],
        dialect: Dialect,
        renames: Mapping[str, str] | None = None,
        used: Sequence[str] = (),
    ) -> None:
        self.label, self.dialect = label, dialect
        self._current = {column.name: column for column in current}
        pairs = same_columns(base, current)
        paired = set(pairs.values())
        self._by_name = {column.name: KnownColumn(column, pairs.get(column)) for column in base}
        self._by_name |= {column.name: KnownColumn(column, column) for column in current if column not in paired}
        self._rename(renames or {}, used)

    def __getitem__(self, typed: str) -> KnownColumn:
        where = f"any schema profile of {self.label}"
        return self._by_name[match_name(typed, self._by_name, where=where, rules=self.dialect.names)]

    def has(self, typed: str) -> bool:
        """Tell whether either profile has a column of that name."""
        return self._find(typed) is not None

    def _find(self, typed: str) -> str | None:
        return find_name(typed, self._by_name, self.dialect.names)

    def gone(self) -> list[ProfiledColumn]:
        """Return the columns that would get a default."""
        return [column.profiled for column in self._by_name.values() if column.current is None]

    def _rename(self, renames: Mapping[str, str], used: Sequence[str]) -> None:
        """Read each column that has gone from the one that took its place, by ``renames`` or as it was accepted.

        An old name that no profile has is from before this environment's first profile.
        """
        accepted = {column.name: column.renamed_to for column in self.gone() if column.renamed_to in self._by_name}
        given = {self._find(old) or self._as_stored(old): new for old, new in renames.items()}
        unknown = [old for old in given if old not in self._by_name]
        successors = accepted | given
        for old in successors:
            column = self._by_name.get(old)
            if column is None or (column.current is None and self._current):
                last = self._last_successor(old, successors)
                profiled = column.profiled if column else last.profiled._replace(name=old, exact_name=True)
                self._by_name[old] = KnownColumn(profiled, last.current, renamed=True)
        # An unknown name that nothing uses may be a typing mistake for a column that now gets a default.
        if unknown and self._current and any(self[typed].current is None for typed in filter(self.has, used)):
            needed = {self._find(typed) for typed in (*used, *given.values())}
            if idle := [old for old in unknown if old not in needed]:
                raise InputError(
                    f"There is no column {idle[0]!r} in any schema profile of {self.label}. Check renames."
                )

    def _as_stored(self, typed: str) -> str:
        return self.dialect.names.fold(typed.strip()) if is_plain(typed.strip()) else unquoted(typed)

    def _last_successor(self, name: str, successors: Mapping[str, str]) -> KnownColumn:
        """Follow a chain of renames to a column that is there, or to its end. A loop ends too."""
        for _ in successors:
            typed = successors[name]
            name = self._find(typed) or find_name(typed, successors) or typed
            if name not in successors or (name in self._by_name and self._by_name[name].current):
                break
        return self[name]

    def output_name(self, typed: str) -> str:
        """Return the base's spelling, so that a model's columns keep their names whatever the source does."""
        profiled, current, renamed = self[typed]
        name = self._stored_name(profiled if profiled.exact_name or renamed else current or profiled, typed)
        return name.replace(".", "_") if profiled.parent else name

    def path(self, column: ProfiledColumn, typed: str, alias: exp.Identifier | None) -> exp.Expr:
        """Build a present column, or the path to a struct's field."""
        if column.parent is None:
            return exp.Column(
                this=self.dialect.identifier(self._stored_name(column, typed)), table=alias and alias.copy()
            )
        parent = self._current[column.parent]
        if self.dialect.parse_type(parent.data_type).kind is Kind.ARRAY:
            raise InputError(f"{typed!r} lies inside the array {parent.name!r}. Use the array, and unnest it.")
        return self.dialect.defaults.field(self.path(parent, typed, alias), column.name[len(parent.name) + 1 :])

    def _stored_name(self, column: ProfiledColumn, typed: str) -> str:
        """Where the letter case is not known, a plain name is taken as unquoted, unless the caller confirms it."""
        if column.exact_name:
            return column.name
        typed = typed.strip() if unquoted(typed).lower() == column.name.lower() else column.name
        is_mixed_case = typed == column.name and typed not in (typed.lower(), typed.upper())
        return unquoted(typed) if is_mixed_case or not is_plain(typed) else self.dialect.names.fold(typed)


def is_plain(name: str) -> bool:
    """Tell whether every warehouse takes the name without quotes."""
    return name.isascii() and name.isidentifier()


def unquoted(name: str) -> str:
    return re.sub(r'^(["`])(.+)\1$', r"\2", name.strip(), flags=re.DOTALL)

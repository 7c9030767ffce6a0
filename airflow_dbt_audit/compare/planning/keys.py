"""Decide by what rows are paired."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPair, ColumnPairs
from airflow_dbt_audit.errors import InputError

_ONE_NAME = re.compile(r'\s*(\w+|"[^"]+"|`[^`]+`)\s*')


class PrimaryKey(NamedTuple):
    """A key is some columns or one SQL expression. ``source`` says who declared it."""

    source: str
    columns: tuple[ColumnPair, ...] = ()
    expression: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.expression,) if self.expression else tuple(pair.name for pair in self.columns)


def find_key(pairs: ColumnPairs, arguments: CompareArguments) -> tuple[PrimaryKey | None, tuple[str, ...]]:
    """Return the given key, else dbt's for B, else dbt's for A, with a warning for each of dbt's that does not fit."""
    if arguments.primary_key:
        return _read_key(pairs, arguments.primary_key, "argument"), ()
    warnings: tuple[str, ...] = ()
    for side in (pairs.b, pairs.a):
        if arguments.depth == "rows" and side.node and (key := side.node.key):
            try:
                return _read_key(pairs, key.columns[0] if len(key.columns) == 1 else key.columns, key.origin), warnings
            except InputError:
                names = ", ".join(key.columns)
                warnings += (f"dbt declares the key ({names}) for {side.label}, but not both sides have it.",)
    arguments.check_without_key()
    return None, warnings


def _read_key(pairs: ColumnPairs, typed: str | Sequence[str], source: str) -> PrimaryKey:
    if isinstance(typed, str):
        if pairs.find(typed):
            typed = (typed,)
        elif all(_ONE_NAME.fullmatch(part) for part in typed.split(",")):
            typed = tuple(part.strip() for part in typed.split(","))
        else:
            return PrimaryKey(source, expression=typed.strip())
    return PrimaryKey(source, tuple(dict.fromkeys(pairs.shared("primary_key", name) for name in typed)))

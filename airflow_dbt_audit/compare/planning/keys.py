"""Decide by what rows are paired."""

import re
from typing import NamedTuple

from airflow_dbt_audit.compare.planning.column_pairs import Pair, Schema
from airflow_dbt_audit.errors import InputError

_ONE_NAME = re.compile(r'\s*(\w+|"[^"]+"|`[^`]+`)\s*')


class PrimaryKey(NamedTuple):
    """Columns or one SQL expression, and where they came from."""

    source: str
    columns: tuple[Pair, ...] = ()
    expression: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.expression,) if self.expression else tuple(pair.name for pair in self.columns)


def given_key(schema: Schema, typed: str | tuple[str, ...], source: str = "argument") -> PrimaryKey:
    """The key that a name, a list of names or an expression means."""
    if isinstance(typed, str):
        if schema.find_all(typed):
            typed = (typed,)
        elif all(_ONE_NAME.fullmatch(part) for part in typed.split(",")):
            typed = tuple(part.strip() for part in typed.split(","))
        else:
            return PrimaryKey(source, expression=typed.strip())
    return PrimaryKey(source, tuple(dict.fromkeys(schema.shared("primary_key", name) for name in typed)))


def declared_key(schema: Schema, warnings: list[str]) -> PrimaryKey | None:
    """The key that dbt declares for the new side, or else for the old one."""
    for side in (schema.b, schema.a):
        if key := side.declared_key:
            try:
                return given_key(schema, key.columns[0] if len(key.columns) == 1 else key.columns, key.origin)
            except InputError:
                warnings.append(
                    f"dbt declares the key ({', '.join(key.columns)}) for {side.label}, but not both sides have it."
                )
    return None

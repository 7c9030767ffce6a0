"""Find the tables that names and patterns mean, and the arguments of each table's comparison."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import find_name, nearest
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.schema_compare.schemas import TablePair


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def select_tables(argument: str, typed: str, pairs: Sequence[TablePair], *, may_miss: bool = False) -> list[TablePair]:
    """Return the pairs that a name or pattern means. Letter case counts only where a table is spelled exactly so."""
    name = re.sub(r'^(["`])(.+)\1$', r"\2", typed.strip())
    pattern = name.lower().replace("[", "[[]")
    found = [pair for pair in pairs if typed in pair.names or name in pair.names] or [
        pair for pair in pairs if any(fnmatchcase(each.lower(), pattern) for each in pair.names)
    ]
    if not found and not may_miss:
        hint = nearest(name, (pair.names[0] for pair in pairs))
        raise InputError(f"{argument} names {typed!r}, which is no table of either schema.{hint}")
    return found


def options_by_table(
    table_options: Mapping[str, Mapping[str, Any]], pairs: Sequence[TablePair]
) -> dict[str, dict[str, Any]]:
    """Return each table's arguments for ``compare``. A table gets only those columns of a pattern that it has."""
    options: dict[str, dict[str, Any]] = {pair.names[0]: {} for pair in pairs}
    for typed, given in table_options.items():
        chosen = select_tables("table_options", typed, pairs)
        if is_pattern(typed):
            _check_columns(typed, given, [column for pair in chosen for column in columns_of(pair)])
        for pair in chosen:
            own = options[pair.names[0]]
            new = _fitting(given, columns_of(pair)) if is_pattern(typed) else dict(given)
            # These add up, since a later entry must not uncover what an earlier one masks.
            added = {name: [*_named(name, own), *_named(name, new)] for name in ("mask_columns", "optional_columns")}
            own |= new | {name: list(dict.fromkeys(columns)) for name, columns in added.items() if columns}
    return options


def columns_of(pair: TablePair) -> list[str]:
    return [column.name for table in (pair.a, pair.b) if table for column in table.columns]


def _named(argument: str, given: Mapping[str, Any]) -> list[str]:
    value = given.get(argument)
    return [
        name for name in arguments.names(argument, list(value) if isinstance(value, Mapping) else value) if name != "*"
    ]


def _has(columns: Sequence[str], name: str) -> bool:
    return find_name(name.lower(), {column.lower() for column in columns}) is not None


def _check_columns(pattern: str, given: Mapping[str, Any], columns: Sequence[str]) -> None:
    optional = _named("optional_columns", given)
    for argument in (*COLUMN_ARGUMENTS, "event_time"):
        for name in _named(argument, given):
            if name not in optional and not _has(columns, name):
                raise InputError(
                    f"{argument} names {name!r} for {pattern!r}, but no such table has it.{nearest(name, columns)}"
                )


def _fitting(given: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """Drop the columns that a table lacks. Masks stay, as optional ones, since they match more loosely than names."""
    fitting = {**given, "optional_columns": [*_named("optional_columns", given), *_named("mask_columns", given)]}
    for argument in given.keys() & {*COLUMN_ARGUMENTS, "event_time"} - {"mask_columns"}:
        value, absent = given[argument], {name for name in _named(argument, given) if not _has(columns, name)}
        if isinstance(value, Mapping):
            fitting[argument] = {name: each for name, each in value.items() if name not in absent}
        elif absent:
            fitting[argument] = [name for name in _named(argument, given) if name not in absent]
        if not fitting[argument]:
            del fitting[argument]
    return fitting

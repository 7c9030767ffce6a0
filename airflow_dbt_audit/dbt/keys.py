"""Find the key that a dbt project declares for a table.

The manifest's own ``primary_key`` is not used: it merges separately unique columns into one list, trusts disabled and
filtered tests, and is absent for sources.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from airflow_dbt_audit.dbt.artifacts import Entry

#: These use ``unique_key`` to find the rows to replace, or not at all, so it is often a date that repeats.
_STRATEGIES_THAT_ALLOW_REPEATS = frozenset({"append", "delete+insert", "insert_overwrite", "microbatch"})


class Key(NamedTuple):
    """dbt does not always enforce a declared key, so it may still hold repeats and NULLs."""

    #: The project may spell them in any letter case or with quotes, and a single one may be an SQL expression.
    columns: tuple[str, ...]
    #: The origin is ``constraint``, ``unique_key`` or ``test``.
    origin: str
    #: These words follow "taken from" in reports.
    description: str


def infer_key(entry: Entry, tests: Sequence[Entry]) -> Key | None:
    """Return the most trustworthy key of a manifest entry, given the generic tests on it."""
    configured, guaranteed = list(_configured(entry)), list(_constraints(entry, "unique"))
    tested = _tested(tests)
    loose = (entry.get("config") or {}).get("incremental_strategy") in _STRATEGIES_THAT_ALLOW_REPEATS
    others = [*guaranteed, *tested, *configured] if loose else [*configured, *guaranteed, *tested]
    return next(iter([*_constraints(entry, "primary_key"), *others]), None)


def _constraints(entry: Entry, kind: str) -> Iterator[Key]:
    description = f"its {kind} constraint"
    for constraint in entry.get("constraints") or ():
        if constraint["type"] == kind and (columns := _columns(constraint.get("columns"))):
            yield Key(columns, "constraint", description)
    marked = [
        name
        for name, column in (entry.get("columns") or {}).items()
        if any(constraint["type"] == kind for constraint in column.get("constraints") or ())
    ]
    if marked:
        # A table has one primary key, whereas each unique column is a key by itself.
        yield Key(tuple(marked if kind == "primary_key" else marked[:1]), "constraint", description)


def _configured(entry: Entry) -> Iterator[Key]:
    if not (columns := _columns((entry.get("config") or {}).get("unique_key"))):
        return
    if entry["resource_type"] != "snapshot":
        yield Key(columns, "unique_key", "its unique_key")
    elif len(columns) > 1 or _is_name(columns[0]):
        # A snapshot holds a row for each version of its unique_key.
        yield Key((*columns, _meta_column(entry, "dbt_valid_from")), "unique_key", "its unique_key and valid-from time")
    else:
        yield Key((_meta_column(entry, "dbt_scd_id"),), "unique_key", "the id that dbt makes of its unique_key")


def _meta_column(snapshot: Entry, name: str) -> str:
    return (snapshot["config"].get("snapshot_meta_column_names") or {}).get(name) or name


def _tested(tests: Sequence[Entry]) -> list[Key]:
    """Rank the tests' keys: those that fail the build first, then those without NULLs, then the shortest."""
    unfiltered = [test for test in tests if not test["config"].get("where")]
    not_null = {
        column.lower()
        for test in unfiltered
        if test["test_metadata"]["name"] == "not_null"
        for column in tested_columns(test)
    }

    def doubts(test: Entry) -> tuple[bool, bool, int, str]:
        columns = tested_columns(test)
        only_warns = str(test["config"].get("severity")).lower() == "warn"
        return only_warns, not not_null.issuperset(map(str.lower, columns)), len(columns), test["name"]

    unique = [
        test
        for test in unfiltered
        if test["test_metadata"]["name"] in ("unique", "unique_combination_of_columns") and tested_columns(test)
    ]
    return [Key(tested_columns(test), "test", f"its test {test['name']}") for test in sorted(unique, key=doubts)]


def tested_columns(test: Entry) -> tuple[str, ...]:
    """Return the columns that a generic test is declared on."""
    arguments = test["test_metadata"].get("kwargs") or {}
    return _columns(arguments.get("combination_of_columns") or test.get("column_name") or arguments.get("column_name"))


def _columns(declared: Any) -> tuple[str, ...]:
    """Read a list, one name, names separated by commas, or an expression.

    Any other YAML, which dbt lets by, is no key.
    """
    if not isinstance(declared, str):
        is_names = isinstance(declared, list) and all(isinstance(name, str) and name.strip() for name in declared)
        return tuple(declared) if is_names else ()
    pieces = [piece.strip() for piece in declared.split(",")]
    return tuple(pieces) if all(map(_is_name, pieces)) else tuple(filter(None, [declared.strip()]))


def _is_name(text: str) -> bool:
    return re.fullmatch(r'\w+|"[^"]+"|`[^`]+`', text) is not None

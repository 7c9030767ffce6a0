"""Apply ``exclude_paths``. Each side drops the parts in its own SQL, so every method compares the same values."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.arguments.document_paths import spell_path, split_path
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPair, ColumnPairs
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.values import KeyPath, PartialJson


def excluded_paths(
    pairs: ColumnPairs, arguments: CompareArguments, key: Collection[ColumnPair]
) -> dict[ColumnPair, list[KeyPath]]:
    """Return the keys that lead to each part that is left out, by column. No path lies inside another."""
    found: dict[ColumnPair, list[KeyPath]] = defaultdict(list)
    for path in sorted(map(split_path, arguments.exclude_paths), key=len):
        column, keys = path[0], path[1:]
        if column in arguments.optional_columns and not pairs.find(column):
            continue
        if (pair := pairs.match("exclude_paths", column)) in key:
            raise InputError(f"exclude_paths names {column!r}, which is part of the key and must match exactly.")
        if not any(keys[: len(shorter)] == shorter for shorter in found[pair]):
            found[pair].append(keys)
    return found


def without_paths(column: str, a: ColumnType, b: ColumnType, paths: Sequence[KeyPath]) -> tuple[ColumnType, ColumnType]:
    """Return both sides' types without these parts. A struct is written field by field, and so needs nothing more."""
    for keys in paths:
        _check(spell_path((column, *keys)), [a, b], keys)
        a, b = _without(a, keys), _without(b, keys)
    return a, b


def _check(path: str, types: Sequence[ColumnType], keys: KeyPath) -> None:
    """Refuse a path that cannot be followed in the same way on both sides."""
    if all(of.element for of in types):
        types = [of.innermost for of in types]
    if other := next((of for of in types if of.kind not in (Kind.JSON, Kind.STRUCT)), None):
        raise InputError(
            f"exclude_paths names {path}, but {keys[0]!r} would lie in a value of the type {other.sql or other.name}. "
            "A path leads through JSON objects and structs, and through arrays of them that both sides declare. Cast "
            "the column to JSON in a query, or name a shorter path."
        )
    members = [member for of in types for member in _members(of, keys[0])]
    if not members:
        hint = nearest(keys[0], (name for of in types for name, _ in of.fields))
        raise InputError(f"exclude_paths names {path}, but neither side has a field {keys[0]!r} there.{hint}")
    if keys[1:]:
        _check(path, members, keys[1:])


def _members(of: ColumnType, key: str) -> list[ColumnType]:
    return [of] if of.kind is Kind.JSON else [member for name, member in of.fields if name == _field_name(of, key)]


def _field_name(struct: ColumnType, key: str) -> str:
    """A field's name is the same in any letter case, unless another field differs from it only in that."""
    alike = [name for name, _ in struct.fields if name.lower() == key.lower()]
    return alike[0] if len(alike) == 1 else key


def _without(of: ColumnType, keys: KeyPath) -> ColumnType:
    if of.element:
        return replace(of, element=_without(of.element, keys))
    if of.kind is Kind.JSON:
        return PartialJson.lacking(of, keys)
    wanted = _field_name(of, keys[0])
    kept = [(name, member) for name, member in of.fields if name != wanted or keys[1:]]
    return replace(of, fields=tuple((name, _without(own, keys[1:]) if name == wanted else own) for name, own in kept))

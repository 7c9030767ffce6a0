"""Find the paths that are added, removed or changed inside JSON, structs and maps."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from airflow_dbt_audit.arguments.document_paths import is_spellable, spell_path
from airflow_dbt_audit.compare.explain.patterns.base import Conflict, DifferingColumn, Pattern, PatternPart
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

_MOST_PATHS, _MOST_KEYS = 30, 10
_CHANGES = {
    "added": "{a} IS NULL AND {b} IS NOT NULL",
    "removed": "{a} IS NOT NULL AND {b} IS NULL",
    "changed": "{a} <> {b}",
}
_Change = tuple[tuple[str, ...], str]


def find_in_documents(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield one pattern with the paths that changed most often. An array changes as a whole."""
    if not column.kinds & {*DOCUMENTS, Kind.OTHER}:
        return
    changes = {row: [each for each in _changes(_parsed(a), _parsed(b), ()) if each[0]] for row, a, b in conflicts}
    most_common = dict(Counter(each for found in changes.values() for each in found).most_common(_MOST_PATHS))
    parts = [_part(column, keys, change) for keys, change in most_common]
    yield Pattern(
        name="json_paths",
        words="differs inside the document",
        rows=frozenset(row for row, found in changes.items() if most_common.keys() & found),
        sql=lambda: any_of([part.sql.copy() for part in parts]),
        parts=parts,
    )


def _part(column: DifferingColumn, keys: Sequence[str], change: str) -> PatternPart:
    a, b = (column.dialect.comparison.member(*document, keys) for document in (column.a, column.b))
    path = spell_path([column.field.name, *keys])
    entry = {"path": path, "change": change}
    return PatternPart(column.sql(_CHANGES[change], a=a, b=b), entry, f"{one_line(path)} is {change}")


def _parsed(text: Any) -> Any:
    def number(digits: str) -> tuple[Decimal]:
        """Wrap a number, since Python takes a bare 1 for true."""
        return (Decimal(digits),)

    try:
        return json.loads(text, parse_int=number, parse_float=number, parse_constant=lambda name: (name,))
    except (TypeError, ValueError, RecursionError):
        return None


def _changes(a: Any, b: Any, keys: tuple[str, ...]) -> Iterator[_Change]:
    """Yield the deepest paths at which two values differ."""
    if not (isinstance(a, dict) and isinstance(b, dict) and len(keys) < _MOST_KEYS):
        yield from [(keys, "changed")] if a != b else ()
        return
    differing = sorted(key for key in a.keys() | b.keys() if key not in a or key not in b or a[key] != b[key])
    if not all(map(is_spellable, differing)):
        yield keys, "changed"
    for key in filter(is_spellable, differing):
        if key in a and key in b:
            yield from _changes(a[key], b[key], (*keys, key))
        else:
            yield (*keys, key), "removed" if key in a else "added"

"""Read the values of flags: lists, mappings, and SQL in files."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.errors import InputError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

SQL = ("a_query", "b_query", "where")
#: A comma in a path or in one of dbt's selectors divides nothing.
WHOLE_WORDS = {
    "log_files": "PATH",
    "run_results": "PATH",
    "report_path": "PATH",
    "select": "SELECTOR",
    "exclude": "SELECTOR",
}
#: In these mappings, only some entries are lists.
_LIST_ENTRIES: dict[str, Sequence[str]] = {"expect": ("columns",)}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def value_of(name: str, typed: Any, field: FieldInfo | None) -> Any:
    """Return the argument that a flag's word or words stand for."""
    if isinstance(typed, list):
        return typed if name in WHOLE_WORDS else _collected(name, typed, field)
    if name in SQL and re.fullmatch(r"[^\n]*\.sql", typed, re.IGNORECASE):
        return _sql_in(flag_of(name), typed.removeprefix("@"))
    return typed


def types_of(field: FieldInfo) -> dict[Any, tuple[Any, ...]]:
    """Return each type that a field takes, with its type arguments."""
    is_union = get_origin(field.annotation) in (Union, UnionType)
    members = get_args(field.annotation) if is_union else [field.annotation]
    return {get_origin(each) or each: get_args(each) for each in members}


def _collected(name: str, words: list[str], field: FieldInfo | None) -> Any:
    """Return the value of a flag that takes several words."""
    if field is None:
        return _mapping(name, words)
    if Mapping not in (types := types_of(field)):
        names = [part for word in words for part in _split(word.rstrip().removesuffix(","))]
        return names[0] if len(names) == 1 else names
    # One word may stand for a whole mapping, as in --columns all and --defaults null.
    if str in types and len(words) == 1 and words[0].strip().isalpha():
        return words[0]
    entries = _mapping(name, words)
    lists = entries.keys() if Sequence[str] in types[Mapping] else _LIST_ENTRIES.get(name, ())
    return {key: _split(value) if key in lists and isinstance(value, str) else value for key, value in entries.items()}


def _split(word: str) -> list[str]:
    """Read ``a,b`` as two names. A comma inside quotes or brackets, as in an SQL expression, divides nothing."""
    parts, depth = [""], 0
    for token in re.findall(r""""[^"]*"|`[^`]*`|'[^']*'|.""", word, re.DOTALL):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _sql_in(flag: str, path: str) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"{flag} names the file {path!r}, which cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{flag} names the file {path!r}, which is not UTF-8. Save it as UTF-8.") from None


def _mapping(name: str, words: list[str]) -> dict[str, Any]:
    flag = flag_of(name)
    return _each_once(flag, [entry for word in words for entry in _entries(flag, word.strip()).items()])


def _each_once(flag: str, entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dictionary would silently keep the last value, and so check less than was asked for."""
    if repeated := [key for key, count in Counter(key for key, _ in entries).items() if count > 1]:
        raise InputError(f"{flag} has {repeated[0]!r} more than once. Give it once, with its whole value.")
    return dict(entries)


def _entries(flag: str, word: str) -> dict[str, Any]:
    if not word.startswith(("{", "@")):
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, a JSON object or @file.json, not {word!r}.")
        return {key.strip(): value.strip()}
    try:
        content = Path(word[1:]).expanduser().read_bytes() if word.startswith("@") else word
        entries = json.loads(content, object_pairs_hook=partial(_each_once, flag))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{flag} needs a JSON object, but could not read {word[:80]!r} as one: {error}.") from None
    return mapping(flag, entries)

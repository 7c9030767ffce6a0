"""Read and write the path of a part of a document, such as ``payload.meta."synced.at"``."""

import re
from collections.abc import Iterable
from typing import Any

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.errors import InputError

MAX_PATHS = 100
_MAX_KEYS = 20
_BARE = r'[^."\[\]*\s](?:[^."\[\]*]*[^."\[\]*\s])?'
_PART = re.compile(rf'"((?:[^"]|"")*)"|({_BARE})')
_PATH = re.compile(rf"\s*(?:{_PART.pattern})(?:\s*\.\s*(?:{_PART.pattern}))*\s*")
# BigQuery's paths have no way to write these.
_UNSPELLABLE = re.compile(r'^$|["\\\x00-\x1f]')


def read_paths(argument: str, value: Any) -> tuple[str, ...]:
    """Return the paths as they were typed."""
    if len(paths := arguments.names(argument, value)) > MAX_PATHS:
        raise InputError(f"{argument} has more than {MAX_PATHS} paths. Name the parts that hold them.")
    for path in paths:
        if not _PATH.fullmatch(path):
            raise InputError(
                f"{argument} has {path!r}, which is not a path such as payload.meta.synced_at. A path takes no index "
                "and no wildcard. Put a key that holds a dot, a star or a bracket in double quotes."
            )
        if not (keys := split_path(path)[1:]):
            raise InputError(f"{argument} has {path!r}, which is a whole column. Name it in exclude_columns.")
        if len(keys) > _MAX_KEYS or any(map(_UNSPELLABLE.search, keys)):
            raise InputError(
                f"{argument} has {path!r}, but a path has at most {_MAX_KEYS} keys, and none that is empty or holds a "
                "quote, a backslash or a line break. Name the part that holds it."
            )
    return tuple(dict.fromkeys(paths))


def split_path(path: str) -> tuple[str, ...]:
    """Return the column's name, and then each key."""
    return tuple(bare or quoted.replace('""', '"') for quoted, bare in _PART.findall(path))


def is_spellable(key: str) -> bool:
    """Tell whether a path can have this key."""
    return not _UNSPELLABLE.search(key)


def spell_path(parts: Iterable[str]) -> str:
    """Write a column's name and keys as a user types them."""
    return ".".join(part if re.fullmatch(_BARE, part) else '"' + part.replace('"', '""') + '"' for part in parts)

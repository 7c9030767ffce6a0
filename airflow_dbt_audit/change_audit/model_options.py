"""Find the models that the names and patterns in a change audit's arguments mean, and each model's options."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import find_name, nearest
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.dbt.manifest import Node
from airflow_dbt_audit.errors import InputError


def select_models(argument: str, patterns: Iterable[str], nodes: Sequence[Node]) -> set[str]:
    """Return the unique ids that names or patterns mean. A versioned model's bare name means all its versions."""
    selected: set[str] = set()
    for pattern in patterns:
        wanted = pattern.strip().lower()
        found = {
            node.unique_id
            for node in nodes
            if any(fnmatchcase(name.lower(), wanted) for name in (node.name, node.label, node.unique_id))
        }
        if not found:
            hint = nearest(pattern, (node.label for node in nodes))
            raise InputError(f"{argument} names {pattern!r}, which is no model in either manifest.{hint}")
        selected |= found
    return selected


def options_by_id(
    by_argument: Mapping[str, Iterable[tuple[str, Mapping[str, Any]]]], nodes: Sequence[Node]
) -> dict[str, dict[str, Any]]:
    """Return each model's arguments for ``compare``. A column that only a pattern names is optional.

    :param by_argument: Each argument of the audit gives pairs of a name or pattern and its options. Later ones win,
        but masks add up.
    """
    options: dict[str, dict[str, Any]] = {node.unique_id: {} for node in nodes}
    required: dict[str, dict[str, set[str]]] = {node.unique_id: {} for node in nodes}
    for argument, pattern, given in ((name, *pair) for name, pairs in by_argument.items() for pair in pairs):
        is_name = not re.search(r"[*?[]", pattern)
        for unique_id, (key, value) in product(select_models(argument, [pattern], nodes), given.items()):
            named = set(_columns_named({key: value})) if is_name else set()
            if key == "mask_columns" and key in options[unique_id]:
                value = [*arguments.names(key, options[unique_id][key]), *arguments.names(key, value)]
                named |= required[unique_id][key]
            options[unique_id][key], required[unique_id][key] = value, named
    for unique_id, given in options.items():
        if optional := set(_columns_named(given)).difference(*required[unique_id].values()):
            stated = arguments.names("optional_columns", given.get("optional_columns"))
            given["optional_columns"] = sorted(optional.union(stated))
    return options


def _columns_named(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield the columns that a comparison's arguments name."""
    for argument in (*COLUMN_ARGUMENTS, "event_time"):
        value = options.get(argument)
        yield from arguments.names(argument, list(value) if isinstance(value, Mapping) else value)
    yield from arguments.names("expect['columns']", arguments.mapping("expect", options.get("expect")).get("columns"))


def unknown_columns(options: Mapping[str, Mapping[str, Any]], nodes: Collection[Definition]) -> list[str]:
    """Return the optional columns that the project nowhere mentions, which may be misspelt."""
    optional = {
        name
        for given in options.values()
        for name in arguments.names("optional_columns", given.get("optional_columns"))
    }

    def has(node: Definition, name: str) -> bool:
        documented = [*(node.entry.get("columns") or ()), *(node.config.get("column_types") or ())]
        return node.words.issuperset(re.findall(r"\w+", name.lower())) or find_name(name, documented) is not None

    return sorted(name for name in optional if not any(has(node, name) for node in nodes))

"""Find the models that the names and patterns in a change audit's arguments mean, and each model's options."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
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


def options_by_id(model_options: Mapping[str, Mapping[str, Any]], nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
    """Return each model's arguments for ``compare``. A column that only a pattern names is optional."""
    options: dict[str, dict[str, Any]] = {node.unique_id: {} for node in nodes}
    by_name: dict[str, dict[str, bool]] = {node.unique_id: {} for node in nodes}
    for pattern, given in model_options.items():
        for unique_id in select_models("model_options", [pattern], nodes):
            options[unique_id].update(given)
            by_name[unique_id].update(dict.fromkeys(given, not re.search(r"[*?[]", pattern)))
    for unique_id, given in options.items():
        strict = {key: value for key, value in given.items() if by_name[unique_id][key]}
        if optional := set(_columns_named(given)) - set(_columns_named(strict)):
            stated = arguments.names("optional_columns", given.get("optional_columns"))
            given["optional_columns"] = sorted(optional.union(stated))
    return options


def _columns_named(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield the columns that a comparison's arguments name."""
    for argument in (*COLUMN_ARGUMENTS, "event_time"):
        value = options.get(argument)
        yield from arguments.names(argument, list(value) if isinstance(value, Mapping) else value)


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

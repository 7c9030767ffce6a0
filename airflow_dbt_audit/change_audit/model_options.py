"""Which models the names and patterns in a change audit's arguments mean, and each model's options."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from airflow_dbt_audit.compare.planning.optional_columns import COLUMN_ARGUMENTS
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import find_name, nearest
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.dbt.manifest import Node
from airflow_dbt_audit.errors import InputError

_SET_BY_THE_PLAN = frozenset({"a_relation", "b_relation", "a_query", "b_query", "a_manifest", "b_manifest"})


def chosen(argument: str, patterns: Any, nodes: Sequence[Node]) -> set[str]:
    """The unique ids that names or patterns mean. A versioned model's bare name means all its versions."""
    meant: set[str] = set()
    for pattern in arguments.names(argument, patterns):
        wanted = pattern.strip().lower()
        found = {
            node.unique_id
            for node in nodes
            if any(fnmatchcase(name.lower(), wanted) for name in (node.name, node.label, node.unique_id))
        }
        if not found:
            hint = nearest(pattern, (node.label for node in nodes))
            raise InputError(f"{argument} names {pattern!r}, which is no model in either manifest.{hint}")
        meant |= found
    return meant


def options_by_id(model_options: Any, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
    """Each model's arguments for ``compare``. A column that only a pattern names is optional."""
    options: dict[str, dict[str, Any]] = {node.unique_id: {} for node in nodes}
    by_name: dict[str, dict[str, bool]] = {node.unique_id: {} for node in nodes}
    for pattern, value in arguments.mapping("model_options", model_options).items():
        given = arguments.mapping(f"model_options[{pattern!r}]", value)
        if fixed := sorted(_SET_BY_THE_PLAN & set(given)):
            raise InputError(f"model_options cannot set {', '.join(fixed)}: both sides come from the manifests.")
        for unique_id in chosen("model_options", pattern, nodes):
            options[unique_id].update(given)
            by_name[unique_id].update(dict.fromkeys(given, not re.search(r"[*?[]", pattern)))
    for unique_id, given in options.items():
        strict = {key: value for key, value in given.items() if by_name[unique_id][key]}
        if optional := set(columns_named(given)) - set(columns_named(strict)):
            stated = arguments.names("optional_columns", given.get("optional_columns"))
            given["optional_columns"] = sorted(optional.union(stated))
    return options


def columns_named(options: Mapping[str, Any]) -> Iterator[str]:
    """The columns that a comparison's arguments name."""
    for argument in (*COLUMN_ARGUMENTS, "event_time"):
        value = options.get(argument)
        yield from arguments.names(argument, list(value) if isinstance(value, Mapping) else value)


def unknown_columns(options: Mapping[str, Mapping[str, Any]], nodes: Collection[Definition]) -> list[str]:
    """The optional columns that the project nowhere speaks of, which may be slips of the pen."""
    optional = {
        name
        for given in options.values()
        for name in arguments.names("optional_columns", given.get("optional_columns"))
    }

    def has(node: Definition, name: str) -> bool:
        documented = [*(node.entry.get("columns") or ()), *(node.config.get("column_types") or ())]
        return node.words.issuperset(re.findall(r"\w+", name.lower())) or find_name(name, documented) is not None

    return sorted(name for name in optional if not any(has(node, name) for node in nodes))

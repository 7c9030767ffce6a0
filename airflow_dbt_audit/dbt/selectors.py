"""Find the nodes that dbt's selectors mean, from a manifest alone.

https://docs.getdbt.com/reference/node-selection/methods
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import count
from typing import Any, NamedTuple

from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.errors import InputError

_SECTIONS = ("nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries", "functions")
_SYNTAX = re.compile(r"(?:(?P<at>@)|(?P<up>\d*)\+)?(?:(?P<method>[\w.]+):)?(?P<value>[^+@]+)(?:\+(?P<down>\d*))?")
_STATES = ("modified", "new")


class Selector(NamedTuple):
    """A selector is one term, such as ``2+tag:nightly+``."""

    text: str
    method: str
    value: str
    #: It takes in so many generations of parents and of children. None stands for all of them.
    parents: int | None
    children: int | None
    #: With ``@``, it also takes in all that its descendants need.
    with_childrens_parents: bool


def parse_selectors(argument: str, texts: Iterable[str]) -> list[list[Selector]]:
    """Return a union of intersections. As in dbt, a space means "or" and a comma means "and"."""
    return [[_parse(argument, term) for term in word.split(",")] for text in texts for word in text.split()]


def _parse(argument: str, text: str) -> Selector:
    found = _SYNTAX.fullmatch(text)
    if not found or (found["at"] and found["down"] is not None):
        raise InputError(f"{argument} has {text!r}, which is no dbt selector. Write one such as orders+ or tag:daily.")
    value = found["value"]
    is_file = value.lower().endswith((".sql", ".py", ".csv"))
    method = found["method"] or ("path" if re.search(r"[/\\]", value) else "file" if is_file else "fqn")
    if not (method in _METHODS or method.startswith("config.") or (method == "state" and value in _STATES)):
        known = [*(f"{name}:" for name in _METHODS), "config.<name>:", *(f"state:{state}" for state in _STATES)]
        raise InputError(
            f"{argument} has {text!r}, but understands only {', '.join(known)}. For any other, give the names that "
            "dbt ls --quiet --output name prints."
        )
    parents, children = (0 if depth is None else int(depth) if depth else None for depth in found.group("up", "down"))
    return Selector(text, method, value, parents, None if found["at"] else children, bool(found["at"]))


def select_nodes(
    argument: str, texts: Iterable[str], manifests: Sequence[Manifest], states: Mapping[str, Collection[str]]
) -> set[str]:
    """Return the unique ids that the selectors mean. A term that matches nothing is refused, as a likely typo.

    :param manifests: A node is looked up in the first that has it, so that a deleted one can be selected too.
    :param states: These are the unique ids that ``state:modified`` and ``state:new`` mean.
    """
    graph = _SelectionGraph(manifests)

    def selected(selector: Selector) -> set[str]:
        found = set(states[selector.value]) if selector.method == "state" else graph.matches(argument, selector)
        return graph.with_relatives(found, selector)

    return set().union(*(set.intersection(*map(selected, terms)) for terms in parse_selectors(argument, texts)))


class _SelectionGraph:
    """This graph has tests and metrics too, since dbt's operators step through them."""

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        self._project = manifests[0].project
        self._entries: dict[str, Entry] = {
            unique_id: entry
            for manifest in reversed(manifests)
            for section in _SECTIONS
            for unique_id, entry in (manifest.content.get(section) or {}).items()
        }
        self._parents = {key: (each.get("depends_on") or {}).get("nodes") or () for key, each in self._entries.items()}
        self._children = defaultdict(list)
        for child, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(child)

    def matches(self, argument: str, selector: Selector) -> set[str]:
        value = self._project if (selector.method, selector.value) == ("package", "this") else selector.value
        fits = _METHODS.get(selector.method) or _by_config(selector.method.split(".")[1:])
        if found := {unique_id for unique_id, entry in self._entries.items() if fits(entry, str(value))}:
            return found
        entries = [each for each in self._entries.values() if each["resource_type"] != "test"]
        by_method = {"fqn": lambda each: [each["name"]], "tag": lambda each: each.get("tags") or ()}
        names = {name for each in entries for name in by_method.get(selector.method, lambda _: ())(each)}
        raise InputError(
            f"{argument} has {selector.text!r}, which matches nothing in the project.{nearest(selector.value, names)}"
        )

    def with_relatives(self, found: set[str], selector: Selector) -> set[str]:
        below = _within(selector.children, found, self._children)
        if selector.with_childrens_parents:
            return _within(None, below, self._parents)
        return below | _within(selector.parents, found, self._parents)


def _within(steps: int | None, starts: set[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    reached, latest = set(starts), starts
    for _ in count() if steps is None else range(steps):
        if not (latest := {each for unique_id in latest for each in edges.get(unique_id, ())} - reached):
            break
        reached |= latest
    return reached


def _by_name(entry: Entry, value: str) -> bool:
    """A name is a model's own, or the start of its package, folders and name, with dots between them."""
    parts, is_versioned = entry.get("fqn") or [entry["name"]], entry.get("version") is not None
    if entry["resource_type"] == "source":
        return False
    if fnmatchcase(entry["name"], value) or (is_versioned and value.replace(".", "_") == "_".join(parts[-2:])):
        return True
    dotted = (".".join(parts), ".".join(parts[1:]))
    return any(fnmatchcase(name, value) or name.startswith(f"{value}.") for name in dotted)


def _by_path(entry: Entry, value: str) -> bool:
    """A path is that of the node's file, of a folder above it, or of the YAML file that describes the node."""
    wanted = _path_parts(value)
    file, described_in = (_path_parts(entry.get(key) or "") for key in ("original_file_path", "patch_path"))
    return any(_fits_path(path, wanted) for path in (described_in, *(file[:end] for end in range(len(file) + 1))))


def _path_parts(path: str) -> list[str]:
    return posixpath.normpath(path.rpartition("://")[2].replace("\\", "/")).split("/")


def _fits_path(path: Sequence[str], pattern: Sequence[str]) -> bool:
    if pattern and pattern[0] == "**":
        return any(_fits_path(path[start:], pattern[1:]) for start in range(len(path) + 1))
    if not (path and pattern):
        return not (path or pattern)
    return fnmatchcase(path[0], pattern[0]) and _fits_path(path[1:], pattern[1:])


def _by_file(entry: Entry, value: str) -> bool:
    name = _path_parts(entry.get("original_file_path") or "")[-1]
    return fnmatchcase(name, value) or fnmatchcase(posixpath.splitext(name)[0], value)


def _by_source(entry: Entry, value: str) -> bool:
    if entry["resource_type"] != "source":
        return False
    names = entry["package_name"], entry["source_name"], entry["name"]
    wanted = ["*", *value.split(".")] if "." in value else ["*", value, "*"]
    return all(map(fnmatchcase, names, wanted[-3:]))


def _by_exposure(entry: Entry, value: str) -> bool:
    names = entry["name"], f"{entry['package_name']}.{entry['name']}"
    return entry["resource_type"] == "exposure" and any(fnmatchcase(name, value) for name in names)


def _by_config(keys: Sequence[str]) -> Callable[[Entry, str], bool]:
    def fits(entry: Entry, value: str) -> bool:
        setting: Any = entry.get("config")
        for key in keys:
            setting = setting.get(key) if isinstance(setting, dict) else None
        settings = setting if isinstance(setting, list) else [setting]
        return any(str(each).lower() == value.lower() if isinstance(each, bool) else each == value for each in settings)

    return fits


_METHODS: dict[str, Callable[[Entry, str], bool]] = {
    "fqn": _by_name,
    "tag": lambda entry, value: any(fnmatchcase(tag, value) for tag in entry.get("tags") or ()),
    "path": _by_path,
    "file": _by_file,
    "package": lambda entry, value: fnmatchcase(entry["package_name"], value),
    "source": _by_source,
    "exposure": _by_exposure,
    "resource_type": lambda entry, value: entry["resource_type"] == value,
    "group": lambda entry, value: fnmatchcase((entry.get("config") or {}).get("group") or "", value),
    "access": lambda entry, value: entry.get("access") == value,
}

"""Read the manifest.json that dbt writes, and look things up in it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.core.names import find_name, nearest
from airflow_dbt_audit.core.paths import as_path, opening, path_label
from airflow_dbt_audit.core.references import Reference, check_reference
from airflow_dbt_audit.dbt.artifacts import Entry, read_artifact
from airflow_dbt_audit.dbt.keys import Key
from airflow_dbt_audit.dbt.macros import Macros
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS, KINDS, Node, read_node
from airflow_dbt_audit.errors import InputError

__all__ = ["Key", "Manifest", "Node", "load_manifest", "node_of", "relation_of"]

#: dbt 1.3 writes this version, and is the first to call its SQL ``compiled_code``.
_OLDEST_VERSION = 7
_HOW_TO_GET_ONE = "Give the manifest.json that dbt parse, compile or build writes in target/."
_TEXTS = ("name", "unique_id", "package_name", "resource_type", "database", "schema", "alias", "identifier")
_CODE = ("relation_name", "raw_code", "compiled_code", "macro_sql", "language", "source_name", "original_file_path")
_DICTIONARIES = ("config", "unrendered_config", "depends_on", "checksum", "test_metadata")
_TYPES = {**dict.fromkeys((*_TEXTS, *_CODE), (str, "text")), **dict.fromkeys(_DICTIONARIES, (dict, "a dictionary"))}


class MissingManifestError(InputError):
    """There is no file at a manifest's path, as before dbt's first run."""


class Manifest:
    """A manifest holds a dbt project's enabled nodes and their graph. Every list is ordered by unique id."""

    def __init__(self, content: Entry, origin: str, file: Any = None) -> None:
        #: Messages call the file by this path.
        self.origin = origin
        #: dbt's other artifacts lie beside this path.
        self.file = file
        #: The parts that are no nodes are read from here, as dbt wrote them.
        self.content = content
        self.project: str | None = content["metadata"].get("project_name")
        self.adapter: str | None = content["metadata"].get("adapter_type")
        self.invocation_id: str | None = content["metadata"].get("invocation_id")
        #: This is dbt's major and minor version. It is empty if the manifest does not say.
        self.dbt_release = tuple(map(int, re.findall(r"\d+", str(content["metadata"].get("dbt_version")))[:2]))
        _check_types(content, origin)
        entries = {**content["nodes"], **content["sources"], **(content.get("exposures") or {})}
        tests = _tests_by_node(content["nodes"].values())
        self.nodes: Mapping[str, Node] = {
            unique_id: read_node(entry, tests[unique_id])
            for unique_id, entry in sorted(entries.items())
            if entry["resource_type"] in KINDS
        }
        self.disabled: Sequence[Node] = [
            read_node(entry, ())
            for unique_id, variants in sorted((content.get("disabled") or {}).items())
            for entry in variants[:1]
            if entry["resource_type"] in KINDS and unique_id not in self.nodes
        ]
        self.macros = Macros(content["macros"], self.project, self.adapter)
        self._parents = _parents_by_id(content, entries)
        self._children: dict[str, list[str]] = defaultdict(list)
        for child, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(child)
        self._by_name: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes.values():
            self._by_name[node.name.lower()].append(node)

    def of_kind(self, *kinds: str) -> list[Node]:
        """Return the nodes of these kinds, from all packages."""
        return [node for node in self.nodes.values() if node.kind in kinds]

    def entry(self, node: Node) -> Entry:
        """Return an enabled node as dbt wrote it."""
        section = {"source": "sources", "exposure": "exposures"}.get(node.kind, "nodes")
        return self.content[section][node.unique_id]

    def parents(self, node: Node) -> list[Node]:
        """Return what the node reads directly."""
        return self._nodes(self._next_nodes(node, self._parents))

    def children(self, node: Node) -> list[Node]:
        """Return what reads the node directly, ephemeral models and exposures included. Tests are no nodes."""
        return self._nodes(self._next_nodes(node, self._children))

    def descendants(self, *nodes: Node) -> list[Node]:
        """Return all that depends on any of the nodes, at any depth."""
        return self._nodes(_reach([node.unique_id for node in nodes], lambda found: self._children.get(found, ())))

    def _next_nodes(self, node: Node, edges: Mapping[str, Sequence[str]]) -> set[str]:
        """An exposure may reach a model by way of a metric, which is stepped over."""
        return _reach(
            [node.unique_id], lambda found: edges.get(found, ()) if self.nodes.get(found) in (None, node) else ()
        )

    def _nodes(self, unique_ids: Iterable[str]) -> list[Node]:
        return [self.nodes[unique_id] for unique_id in sorted(unique_ids) if unique_id in self.nodes]

    def macro_code(self, node: Node) -> dict[str, str]:
        """Return the code of each macro that the node calls, directly or not, by the macro's unique id."""
        called = self.macros.with_callees(node.macros, node.package) | self.macros.run_by(node.raw_code, node.package)
        return {unique_id: self.macros.code(unique_id) for unique_id in sorted(called)}

    def resolve(self, reference: Reference) -> Node:
        """Return the node that dbt would take for a ``ref`` or ``source`` call."""
        named = _named(reference, self._by_name.get(reference.name.lower(), ()))
        named = [node for node in named if node.package == self.project] or named
        found = [node for node in named if node.version == (reference.version or node.latest_version)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{reference} could mean {' or '.join(node.reference for node in found)}. Write which.")
        raise InputError(f"The manifest {self.origin} has no {reference}.{self._why_not(reference, named)}")

    def _why_not(self, reference: Reference, named: Sequence[Node]) -> str:
        if any(reference.version in (None, node.version) for node in _named(reference, self.disabled)):
            return " It is disabled."
        if named:
            return f" Its versions: {', '.join(node.version or 'none' for node in named)}."
        if reference.function == "source":
            return nearest(str(reference), (node.reference for node in self.of_kind("source")))
        return nearest(reference.name, (node.name for node in self.of_kind(*BUILT_KINDS)))


def node_of(text: str, manifest: Manifest | None, *, argument: str = "manifest") -> Node | None:
    """Return the node, with a relation, that a ``ref`` or ``source`` call means. An ordinary name gives None.

    :param argument: what the job calls its manifest, for the message when there is none.
    """
    reference = check_reference(text, has_manifest=manifest is not None, argument=argument)
    if reference is None or manifest is None:
        return None
    node = manifest.resolve(reference)
    if node.relation is None:
        what = "an ephemeral model" if node.ephemeral else "read from a file"
        raise InputError(f"{reference} is {what}, so the warehouse has no table or view for it.")
    return node


def relation_of(text: str, manifest: Manifest | None, *, argument: str = "manifest") -> str:
    """Return the relation that a ``ref`` or ``source`` call means. Any other text comes back as it is."""
    node = node_of(text, manifest, argument=argument)
    return (node and node.relation) or text


def load_manifest(path: Any) -> Manifest:
    """Read a manifest from a local path, a URL of object storage, or an object with ``open`` or ``read_bytes``."""
    if isinstance(path, Manifest):
        return path
    file, origin = as_path("A manifest", path), path_label(path)
    try:
        content = json.loads(_read(file, origin))
        _check_version(content, origin)
        return Manifest(content, origin, file)
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError(f"{origin} is not a dbt manifest: it is not JSON, or is cut off. {_HOW_TO_GET_ONE}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{origin} is not a dbt manifest: it lacks parts of one. {_HOW_TO_GET_ONE}") from error


def _read(file: Any, origin: str) -> bytes:
    with opening("The manifest", origin):
        try:
            return read_artifact(file)
        except (FileNotFoundError, NotADirectoryError):
            raise MissingManifestError(f"There is no manifest at {origin}. {_HOW_TO_GET_ONE}") from None
        except IsADirectoryError:
            raise InputError(f"{origin} is a folder. {_HOW_TO_GET_ONE}") from None


def _check_types(content: Entry, origin: str) -> None:
    """Refuse a manifest in which a part that we read has another type than dbt gives it."""
    for section in ("nodes", "sources", "macros", "functions", "exposures"):
        for unique_id, entry in (content.get(section) or {}).items():
            for key, (kind, words) in _TYPES.items():
                if (value := entry.get(key)) is not None and not isinstance(value, kind):
                    raise InputError(
                        f"The manifest {origin} is damaged: the {key} of {unique_id} must be {words}, not "
                        f"{type(value).__name__}. Write it again with dbt."
                    )


def _check_version(content: Entry, origin: str) -> None:
    artifact = re.search(r"/([\w-]+)/v(\d+)\.json", content["metadata"]["dbt_schema_version"])
    if not artifact or artifact[1] != "manifest":
        what = f"dbt's {artifact[1]} file" if artifact else "some other file"
        raise InputError(f"{origin} is not a dbt manifest but {what}. {_HOW_TO_GET_ONE}")
    if int(artifact[2]) < _OLDEST_VERSION:
        raise InputError(f"The manifest {origin} has format v{artifact[2]}. Write it again with dbt 1.3 or later.")


def _tests_by_node(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    tests = defaultdict(list)
    for entry in entries:
        if entry.get("test_metadata") and entry["config"].get("enabled") is not False:
            # Tests on sources are attached to nothing.
            tested = [entry["attached_node"]] if entry.get("attached_node") else entry["depends_on"]["nodes"]
            if len(tested) == 1:
                tests[tested[0]].append(entry)
    return tests


def _parents_by_id(content: Entry, entries: Mapping[str, Entry]) -> dict[str, Sequence[str]]:
    between = [content.get(section) or {} for section in ("metrics", "semantic_models", "saved_queries", "functions")]
    return {
        unique_id: (entry.get("depends_on") or {}).get("nodes") or ()
        for section in (entries, *between)
        for unique_id, entry in section.items()
    }


def _named(reference: Reference, nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that have the call's names, in another letter case if none has them exactly."""
    kinds = ("source",) if reference.function == "source" else BUILT_KINDS
    found = [node for node in nodes if node.kind in kinds]
    if reference.scope:
        scope = find_name(reference.scope, {node.source_name or node.package for node in found})
        found = [node for node in found if (node.source_name or node.package) == scope]
    name = find_name(reference.name, {node.name for node in found})
    return [node for node in found if node.name == name]


def _reach(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """Return all that lies one or more steps from the starts."""
    reached: set[str] = set()
    waiting = list(starts)
    while waiting:
        new = set(following(waiting.pop())) - reached
        reached |= new
        waiting.extend(new)
    return reached

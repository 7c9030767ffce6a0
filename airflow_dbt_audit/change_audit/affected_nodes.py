"""Find all that a change reaches: along dbt's graph, and through the tables and functions that hooks write."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from airflow_dbt_audit.change_audit.manifest_diff import COMPILED_SQL, ManifestDiff
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.templates import EXPRESSION, THIS

#: This matches a table that is named without ref(), as in ``{{ target.schema }}.orders``.
_NAMED_BY_HAND = re.compile(rf'{EXPRESSION}["`]?\.["`]?(\w+)')
_READS = "reads"

#: Under a verb such as "reads", each cause has its name by its unique id.
_Causes = dict[str, dict[str, str]]


class Inclusion(NamedTuple):
    """An inclusion says why a node is in the plan."""

    #: This is ``changed``, ``possibly_changed``, ``downstream``, ``included``, ``new`` or ``deleted``.
    change: str
    reasons: list[str]
    #: This is true if a difference between the manifests reaches the node, and not only a doubt.
    is_certain: bool = False
    #: These are the unique ids of the affected nodes that it reads.
    parents: frozenset[str] = frozenset()
    #: This is true if a function or a hook may change it, which column lineage cannot follow.
    is_reached_indirectly: bool = False


def affected_nodes(diff: ManifestDiff, included: Collection[str]) -> dict[str, Inclusion]:
    """Return every model, seed, snapshot, source and function that is not shown to be unchanged, by unique id."""
    starts = [*_touched_nodes(diff, included), *_touched_project_hooks(diff)]
    affected = {start.unique_id: why for start, why in starts if start.kind != "operation"}
    graph = _ImpactGraph(diff)
    reached = graph.causes(starts)
    for unique_id, causes in reached.items():
        own = affected.get(unique_id)
        if own is None or own.reasons == [COMPILED_SQL]:
            affected[unique_id] = Inclusion("downstream", _as_reasons(causes))
        elif own.change == "possibly_changed":
            affected[unique_id] = Inclusion("downstream", [*_as_reasons(causes), *own.reasons])
    changes = [(start, why) for start, why in starts if why.change in ("changed", "new", "deleted")]
    certain = {start.unique_id for start, _ in changes} | graph.causes(changes).keys()
    return {
        unique_id: why._replace(
            is_certain=unique_id in certain,
            parents=frozenset(reached.get(unique_id, {}).get(_READS, ())),
            is_reached_indirectly=bool(reached.get(unique_id, {}).keys() - {_READS}),
        )
        for unique_id, why in affected.items()
    }


def _touched_nodes(diff: ManifestDiff, included: Collection[str]) -> Iterator[tuple[Definition, Inclusion]]:
    for unique_id, new in diff.new.items():
        if new.kind == "operation":
            continue
        if (old := diff.old.get(unique_id)) is None:
            yield new, Inclusion("new", [])
        elif why := _inclusion(diff, old, new):
            yield new, why
        elif unique_id in included:
            yield new, Inclusion("included", ["in include_models"])
    disabled = {node.unique_id for node in diff.b.disabled}
    for unique_id, old in diff.old.items():
        if unique_id not in diff.new and old.kind != "operation":
            yield old, Inclusion("deleted", ["disabled"] if unique_id in disabled else [])


def _inclusion(diff: ManifestDiff, old: Definition, new: Definition) -> Inclusion | None:
    changes, doubts = diff.reasons(old, new)
    return Inclusion("changed", changes) if changes else Inclusion("possibly_changed", doubts) if doubts else None


def _touched_project_hooks(diff: ManifestDiff) -> Iterator[tuple[Definition, Inclusion]]:
    """Hooks are paired by their code, since their ids are their positions, which a new hook shifts."""
    old, new = (
        {(each.label, each.code): each for each in side.values() if each.kind == "operation" and each.hooks}
        for side in (diff.old, diff.new)
    )
    orders = [[key for key in side if key in old and key in new] for side in map(_in_run_order, (old, new))]
    moved = {key for pair in zip(*orders, strict=True) if pair[0] != pair[1] for key in pair}
    for key in {**old, **new}:
        is_paired = key in old and key in new and key not in moved
        if why := _inclusion(diff, old[key], new[key]) if is_paired else Inclusion("changed", ["code"]):
            yield from ((side[key], why) for side in (old, new) if key in side)


def _in_run_order(hooks: Mapping[tuple[str, str], Definition]) -> list[tuple[str, str]]:
    return sorted(hooks, key=lambda key: (hooks[key].label, len(hooks[key].unique_id), hooks[key].unique_id))


def _as_reasons(causes: _Causes) -> list[str]:
    return [f"{verb} {listing(sorted(set(names.values())))}" for verb, names in sorted(causes.items(), reverse=True)]


class _ImpactGraph:
    """This graph leads from each node to the nodes whose rows it can change."""

    def __init__(self, diff: ManifestDiff) -> None:
        self._diff = diff
        self._nodes = diff.new

    def causes(self, starts: Collection[tuple[Definition, Inclusion]]) -> dict[str, _Causes]:
        """Return the causes of each node that the starts reach."""
        causes: dict[str, _Causes] = defaultdict(lambda: defaultdict(dict))
        seen = {start.unique_id for start, _ in starts if start.kind != "operation"}
        waiting: list[tuple[Definition, Inclusion | None]] = list(starts)
        while waiting:
            cause, why = waiting.pop()
            is_node = cause.unique_id in cause.manifest.nodes
            name = cause.label if is_node or not (why and why.reasons) else f"{cause.label} ({why.reasons[0]})"
            for verb, unique_id in self._dependants(cause, why):
                if unique_id != cause.unique_id:
                    causes[unique_id][verb][cause.unique_id] = name
                    if unique_id not in seen:
                        seen.add(unique_id)
                        waiting.append((self._nodes[unique_id], None))
        return causes

    def _dependants(self, cause: Definition, why: Inclusion | None) -> Iterator[tuple[str, str]]:
        verb = "calls" if cause.kind == "function" else _READS
        yield from ((verb, unique_id) for unique_id in self._readers.get(cause.unique_id, ()))
        if cause.kind == "function":
            yield from ((verb, unique_id) for unique_id in self._nodes_naming([_table(cause)]))
        # A hook that was taken away has an effect too.
        before = self._diff.old.get(cause.unique_id) if cause.kind != "operation" else None
        hooks = [*cause.hooks, *(before.hooks if before else ())]
        written = {name for hook in hooks for name in hook.effect.names} - {THIS}
        verb = "uses what is written by" if cause.kind == "operation" else "uses what is written by a hook of"
        yield from ((verb, unique_id) for unique_id in self._nodes_naming(written))
        if why and cause.kind == "operation" and cause.body.effect.is_open:
            yield from self._reach_of_open_hook(cause, why)

    def _reach_of_open_hook(self, hook: Definition, why: Inclusion) -> Iterator[tuple[str, str]]:
        """Yield what a project hook may change if its SQL does not name all that it writes."""
        project = self._diff.b.project
        built = [node for node in self._nodes.values() if node.kind in BUILT_KINDS]
        if hook.runs_first:
            # Many packages have a hook that reads vars, to look after the package's own tables.
            is_confined = why.change == "possibly_changed" and hook.package != project
            yield from (
                ("runs after", node.unique_id) for node in built if node.package == hook.package or not is_confined
            )
        elif why.change == "changed" and hook.package == project and hook.body.is_local:
            # What a package does after a run, such as uploading its results, stays in the package's tables.
            yield from (("may be written by", node.unique_id) for node in built)

    def _nodes_naming(self, names: Collection[str]) -> list[str]:
        return [unique_id for name in names for unique_id in self._by_word.get(name, ())]

    @cached_property
    def _by_word(self) -> Mapping[str, list[str]]:
        by_word = defaultdict(list)
        for unique_id, node in self._nodes.items():
            for word in node.words:
                by_word[word].append(unique_id)
        return by_word

    @cached_property
    def _readers(self) -> Mapping[str, set[str]]:
        built = [node for side in (self._diff.old, self._nodes) for node in side.values() if node.kind in BUILT_KINDS]
        by_table, by_relation = defaultdict(list), defaultdict(list)
        for node in built:
            by_table[_table(node)].append(node.unique_id)
            by_relation[_relation(node)].append(node.unique_id)
        readers = defaultdict(set)
        for node in self._nodes.values():
            by_hand = (name.lower() for sql in node.body.sql for name in _NAMED_BY_HAND.findall(sql))
            parents = [*node.parent_ids, *(key for name in by_hand for key in by_table.get(name, ()))]
            # A source may be declared over a model's own table.
            for parent in by_relation.get(_relation(node), ()) if node.kind == "source" else parents:
                readers[parent].add(node.unique_id)
        return readers


def _table(node: Definition) -> str:
    return str(node.entry.get("alias") or node.entry.get("identifier") or node.entry["name"]).lower()


def _relation(node: Definition) -> tuple[str, str, str]:
    return str(node.entry.get("database")).lower(), str(node.entry.get("schema")).lower(), _table(node)

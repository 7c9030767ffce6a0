"""All that a change reaches: along dbt's graph, and through the tables and functions that hooks write."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from airflow_dbt_audit.change_audit.manifest_diff import COMPILED_SQL, Difference
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.templates import EXPRESSION, THIS
from airflow_dbt_audit.reports.document import listing

#: A table that is named without ref(), as in ``{{ target.schema }}.orders``.
_NAMED_BY_HAND = re.compile(rf'{EXPRESSION}["`]?\.["`]?(\w+)')


class Affected(NamedTuple):
    """Why a node is in the plan."""

    #: ``changed``, ``possibly_changed``, ``downstream``, ``included``, ``new`` or ``deleted``.
    change: str
    reasons: list[str]
    #: Whether a difference between the manifests reaches it, and not only a doubt.
    is_certain: bool = False


def affected_nodes(difference: Difference, included: Collection[str]) -> dict[str, Affected]:
    """Every model, seed, snapshot, source and function that is not shown to be unchanged, by unique id."""
    starts = [*_touched_nodes(difference, included), *_touched_project_hooks(difference)]
    affected = {start.unique_id: why for start, why in starts if start.kind != "operation"}
    links = _Links(difference)
    for unique_id, causes in links.causes(starts).items():
        own = affected.get(unique_id)
        if own is None or own.reasons == [COMPILED_SQL]:
            affected[unique_id] = Affected("downstream", _worded(causes))
        elif own.change == "possibly_changed":
            affected[unique_id] = Affected("downstream", [*_worded(causes), *own.reasons])
    changes = [(start, why) for start, why in starts if why.change in ("changed", "new", "deleted")]
    certain = {start.unique_id for start, _ in changes} | links.causes(changes).keys()
    return {unique_id: why._replace(is_certain=unique_id in certain) for unique_id, why in affected.items()}


def _touched_nodes(difference: Difference, included: Collection[str]) -> Iterator[tuple[Definition, Affected]]:
    for unique_id, new in difference.new.items():
        if new.kind == "operation":
            continue
        if (old := difference.old.get(unique_id)) is None:
            yield new, Affected("new", [])
        elif why := _why(difference, old, new):
            yield new, why
        elif unique_id in included:
            yield new, Affected("included", ["in include_models"])
    disabled = {node.unique_id for node in difference.b.disabled}
    for unique_id, old in difference.old.items():
        if unique_id not in difference.new and old.kind != "operation":
            yield old, Affected("deleted", ["disabled"] if unique_id in disabled else [])


def _why(difference: Difference, old: Definition, new: Definition) -> Affected | None:
    changes, doubts = difference.reasons(old, new)
    return Affected("changed", changes) if changes else Affected("possibly_changed", doubts) if doubts else None


def _touched_project_hooks(difference: Difference) -> Iterator[tuple[Definition, Affected]]:
    """Hooks are paired by their code, since their ids are their places, which a new hook shifts."""
    old, new = (
        {(each.label, each.code): each for each in side.values() if each.kind == "operation" and each.hooks}
        for side in (difference.old, difference.new)
    )
    orders = [sorted(old.keys() & new.keys(), key=lambda key, side=side: _place(side[key])) for side in (old, new)]  # type: ignore[misc]
    moved = {key for pair in zip(*orders, strict=True) if pair[0] != pair[1] for key in pair}
    for key in {**old, **new}:
        is_paired = key in old and key in new and key not in moved
        if why := _why(difference, old[key], new[key]) if is_paired else Affected("changed", ["code"]):
            yield from ((side[key], why) for side in (old, new) if key in side)


def _place(hook: Definition) -> tuple[str, int, str]:
    return hook.label, len(hook.unique_id), hook.unique_id


def _worded(causes: Mapping[str, Collection[str]]) -> list[str]:
    return [f"{verb} {listing(sorted(names))}" for verb, names in sorted(causes.items(), reverse=True)]


class _Links:
    """What each node can change the rows of."""

    def __init__(self, difference: Difference) -> None:
        self._difference = difference
        self._nodes = difference.new

    def causes(self, starts: Collection[tuple[Definition, Affected]]) -> dict[str, dict[str, set[str]]]:
        """For each node that the starts reach, the names of its causes by the words that lead up to them."""
        causes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        seen = {start.unique_id for start, _ in starts if start.kind != "operation"}
        waiting: list[tuple[Definition, Affected | None]] = list(starts)
        while waiting:
            cause, why = waiting.pop()
            is_node = cause.unique_id in cause.manifest.nodes
            name = cause.label if is_node or not (why and why.reasons) else f"{cause.label} ({why.reasons[0]})"
            for verb, unique_id in self._followers(cause, why):
                if unique_id != cause.unique_id:
                    causes[unique_id][verb].add(name)
                    if unique_id not in seen:
                        seen.add(unique_id)
                        waiting.append((self._nodes[unique_id], None))
        return causes

    def _followers(self, cause: Definition, why: Affected | None) -> Iterator[tuple[str, str]]:
        verb = "calls" if cause.kind == "function" else "reads"
        yield from ((verb, unique_id) for unique_id in self._readers.get(cause.unique_id, ()))
        if cause.kind == "function":
            yield from ((verb, unique_id) for unique_id in self._naming([_table(cause)]))
        # A hook that was taken away has an effect too.
        before = self._difference.old.get(cause.unique_id) if cause.kind != "operation" else None
        hooks = [*cause.hooks, *(before.hooks if before else ())]
        written = {name for hook in hooks for name in hook.effect.names} - {THIS}
        lead = "uses what is written by" if cause.kind == "operation" else "uses what is written by a hook of"
        yield from ((lead, unique_id) for unique_id in self._naming(written))
        if why and cause.kind == "operation" and cause.body.effect.is_open:
            yield from self._around(cause, why)

    def _around(self, hook: Definition, why: Affected) -> Iterator[tuple[str, str]]:
        """What a project hook may change whose SQL does not name all that it writes."""
        project = self._difference.b.project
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

    def _naming(self, names: Collection[str]) -> list[str]:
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
        built = [
            node for side in (self._difference.old, self._nodes) for node in side.values() if node.kind in BUILT_KINDS
        ]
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

"""Which models are safe to retire, from their verdicts and the dbt graph. Nothing is ever dropped."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.reports.document import listing, plural

_VERDICTS = {
    "used": "It is used.",
    "unknown": "Its use is unknown.",
    "too_new": "It is too new to judge.",
}


class Checked(NamedTuple):
    """What the usage check found of one model."""

    relation: str
    verdict: str
    other_reads: int = 0
    size_bytes: int | None = None
    #: The views and functions in the warehouse that select from it or might, spelt like ``relation``.
    views: Sequence[str] = ()


@dataclass(frozen=True)
class Candidate:
    """A model that nobody reads and nothing needs."""

    model: str
    unique_id: str
    relation: str
    size_bytes: int | None


@dataclass(frozen=True)
class Kept:
    """A model that was checked and must stay."""

    model: str
    unique_id: str
    relation: str
    kept_by: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Retirement:
    """The checked models, sorted into those that may go and those that may not."""

    #: In the order in which to drop them: each before all that it reads.
    candidates: tuple[Candidate, ...]
    #: Of the candidates whose size is known.
    size_bytes: int | None
    kept: tuple[Kept, ...]


def plan_retirement(manifest: Manifest, checked: Mapping[str, Checked]) -> Retirement:
    """Sort the checked models, given by unique id. Sources are not dbt's to drop, and are left out."""
    planner = _Planner(manifest, checked)
    candidates = [
        Candidate(node.label, node.unique_id, checked[node.unique_id].relation, checked[node.unique_id].size_bytes)
        for node in planner.free
    ]
    kept = [planner.explain(node) for node in planner.models if node not in planner.free]
    sizes = [candidate.size_bytes for candidate in candidates if candidate.size_bytes is not None]
    return Retirement(tuple(candidates), sum(sizes) if sizes else None, tuple(kept))


class _Planner:
    def __init__(self, manifest: Manifest, checked: Mapping[str, Checked]) -> None:
        self._manifest, self._checked = manifest, checked
        self.models = [node for node in manifest.of_kind("model", "seed", "snapshot") if node.unique_id in checked]
        self._by_relation = {checked[node.unique_id].relation: node for node in self.models}
        self._sources: dict[tuple[str, ...], list[Node]] = defaultdict(list)
        for source in manifest.of_kind("source"):
            self._sources[_place(source)].append(source)
        self._readers = {node: self._readers_of(node) for node in self.models}
        #: The candidates, in drop order.
        self.free: dict[Node, None] = {}
        for node in _readers_first(self._readers):
            if node in self._readers and not any(self._reasons(node)):
                self.free[node] = None

    def explain(self, node: Node) -> Kept:
        codes, sentences = zip(*self._reasons(node), strict=True)
        relation = self._checked[node.unique_id].relation
        return Kept(node.label, node.unique_id, relation, codes, " ".join(sentences))

    def _stand_ins(self, node: Node) -> set[Node]:
        """The node, sources that point at its table, and the ephemeral models through which others read it."""
        found = {node, *self._sources.get(_place(node), ())}
        waiting = list(found)
        while waiting:
            new = {child for child in self._manifest.children(waiting.pop()) if child.ephemeral} - found
            found |= new
            waiting += new
        return found

    def _readers_of(self, node: Node) -> list[Node]:
        children = {child for each in self._stand_ins(node) for child in self._manifest.children(each)}
        views = {self._by_relation[view] for view in self._checked[node.unique_id].views if view in self._by_relation}
        readers = (reader for reader in children | views if reader is not node and not reader.ephemeral)
        return sorted(readers, key=lambda reader: reader.unique_id)

    def _reasons(self, node: Node) -> Iterator[tuple[str, str]]:
        facts = self._checked[node.unique_id]
        if facts.verdict != "unused":
            yield str(facts.verdict), _VERDICTS[facts.verdict]
        if facts.other_reads:
            yield "other_reads", f"It was read by {plural(facts.other_reads, 'load or export', 'loads or exports')}."
        readers = [reader for reader in self._readers[node] if reader not in self.free]
        if exposures := [each.details.get("label", each.name) for each in readers if each.kind == "exposure"]:
            unseen = ", but no reads were seen" if facts.verdict == "unused" and not facts.other_reads else ""
            yield "exposure", f"It is declared in the exposure {listing(exposures)}{unseen}."
        if models := [self._described(each) for each in readers if each.kind != "exposure"]:
            yield "descendant", f"It feeds {listing(models)}."
        if views := self._foreign_views(node):
            yield "view", f"It lies under the view {listing(views)}."
        if others := sorted({name for each in self._stand_ins(node) for name in self._manifest.other_dependants(each)}):
            yield "dependant", f"It is needed by {listing(others)}."
        if node.access == "public":
            yield "public", "It is public, so other dbt projects may read it."

    def _foreign_views(self, node: Node) -> list[str]:
        return sorted(view for view in self._checked[node.unique_id].views if view not in self._by_relation)

    def _described(self, reader: Node) -> str:
        facts = self._checked.get(reader.unique_id)
        state = "not checked" if facts is None else "kept" if facts.verdict == "unused" else facts.verdict
        return f"{reader.label} ({state.replace('_', ' ')})"


def _place(node: Node) -> tuple[str, ...]:
    return tuple((name or "").lower() for name in (node.database, node.schema, node.table))


def _readers_first(readers: Mapping[Node, Sequence[Node]]) -> Iterator[Node]:
    """Models that read each other, which a source on a model's table allows, never come up, and so are kept."""
    sorter = TopologicalSorter(readers)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorted(sorter.get_ready(), key=lambda node: node.unique_id):
        yield from ready
        sorter.done(*ready)

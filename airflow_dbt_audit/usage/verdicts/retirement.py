"""Which models are safe to retire, and in what order. Nothing is ever dropped."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.dependants import removed_with
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependencies, Item, Stays

_VERDICTS = {
    "used": "It is used.",
    "unknown": "Its use is unknown.",
    "too_new": "It is too new to judge.",
}
#: For each kind of dependant, in the order of ``kept_by``.
_SENTENCES = {
    "exposure": "It is declared in the {names}{unseen}.",
    "descendant": "It feeds {names}.",
    "view": "It lies under the view {names}.",
    "server": "The warehouse needs it for {names}.",
    "dependant": "It is needed by {names}.",
    "public": "It is public, so other dbt projects may read it.",
}


class Checked(NamedTuple):
    """What the usage check found of one model."""

    node: Node
    label: str
    #: The verdict that people's own queries give.
    verdict: str
    other_reads: int
    size_bytes: int | None
    #: The functions that name it. One that nothing calls does not make it needed, but would be left broken.
    functions: Sequence[str]


@dataclass(frozen=True)
class Candidate:
    """A model that nobody reads and nothing needs."""

    model: str
    unique_id: str
    relation: str
    size_bytes: int | None
    #: Its ephemeral models, unit tests and singular tests, which have to be deleted with it.
    remove_with: tuple[str, ...]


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


def plan_retirement(manifest: Manifest, checked: Mapping[Relation, Checked], dependencies: Dependencies) -> Retirement:
    """Sort the checked models that the manifest has."""
    planner = _Planner(checked, dependencies)
    free = [checked[relation] for relation in planner.free]
    extras = removed_with(manifest, [each.node for each in free])
    candidates = [
        Candidate(each.node.label, each.node.unique_id, each.label, each.size_bytes, tuple(sorted(extras[each.node])))
        for each in free
    ]
    kept = [planner.explain(relation) for relation in checked if relation not in planner.free]
    sizes = [candidate.size_bytes for candidate in candidates if candidate.size_bytes is not None]
    return Retirement(
        tuple(candidates), sum(sizes) if sizes else None, tuple(sorted(kept, key=lambda each: each.unique_id))
    )


class _Planner:
    def __init__(self, checked: Mapping[Relation, Checked], dependencies: Dependencies) -> None:
        self._checked, self._dependencies = checked, dependencies
        #: The candidates, in drop order.
        self.free: dict[Relation, None] = {}
        readers = {
            relation: {
                each.dependant.owner for each in dependencies.on(Item(relation)) if self._goes_first(each.dependant)
            }
            for relation in checked
        }
        # Models that read each other, which a source on a model's table allows, never come up, and so are kept.
        sorter = TopologicalSorter(readers)
        with suppress(CycleError):
            sorter.prepare()
        while ready := sorted(filter(None, sorter.get_ready()), key=lambda relation: checked[relation].node.unique_id):
            self.free.update({relation: None for relation in ready if not any(self._reasons(relation))})
            sorter.done(*ready)

    def explain(self, relation: Relation) -> Kept:
        codes, sentences = zip(*self._reasons(relation), strict=True)
        facts = self._checked[relation]
        return Kept(facts.node.label, facts.node.unique_id, facts.label, codes, " ".join(sentences))

    def _goes_first(self, dependant: Dependant) -> bool:
        """A test or hook sets no order, since it is deleted in the same change as its model."""
        return dependant.owner in self._checked and dependant.kind != "dependant"

    def _reasons(self, relation: Relation) -> Iterator[tuple[str, str]]:
        facts = self._checked[relation]
        if facts.verdict != "unused":
            yield facts.verdict, _VERDICTS[facts.verdict]
        if facts.other_reads:
            yield "other_reads", f"It was read by {plural(facts.other_reads, 'load or export', 'loads or exports')}."
        names: dict[str, set[str]] = defaultdict(set, view=set(facts.functions))
        for each in self._dependencies.on(Item(relation)):
            is_left = each.dependant.kind != "dependant" and each.dependant.owner not in self.free
            if is_left or self._dependencies.keeps(each) is not Stays.NO:
                names[each.dependant.kind].add(self._described(each.dependant))
        unseen = ", but no reads were seen" if facts.verdict == "unused" and not facts.other_reads else ""
        for kind, sentence in _SENTENCES.items():
            if names[kind]:
                yield kind, sentence.format(names=listing(sorted(names[kind])), unseen=unseen)

    def _described(self, dependant: Dependant) -> str:
        if dependant.kind != "descendant":
            return dependant.name
        if dependant.owner is None or dependant.owner not in self._checked:
            is_judged = dependant.owner and self._dependencies.is_judged(Item(dependant.owner))
            return f"{dependant.name} ({'not in the manifest' if is_judged else 'not checked'})"
        facts = self._checked[dependant.owner]
        return f"{facts.node.label} ({'kept' if facts.verdict == 'unused' else facts.verdict.replace('_', ' ')})"

"""Tell which models are safe to retire, and in what order. Nothing is ever dropped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.dependants import removed_with
from airflow_dbt_audit.dbt.disabling import disabling_lines
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import Node
from airflow_dbt_audit.results.usage import KeptModel, ModelUsage, Retirement, RetirementCandidate, Verdict
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.costs.from_log import BuildCost
from airflow_dbt_audit.usage.costs.savings import saving, with_cost, with_totals
from airflow_dbt_audit.usage.dependencies.from_settings import KEEP
from airflow_dbt_audit.usage.dependencies.graph import Dependant, DependencyGraph, Keep
from airflow_dbt_audit.usage.verdicts.copies import Copies
from airflow_dbt_audit.warehouse.catalog import Catalog

_VERDICTS = {"used": "It is used.", "unknown": "Its use is unknown.", "too_new": "It is too new to judge."}
#: Each kind of dependant has a sentence. Their order is that of ``kept_by``.
_SENTENCES = {
    KEEP: "It is kept by {names}.",
    "exposure": "It is declared in the {names}{unseen}.",
    "descendant": "It feeds {names}.",
    "view": "It lies under the view {names}.",
    "server": "The warehouse needs it for {names}.",
    "dependant": "It is needed by {names}.",
    "public": "It is public, so other dbt projects may read it.",
}


class ProjectModel(NamedTuple):
    """A checked model has this node in the manifest."""

    node: Node
    usage: ModelUsage
    #: People's own queries give this verdict.
    verdict: Verdict
    #: These functions name it. One that nothing calls does not make it needed, but would be left broken.
    functions: Sequence[str]
    copies: Copies
    cost: BuildCost


def plan_retirement(
    manifest: Manifest,
    models: Mapping[Relation, ProjectModel],
    graph: DependencyGraph,
    window: UsageArguments,
    catalog: Catalog,
) -> Retirement:
    """Sort the models into those that may go, in the order in which to drop them, and those that may not."""
    free: dict[Relation, ProjectModel] = {}
    for relation in _readers_first(models, graph):
        if not any(_reasons_to_keep(relation, models, graph, free, catalog)):
            free[relation] = models[relation]
    extras = removed_with(manifest, [model.node for model in free.values()])
    candidates = {}
    for relation, (node, usage, *_, cost) in free.items():
        others = tuple(sorted(extras[node]))
        candidate = RetirementCandidate(node.label, node.unique_id, usage.relation, usage.size_bytes, others)
        candidates[relation] = with_cost(candidate, cost, window)
    kept = []
    for relation in sorted(models.keys() - free, key=lambda relation: models[relation].node.unique_id):
        node, usage, *_ = models[relation]
        codes, sentences = zip(*_reasons_to_keep(relation, models, graph, free, catalog), strict=True)
        kept.append(KeptModel(node.label, node.unique_id, usage.relation, codes, " ".join(sentences)))
    plan = Retirement(
        _by_saving(candidates, graph),
        None,
        tuple(kept),
        schemas=_schemas(free, catalog),
        targets=tuple(sorted({target for model in free.values() for target in model.copies.targets})),
        copies_in=_schemas((copy for model in free.values() for copy in model.copies.others), catalog),
    )
    lines = disabling_lines(manifest, [model.node for model in free.values()], plan.caution) if free else None
    return with_totals(replace(plan, dbt_project_yml=lines))


def _schemas(tables: Iterable[Relation], catalog: Catalog) -> tuple[str, ...]:
    paths = {table[1:2] if table.database == catalog.namespace.database else table[:2] for table in tables}
    return tuple(sorted(catalog.rules.spell(*path) for path in paths))


def _by_saving(
    candidates: Mapping[Relation, RetirementCandidate], graph: DependencyGraph
) -> tuple[RetirementCandidate, ...]:
    """Put the largest saving first, but each model after those that read it, as they are in ``candidates``."""
    places = {relation: place for place, relation in enumerate(candidates)}
    readers = {relation: _readers(relation, graph) & places.keys() for relation in candidates}
    ranked = sorted(candidates, key=lambda relation: saving(candidates[relation]), reverse=True)
    order = (
        each
        for relation in ranked
        for each in sorted(reachable([relation], readers.__getitem__), key=places.__getitem__)
    )
    return tuple(candidates[relation] for relation in dict.fromkeys(order))


def _readers(relation: Relation, graph: DependencyGraph) -> set[Relation]:
    """A test or hook sets no order, since it is deleted in the same change as its model."""
    dependants = (each.dependant for each in graph.on(TableOrColumn(relation)))
    return {each.owner for each in dependants if each.owner and each.kind != "dependant"}


def _readers_first(models: Mapping[Relation, ProjectModel], graph: DependencyGraph) -> Iterator[Relation]:
    """Models that read each other, which a source on a model's table allows, never come up, and so are kept."""
    sorter = TopologicalSorter[Relation]()
    for relation in models:
        sorter.add(relation, *(_readers(relation, graph) & models.keys()))
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorted(sorter.get_ready(), key=lambda relation: models[relation].node.unique_id):
        yield from ready
        sorter.done(*ready)


def _reasons_to_keep(
    relation: Relation,
    models: Mapping[Relation, ProjectModel],
    graph: DependencyGraph,
    free: Collection[Relation],
    catalog: Catalog,
) -> Iterator[tuple[str, str]]:
    _, usage, verdict, functions, copies, _ = models[relation]
    if verdict is not Verdict.UNUSED:
        yield verdict.value, _VERDICTS[verdict]
    if usage.other_reads:
        yield "other_reads", f"It was read by {plural(usage.other_reads, 'load or export', 'loads or exports')}."
    if verdict is Verdict.UNUSED and copies.queried:
        yield "copy", f"People query its copy in {listing(_schemas(copies.queried, catalog))}."
    names: dict[str, set[str]] = defaultdict(set, view=set(functions))
    for each in graph.on(TableOrColumn(relation)):
        is_left = each.dependant.kind != "dependant" and each.dependant.owner not in free
        if is_left or graph.keeps(each) is not Keep.NO:
            names[each.dependant.kind].add(_with_state(each.dependant, models, graph))
    unseen = ", but no reads were seen" if verdict is Verdict.UNUSED and not usage.other_reads else ""
    for kind, sentence in _SENTENCES.items():
        if names[kind]:
            yield kind, sentence.format(names=listing(sorted(names[kind])), unseen=unseen)


def _with_state(dependant: Dependant, models: Mapping[Relation, ProjectModel], graph: DependencyGraph) -> str:
    if dependant.kind != "descendant":
        return dependant.name
    if dependant.owner is None or dependant.owner not in models:
        is_checked = dependant.owner and graph.is_checked(TableOrColumn(dependant.owner))
        return f"{dependant.name} ({'not in the manifest' if is_checked else 'not checked'})"
    node, _, verdict, *_ = models[dependant.owner]
    return f"{node.label} ({'kept' if verdict is Verdict.UNUSED else verdict.replace('_', ' ')})"

"""Follow changes down a dbt project's column graph, to the models that use what changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter

from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.protected_sources import is_protected, without_protection
from airflow_dbt_audit.dbt.safe_reads import safe_reads, without_safe_reads
from airflow_dbt_audit.drift.impact.effects import (
    STATUSES,
    Carrier,
    ModelEffect,
    TracedChange,
    effect_by_column,
    effect_by_table,
    protected,
)
from airflow_dbt_audit.drift.project_tables import ProjectTables, is_about
from airflow_dbt_audit.sql_analysis.column_graph import ColumnGraph, GraphColumn, GraphModel


def trace(changes: Iterable[TracedChange], project: ProjectTables) -> dict[TracedChange, dict[Node, ModelEffect]]:
    """Return for each change the models that use what changed. The project is gone through once, parents first."""
    effects: dict[TracedChange, dict[Node, ModelEffect]] = {changed: {} for changed in changes}
    # The inner dictionaries are sets that keep their order.
    carriers: dict[GraphColumn, dict[Carrier, None]] = defaultdict(dict)
    for carrier in (carrier for changed in effects for carrier in _starts(changed, project)):
        carriers[carrier.relation, carrier.column][carrier] = None
    nodes = graph_models(project) if carriers else {}
    graph = ColumnGraph(project.dialect, nodes)
    for model, node in nodes.items():
        for carrier, effect in list(_effects(project, graph, model, node, carriers)):
            found = effects[carrier.changed]
            found[node] = min(effect, found.get(node, effect), key=_rank)
            # An ephemeral model has no relation, and its SQL is part of its children's.
            if model.relation:
                for name in effect.passed_as:
                    carriers[model.relation, name][
                        carrier._replace(node=node, relation=model.relation, column=name)
                    ] = None
    return effects


def _rank(effect: ModelEffect) -> tuple[int, str]:
    """The evidence breaks a tie, so that the order in which columns are met makes no difference."""
    return STATUSES.index(effect.status), effect.evidence


def graph_models(project: ProjectTables) -> dict[GraphModel, Node]:
    """Return the project's models as they read their tables without any guard, parents first."""
    parents = {node: project.manifest.parents(node) for node in project.manifest.of_kind("model", "snapshot")}
    return {
        GraphModel(
            project.relations.get(node),
            node.compiled_sql and without_protection(without_safe_reads(node.compiled_sql)),
            {project.relations[parent] for parent in parents[node] if parent in project.relations},
            node.database,
        ): node
        for node in TopologicalSorter(parents).static_order()
        if node in parents
    }


def _starts(changed: TracedChange, project: ProjectTables) -> Iterator[Carrier]:
    for node in project.nodes_at(changed.relation):
        yield Carrier(changed, node, project.relations[node], changed.column)
        if changed.column and "." in changed.column:
            struct, *_, field = changed.column.split(".")
            yield Carrier(changed, node, project.relations[node], struct, field)


def _effects(
    project: ProjectTables,
    graph: ColumnGraph,
    model: GraphModel,
    node: Node,
    carriers: Mapping[GraphColumn, Iterable[Carrier]],
) -> Iterator[tuple[Carrier, ModelEffect]]:
    if not (uses := graph.uses(model, carriers)):
        return
    calls = [(call, project.table_of(call)) for call in safe_reads(node)]
    lists_columns = _lists_columns(node, project.manifest)
    for column, use in uses.items():
        for carrier in carriers[column]:
            guards = [call for call, named in calls if is_about(named, carrier.relation)]
            effect = None if use.need == "unknown" else effect_by_column(node, model, carrier, guards, use)
            if not effect and (use.need == "unknown" or (lists_columns and carrier.relation in model.parents)):
                effect = effect_by_table(model, carrier, guards)
            if effect:
                is_guarded = is_protected(project.manifest, node, carrier.node)
                yield carrier, protected(effect, carrier, guards) if is_guarded else effect


def _lists_columns(node: Node, manifest: Manifest) -> bool:
    """Tell whether its SQL is made from the catalog, as by ``dbt_utils.star``, and so may have lost the column too."""
    return any("get_columns_in_relation" in code for code in (node.raw_code, *manifest.macro_code(node).values()))

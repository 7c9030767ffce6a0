"""Work out which models, exposures and people a change reaches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.protected_sources import spares_source_tests
from airflow_dbt_audit.drift.impact.effects import STATUSES, ModelEffect, TracedChange, lowered
from airflow_dbt_audit.drift.impact.trace import trace
from airflow_dbt_audit.drift.project_tables import ProjectTables
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.schema_changes import Impact, ModelImpact
from airflow_dbt_audit.warehouse.dialect.base import Dialect

Entry = Mapping[str, Any]
_NOT_SQL = re.compile(r"\{\{.*?\}\}|\{#.*?#\}|/\*.*?\*/|--[^\n]*|'[^']*'", re.DOTALL)


def assess_impact(
    changes: Sequence[TracedChange],
    manifest: Manifest,
    dialect: Dialect,
    usage: Any = None,
    defaults: Mapping[tuple[Relation, str], Mapping[Node, str]] | None = None,
) -> list[Impact | None]:
    """Return each change's impact, or None where the project does not know the table, which others may still read.

    ``usage`` is a result of ``check_usage``, its dictionary, or a list of these. ``defaults`` tells what each model
    gets in place of a table's column.
    """
    project = ProjectTables(manifest, dialect)
    readers: dict[Node, list[Entry]] = defaultdict(list)
    for entry in _usage_models(usage):
        for node in project.nodes_at(Relation(entry["database"], entry["schema"], entry["name"])):
            readers[node].append(entry)
    traced = trace((changed for changed in changes if changed.change != "default_served"), project)

    def impact(changed: TracedChange) -> Impact | None:
        values: dict[Node, str] = {}
        for name in filter(None, (*changed.former_names, changed.column)):
            values |= (defaults or {}).get((changed.relation, name), {})
        effects = traced[changed] if changed in traced else dict.fromkeys(values, ModelEffect("affected", "column"))
        origins = project.nodes_at(changed.relation)
        return _impact(changed, effects, values, origins, manifest, readers) if origins or effects else None

    return list(map(impact, changes))


def _usage_models(usage: Any) -> list[Entry]:
    """Return the ``models`` of the usage results that a ``usage`` argument holds."""
    if usage is None:
        return []
    models = []
    for each in usage if isinstance(usage, Sequence) and not isinstance(usage, str) else [usage]:
        result = each.to_dict() if hasattr(each, "to_dict") else each
        if not isinstance(result, Mapping) or result.get("kind") != "usage" or "models" not in result:
            raise InputError(
                "usage must be a result of check_usage, or its dictionary. In a DAG, give the usage task's .output."
            )
        models += result["models"]
    return models


def _impact(
    changed: TracedChange,
    effects: Mapping[Node, ModelEffect],
    values: Mapping[Node, str],
    origins: Sequence[Node],
    manifest: Manifest,
    readers: Mapping[Node, Sequence[Entry]],
) -> Impact:
    ranked = sorted(effects, key=lambda node: (STATUSES.index(effects[node].status), node.label))
    below = [node for node in manifest.descendants(*effects) if node not in effects]
    # A dashboard may read the changed table itself.
    beside = [child for origin in origins for child in manifest.children(origin)]
    exposures = {node.details.get("label", node.name) for node in (*below, *beside) if node.kind == "exposure"}
    return Impact(
        tuple(
            ModelImpact(
                node.label,
                node.unique_id,
                node.relation,
                effects[node].status,
                effects[node].evidence,
                values.get(node),
            )
            for node in ranked
        ),
        tuple(sorted(node.label for node in below if node.kind != "exposure")),
        tuple(sorted(exposures)),
        changed.column is not None and any(effect.evidence == "table" for effect in effects.values()),
        *_audience(readers[node][0] for node in (*effects, *below) if node in readers),
        _failing_tests(changed, origins, manifest),
    )


def _failing_tests(changed: TracedChange, origins: Sequence[Node], manifest: Manifest) -> tuple[str, ...]:
    if changed.change == "column_missing" and not changed.unprofiled and spares_source_tests(manifest):
        return ()
    sources = [node for node in origins if node.kind == "source" and changed.if_named == "breaks"]
    return tuple(
        name
        for source in sources
        for name, columns in sorted({**_other_tests(source, manifest), **source.tests}.items())
        if changed.column is None or changed.column.lower() in lowered(columns)
    )


def _other_tests(source: Node, manifest: Manifest) -> dict[str, list[str]]:
    """Return what may be a source's columns in singular tests, and in other nodes' tests that point to it."""
    tests = {}
    for entry in manifest.content["nodes"].values():
        if entry["resource_type"] == "test" and source.unique_id in (entry.get("depends_on") or {}).get("nodes", ()):
            generic = entry.get("test_metadata")
            text = str(generic["kwargs"].get("field")) if generic else _NOT_SQL.sub(" ", entry.get("raw_code") or "")
            tests[entry["name"]] = re.findall(r"\w+", text)
    return tests


def _audience(models: Iterable[Entry]) -> tuple[int | None, int | None]:
    """Return how many people read the models, and how often."""
    if not (entries := list(models)):
        return None, None
    queries = sum(entry["user_queries"] for entry in entries)
    # A result that was cut to fit an XCom names only some of each model's users.
    named = len({user for entry in entries for user in entry["users"]})
    people = max(named, *(entry["user_count"] for entry in entries))
    return people if people or not queries else None, queries

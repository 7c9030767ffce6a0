"""Audit a whole change to a dbt project: plan its comparisons, then sum them up."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from airflow_dbt_audit.compare.change_audit_diff import changes, is_unhashed_seed
from airflow_dbt_audit.compare.change_audit_result import PLAN_VERSION, ChangeAuditResult, summarize_change_audit
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.dbt.manifest import Manifest, Node, load_manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing, plural

__all__ = ["ChangeAuditResult", "plan_change_audit", "summarize_change_audit"]

log = logging.getLogger(__name__)

_SET_BY_THE_PLAN = frozenset({"a_relation", "b_relation", "a_query", "b_query", "a_manifest", "b_manifest"})


def plan_change_audit(
    a_manifest: Any,
    b_manifest: Any,
    *,
    include_models: str | Sequence[str] | None = None,
    exclude_models: str | Sequence[str] | None = None,
    model_options: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """Find the models that a change touches. Gives plain JSON, whose ``comparisons`` are arguments for ``compare``.

    :param a_manifest: the path of production's manifest.json.
    :param b_manifest: the path of the manifest.json with the change.
    :param include_models: names or patterns of models to compare, with their descendants, even if they did not change.
    :param exclude_models: names or patterns of models to list but not compare. Their descendants are still compared.
    :param model_options: ``{name or pattern: {argument: value}}``, further arguments for those models' comparisons.
    """
    a, b = load_manifest(a_manifest), load_manifest(b_manifest)
    if a.project != b.project and a.project and b.project:
        raise InputError(f"The manifests are of two dbt projects, {a.project!r} and {b.project!r}. Give two of one.")
    known = [*a.of_kind(*BUILT_KINDS), *b.of_kind(*BUILT_KINDS)]
    included = _chosen("include_models", include_models, known)
    excluded = _chosen("exclude_models", exclude_models, known)
    options = _options_by_id(model_options, known)
    affected = _affected(a, b, included)

    models: list[dict[str, Any]] = []
    comparisons: list[dict[str, Any]] = []
    for unique_id, (change, reasons) in sorted(affected.items()):
        old, new = a.nodes.get(unique_id), b.nodes.get(unique_id)
        node = new or a.nodes[unique_id]
        if node.kind not in BUILT_KINDS:
            continue
        skipped = _why_skipped(old, new, excluded) if old and new else None
        compared = old and new and not skipped
        models.append(
            {
                "model": node.label,
                "unique_id": unique_id,
                "change": change,
                "reasons": reasons,
                "a_relation": old and old.relation,
                "b_relation": new and new.relation,
                "map_index": len(comparisons) if compared else None,
                "skipped": skipped,
            }
        )
        if compared:
            comparisons.append({"a_relation": node.reference, "b_relation": node.reference, **options[unique_id]})
    log.info("The change touches %s; %d to compare.", plural(len(models), "model"), len(comparisons))
    return {
        "version": PLAN_VERSION,
        "models": models,
        "comparisons": comparisons,
        "exposures": [node.label for node in b.of_kind("exposure") if node.unique_id in affected],
        "warnings": list(_warnings(a, b, affected)),
    }


def _affected(a: Manifest, b: Manifest, included: set[str]) -> dict[str, tuple[str, list[str]]]:
    """Each touched node's kind of change, and the reasons for it."""
    affected: dict[str, tuple[str, list[str]]] = {}
    for node in b.of_kind(*BUILT_KINDS, "source"):
        if node.unique_id not in a.nodes:
            affected[node.unique_id] = ("new", [])
        elif reasons := changes(a, b, node.unique_id):
            affected[node.unique_id] = ("changed", reasons)
        elif node.unique_id in included:
            affected[node.unique_id] = ("included", ["in include_models"])
    downstream = b.descendants(*(b.nodes[unique_id] for unique_id in affected))
    touched = {*affected, *(node.unique_id for node in downstream)}
    for node in downstream:
        causes = [parent.label for parent in b.parents(node) if parent.unique_id in touched]
        affected.setdefault(node.unique_id, ("downstream", [f"reads {listing(causes)}"]))
    disabled = {node.unique_id for node in b.disabled}
    for node in a.of_kind(*BUILT_KINDS):
        if node.unique_id not in b.nodes:
            affected[node.unique_id] = ("deleted", ["disabled"] if node.unique_id in disabled else [])
    return affected


def _why_skipped(old: Node, new: Node, excluded: set[str]) -> str | None:
    if new.unique_id in excluded:
        return "It is in exclude_models."
    if old.relation and new.relation:
        return None
    when = "is now" if old.relation else "was" if new.relation else "is"
    return f"It {when} ephemeral, so only the models that read it are compared."


def _warnings(a: Manifest, b: Manifest, affected: Mapping[str, Any]) -> Iterator[str]:
    if a.origin == b.origin:
        yield "a_manifest and b_manifest are the same file."
    if large := [node.label for node in b.nodes.values() if is_unhashed_seed(node) and node.unique_id not in affected]:
        yield (
            f"dbt keeps no checksum of seeds over 1 MB, so a change to {listing(large)} cannot be seen. "
            "Name such seeds in include_models."
        )


def _chosen(argument: str, patterns: Any, nodes: Sequence[Node]) -> set[str]:
    """The unique ids that names or patterns mean. A versioned model's bare name means all its versions."""
    chosen: set[str] = set()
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
        chosen |= found
    return chosen


def _options_by_id(model_options: Any, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {node.unique_id: {} for node in nodes}
    for pattern, value in arguments.mapping("model_options", model_options).items():
        given = arguments.mapping(f"model_options[{pattern!r}]", value)
        if fixed := sorted(_SET_BY_THE_PLAN & set(given)):
            raise InputError(f"model_options cannot set {', '.join(fixed)}: both sides come from the manifests.")
        for unique_id in _chosen("model_options", pattern, nodes):
            options[unique_id].update(given)
    return options

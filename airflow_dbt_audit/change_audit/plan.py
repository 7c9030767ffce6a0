"""Plan a change audit: which models to compare, why, and with which arguments."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.change_audit.affected_nodes import Inclusion, affected_nodes
from airflow_dbt_audit.change_audit.build_status import BuildEvidence, BuildStatus
from airflow_dbt_audit.change_audit.compiled_sql import KEEP_THEIR_QUERY
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.change_audit.model_options import options_by_id, select_models, unknown_columns
from airflow_dbt_audit.change_audit.summary import PLAN_VERSION
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.definitions import OWN_PACKAGE
from airflow_dbt_audit.dbt.manifest import Manifest, Node, load_manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Item, Plan

log = logging.getLogger(__name__)


def plan_change_audit(
    a_manifest: Any,
    b_manifest: Any,
    *,
    include_models: str | Sequence[str] | None = None,
    exclude_models: str | Sequence[str] | None = None,
    model_options: Mapping[str, Mapping[str, Any]] | None = None,
    run_results: Any = None,
) -> dict[str, Any]:
    """Find the models that a change may touch. Return plain JSON, whose ``comparisons`` are arguments for ``compare``.

    ``ChangePlanArguments`` describes the arguments.
    """
    choice = {"include_models": include_models, "exclude_models": exclude_models, "model_options": model_options}
    arguments = ChangePlanArguments.read(
        dict(choice, a_manifest=a_manifest, b_manifest=b_manifest, run_results=run_results)
    )
    a, b = load_manifest(a_manifest), load_manifest(b_manifest)
    _check_pair(a, b)
    known = [*a.of_kind(*BUILT_KINDS), *b.of_kind(*BUILT_KINDS)]
    excluded = select_models("exclude_models", arguments.exclude_models, known)
    options = options_by_id(arguments.model_options or {}, known)
    diff = ManifestDiff(a, b)
    affected = affected_nodes(diff, select_models("include_models", arguments.include_models, known))
    builds = BuildEvidence(a, b, diff.new, arguments.run_results_paths)

    models: list[dict[str, Any]] = []
    comparisons: list[dict[str, Any]] = []
    for unique_id in sorted(affected.keys() & options.keys()):
        old, new = a.nodes.get(unique_id), b.nodes.get(unique_id)
        needs_build = new and new.relation and unique_id not in excluded
        build = builds.status(diff.new[unique_id], affected) if needs_build else BuildStatus(None)
        model = _planned_model(old, new, affected[unique_id], build, is_excluded=unique_id in excluded)
        if old and new and not (model["skipped"] or model["not_built"]):
            model["map_index"] = len(comparisons)
            comparisons.append({"a_relation": new.reference, "b_relation": new.reference, **options[unique_id]})
        models.append(model)
    log.info("The change touches %s; %d to compare.", plural(len(models), "model"), len(comparisons))
    reached = b.descendants(*(b.nodes[unique_id] for unique_id in affected if unique_id in b.nodes))
    return {
        "version": PLAN_VERSION,
        "models": models,
        "comparisons": comparisons,
        "exposures": [node.label for node in reached if node.kind == "exposure"],
        "unknown_columns": unknown_columns(options, [*diff.old.values(), *diff.new.values()]),
        "warnings": [*_manifest_warnings(diff, affected), *_build_warnings(models)],
    }


def planned_comparisons(plan: Plan) -> list[Item]:
    """Return the plan's comparisons, each with the name of its table."""
    tables = {model["map_index"]: model["table"] for model in plan["models"]}
    return [Item(tables[index], arguments) for index, arguments in enumerate(plan["comparisons"])]


def _check_pair(a: Manifest, b: Manifest) -> None:
    if a.project != b.project and a.project and b.project:
        raise InputError(f"The manifests are of two dbt projects, {a.project!r} and {b.project!r}. Give two of one.")
    for argument, manifest in (("b_manifest", b), ("a_manifest", a)):
        if not manifest.of_kind(*BUILT_KINDS):
            raise InputError(
                f"{argument} ({manifest.origin}) has no models, seeds or snapshots, so nothing could be checked. "
                "See that dbt parsed the whole project, and give the manifest.json that it wrote."
            )


def _planned_model(
    old: Node | None, new: Node | None, why: Inclusion, build: BuildStatus, *, is_excluded: bool
) -> dict[str, Any]:
    node = new or old
    assert node
    is_skipped = old and new and (is_excluded or not (old.relation and new.relation))
    # A new model is listed whether it was selected or not, since nothing is compared with it.
    is_missed = build.is_built is False and (old or build.was_tried)
    # A refresh takes in all that changed upstream, and misses only a change of the view's own query.
    is_outdated = why.change == "changed" if node.materialized in KEEP_THEIR_QUERY else why.is_certain
    return {
        "model": node.label,
        "unique_id": node.unique_id,
        "table": node.table,
        "change": why.change,
        "reasons": why.reasons,
        "a_relation": old and old.relation,
        "b_relation": new and new.relation,
        "map_index": None,
        "skipped": _why_skipped(old, new, is_excluded=is_excluded) if is_skipped else None,
        "built": build.is_built,
        "added_to": build.is_added_to and is_outdated,
        "not_built": _why_not_built(build, why) if is_missed else None,
    }


def _why_not_built(build: BuildStatus, why: Inclusion) -> str | None:
    if why.is_certain or build.was_tried or why.change == "included":
        return build.detail
    return (
        f"{build.detail} It is planned only because the manifests cannot show it to be unchanged. Where compiled SQL "
        "is lacking, b_manifest from a dbt compile of the whole project can show that."
    )


def _why_skipped(old: Node | None, new: Node | None, *, is_excluded: bool) -> str:
    if is_excluded:
        return "It is in exclude_models."
    when = "is now" if old and old.relation else "was" if new and new.relation else "is"
    return f"It {when} ephemeral, so only the models that read it are compared."


def _manifest_warnings(diff: ManifestDiff, affected: Mapping[str, Inclusion]) -> Iterator[str]:
    """Warn of what the two manifests cannot show of the models that were left out."""
    a, b = diff.a, diff.b
    if a.origin == b.origin or a.content == b.content:
        yield "a_manifest and b_manifest are the same file, or copies of it."
    if not diff.same_dbt:
        old, new = (side.content["metadata"].get("dbt_version") for side in (a, b))
        yield (
            f"A is from dbt {old} and B from dbt {new}. Both are taken to store the rows of the same SQL alike. "
            'To audit the upgrade itself, give include_models="*".'
        )
    guarded = [
        node.label
        for key, node in diff.new.items()
        if key not in affected and OWN_PACKAGE in node.body.names and key in diff.old
        if node.compiled is None and diff.old[key].compiled is None
    ]
    if guarded:
        yield (
            f"Neither manifest has compiled SQL for {listing(guarded)}. If a safe select there serves a default for a "
            "missing column, a change to the default_* vars is not seen. Give manifests from dbt compile or dbt build."
        )


def _build_warnings(models: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if unproven := [model["model"] for model in models if model["map_index"] is not None and not model["built"]]:
        yield (
            f"No run results show that dbt built {listing(unproven)} for this change, so B's tables were compared as "
            "they are. Keep the run_results.json of dbt build beside b_manifest, or name it in run_results."
        )

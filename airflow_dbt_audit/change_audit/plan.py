"""Plan a change audit: which models to compare, why, and with which arguments."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.change_audit.affected_nodes import Inclusion, affected_nodes
from airflow_dbt_audit.change_audit.build_status import BuildEvidence, BuildStatus
from airflow_dbt_audit.change_audit.causes.job import manifest_stamp
from airflow_dbt_audit.change_audit.compiled_sql import KEEP_THEIR_QUERY
from airflow_dbt_audit.change_audit.expectations import Expectations
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.change_audit.model_options import options_by_id, select_models, unknown_columns
from airflow_dbt_audit.change_audit.model_settings import read_settings
from airflow_dbt_audit.change_audit.scope import NOT_SELECTED, left_out
from airflow_dbt_audit.change_audit.summary import PLAN_VERSION
from airflow_dbt_audit.change_audit.targets import is_deferred, target_of
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.definitions import OWN_PACKAGE
from airflow_dbt_audit.dbt.manifest import Manifest, Node, load_manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.settings import NodeSettings
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Item, Plan

log = logging.getLogger(__name__)

_MOST_SETTINGS_ERRORS = 3


def plan_change_audit(
    a_manifest: Any,
    b_manifest: Any,
    *,
    select: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    expect: Mapping[str, Any] | None = None,
    include_models: str | Sequence[str] | None = None,
    exclude_models: str | Sequence[str] | None = None,
    model_options: Mapping[str, Mapping[str, Any]] | None = None,
    run_results: Any = None,
) -> dict[str, Any]:
    """Find the models that a change may touch. Return plain JSON, whose ``comparisons`` are arguments for ``compare``.

    ``ChangePlanArguments`` describes the arguments.
    """
    choice = {"select": select, "exclude": exclude, "include_models": include_models, "exclude_models": exclude_models}
    files = {"a_manifest": a_manifest, "b_manifest": b_manifest, "run_results": run_results}
    arguments = ChangePlanArguments.read({**choice, **files, "expect": expect, "model_options": model_options})
    a, b = load_manifest(a_manifest), load_manifest(b_manifest)
    _check_pair(a, b)
    return _Planner(arguments, ManifestDiff(a, b)).plan()


class _Planner:
    """A planner holds what is known of all affected models, and makes the plan's entry for each."""

    def __init__(self, arguments: ChangePlanArguments, diff: ManifestDiff) -> None:
        known = [*diff.a.of_kind(*BUILT_KINDS), *diff.b.of_kind(*BUILT_KINDS)]
        expected = [(pattern, {"expect": each}) for pattern, each in (arguments.expect or {}).items()]
        self._diff = diff
        self._options = options_by_id(
            {"model_options": (arguments.model_options or {}).items(), "expect": expected}, known
        )
        self._affected = affected_nodes(diff, select_models("include_models", arguments.include_models, known))
        self._unique_ids = sorted(self._affected.keys() & self._options.keys())
        self._settings, self._wrong_settings = read_settings(diff.b, self._unique_ids)
        disabled = [unique_id for unique_id, each in self._settings.items() if not each.enabled]
        self._left_out = left_out(arguments, diff, self._affected, disabled)
        self._builds = BuildEvidence(diff.a, diff.b, diff.new, arguments.run_results_paths)
        in_project = {
            key: self._settings.get(key, NodeSettings()).compare for key in diff.new.keys() & self._unique_ids
        }
        in_force = {key: {**each, **self._options[key]} for key, each in in_project.items()}
        self._expectations = Expectations(diff, self._affected, in_force)

    def plan(self) -> dict[str, Any]:
        a, b = self._diff.a, self._diff.b
        models: list[dict[str, Any]] = []
        comparisons: list[dict[str, Any]] = []
        for unique_id in self._unique_ids:
            model, arguments = self._entry(unique_id)
            models.append(model | {"map_index": len(comparisons) if arguments else None})
            comparisons += [arguments] if arguments else []
        log.info("The change touches %s; %d to compare.", plural(len(models), "model"), len(comparisons))
        reached = b.descendants(*(b.nodes[unique_id] for unique_id in self._affected if unique_id in b.nodes))
        return {
            "version": PLAN_VERSION,
            "models": models,
            "comparisons": comparisons,
            "exposures": [node.label for node in reached if node.kind == "exposure"],
            "unknown_columns": unknown_columns(self._options, [*self._diff.old.values(), *self._diff.new.values()]),
            "warnings": list(self._warnings(models)),
            "manifests": {"a": manifest_stamp(a), "b": manifest_stamp(b)},
            "a_target": target_of(a),
            "b_target": target_of(b),
        }

    def _entry(self, unique_id: str) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """Return a model's entry in the plan, and the arguments of its comparison if it has one."""
        old, new = self._diff.a.nodes.get(unique_id), self._diff.b.nodes.get(unique_id)
        why_left_out = self._left_out.get(unique_id)
        needs_build = new and new.relation and not why_left_out
        build = self._builds.status(self._diff.new[unique_id], self._affected) if needs_build else BuildStatus(None)
        model = _planned_model(old, new, self._affected[unique_id], build, why_left_out)
        is_compared = bool(old and new and not (model["skipped"] or model["not_built"]))
        model |= self._expectations.planned(unique_id, is_compared=is_compared)
        if not (new and is_compared):
            return model, None
        added = self._expectations.arguments(unique_id, model["inherited_columns"])
        return model, {"a_relation": new.reference, "b_relation": new.reference, **self._options[unique_id], **added}

    def _warnings(self, models: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        yield from _manifest_warnings(self._diff, self._affected)
        yield from _build_warnings(models)
        with_expect = [key for key, each in self._settings.items() if "expect" in each.compare]
        in_production = read_settings(self._diff.a, with_expect).valid
        yield from self._expectations.warnings({key: each.compare.get("expect") for key, each in in_production.items()})
        # The comparison of any other model fails with the same message.
        uncompared = (model["unique_id"] for model in models if model["map_index"] is None)
        yield from islice(filter(None, map(self._wrong_settings.get, uncompared)), _MOST_SETTINGS_ERRORS)
        if models and all(self._left_out.get(model["unique_id"]) == NOT_SELECTED for model in models):
            yield "select has none of the models that the change touches. To compare others, give include_models."
        changed = (model for model in models if model["change"] == "changed")
        if unselected := [model["model"] for model in changed if model["skipped"] == NOT_SELECTED]:
            yield f"select leaves out {listing(unselected)}, which changed. The verdict says nothing of that change."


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
    old: Node | None, new: Node | None, why: Inclusion, build: BuildStatus, why_left_out: str | None
) -> dict[str, Any]:
    node = new or old
    assert node
    is_skipped = old and new and (why_left_out or not (old.relation and new.relation))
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
        "skipped": (why_left_out or _why_ephemeral(old, new)) if is_skipped else None,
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


def _why_ephemeral(old: Node | None, new: Node | None) -> str:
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
    if any(is_deferred(b, unique_id) for unique_id in b.content["nodes"]):
        yield (
            "Under --defer, this version of dbt writes production's entries into b_manifest, so a change to a model "
            "that it did not select is not seen. Give b_manifest from dbt compile, and the build's run_results."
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

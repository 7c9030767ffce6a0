"""Find the cause of each differing model of a plan."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.change_audit.affected_nodes import affected_nodes
from airflow_dbt_audit.change_audit.causes.trace import ModelEvidence, Trace
from airflow_dbt_audit.change_audit.causes.verdict import ModelCause, cause_of
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Plan
from airflow_dbt_audit.results.compare import CompareResult


def manifest_stamp(manifest: Manifest) -> dict[str, Any]:
    """Return what a plan keeps of a manifest, to find it again. The SQL itself stays out of XComs."""
    return {"path": manifest.origin, "generated_at": manifest.content["metadata"].get("generated_at")}


def find_causes(
    plan: Plan, compared: Mapping[str, CompareResult], a_manifest: Any, b_manifest: Any
) -> dict[str, ModelCause]:
    """Return the cause of each model that differs, by unique id. If none does, nothing is read."""
    differing = {unique_id: outcome for unique_id, outcome in compared.items() if outcome.equal is False}
    if not differing:
        return {}
    try:
        diff = ManifestDiff(_planned_from(plan, "a", a_manifest), _planned_from(plan, "b", b_manifest))
    except (InputError, OSError) as error:
        return dict.fromkeys(differing, ModelCause("unknown", detail=f"Its cause was not traced. {error}"))
    included = [model["unique_id"] for model in plan["models"] if model["change"] == "included"]
    evidence = {
        model["unique_id"]: ModelEvidence(
            compared.get(model["unique_id"]), model["expected_columns"], model["inherited_columns"]
        )
        for model in plan["models"]
    }
    affected = affected_nodes(diff, included)
    trace, labels = Trace(diff, affected, evidence), {key: node.label for key, node in diff.new.items()}
    return {
        key: cause_of(key, trace.found(key), labels, gained_rows=_gained_rows(outcome))
        if key in affected
        else ModelCause("unknown", detail="The files beside b_manifest have changed since the plan was made.")
        for key, outcome in differing.items()
    }


def _planned_from(plan: Plan, side: str, given: Any) -> Manifest:
    if not (stamp := plan.get("manifests", {}).get(side)):
        raise InputError("The plan does not name its manifests.")
    manifest = load_manifest(stamp["path"] if given is None else given)
    if manifest_stamp(manifest)["generated_at"] != stamp["generated_at"]:
        raise InputError(f"{manifest.origin} is not the manifest that the plan was made from. Run the audit again.")
    return manifest


def _gained_rows(outcome: CompareResult) -> int:
    return outcome.row_counts.b - outcome.row_counts.a if outcome.row_counts else 0

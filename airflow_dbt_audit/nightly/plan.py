"""Plan the comparisons that a dbt project declares with ``compare_to``."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.core.arguments import instant
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.run_results import run_results_beside
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Item, Plan

_NOT_BUILT = {"error": "failed to build it", "skipped": "skipped it", "partial success": "built only a part of it"}


def plan_comparisons(*, manifest: Any, started_at: Any) -> Plan:
    """Return the comparisons to run, and the nodes that cannot be compared.

    :param started_at: Run results from before this time are of another build.
    """
    project = load_manifest(manifest)
    not_built, comparisons, refused = _not_built(project, started_at), [], []
    for node in project.of_kind(*BUILT_KINDS, "source"):
        try:
            settings = settings_of(project, node)
        except InputError as error:
            refused.append({"check": "settings", "table": node.label, "status": "error", "detail": str(error)})
            continue
        if not (settings.enabled and settings.compare_to):
            continue
        if reason := not_built.get(node.unique_id):
            detail = f"dbt {reason}, so its table is not of this build, and was not compared."
            refused.append({"check": "compare", "table": node.label, "status": "not_built", "detail": detail})
        else:
            comparisons.append({"table": node.label, "a_relation": settings.compare_to, "b_relation": node.reference})
    return {"comparisons": comparisons, "refused": refused}


def planned_items(plan: Plan) -> list[Item]:
    sides = ("a_relation", "b_relation")
    return [Item(each["table"], {side: each[side] for side in sides}) for each in plan["comparisons"]]


def _not_built(manifest: Manifest, started_at: Any) -> Mapping[str, str]:
    """A task can succeed although dbt did not, as ``dbt build || true`` does."""
    run = run_results_beside(manifest)
    if not (run and run.generated_at) or instant("generated_at", run.generated_at) < instant("started_at", started_at):
        return {}
    return {key: _NOT_BUILT[each["status"]] for key, each in run.results.items() if each["status"] in _NOT_BUILT}

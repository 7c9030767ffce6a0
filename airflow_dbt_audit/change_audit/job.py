"""Audit a whole change to a dbt project: plan it, compare each model, and sum up."""

from dataclasses import replace
from functools import partial
from typing import Any

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.change_audit import ChangeAuditArguments, ChangePlanArguments
from airflow_dbt_audit.change_audit.plan import plan_change_audit, planned_comparisons
from airflow_dbt_audit.change_audit.row_counts import with_unpaired_counts
from airflow_dbt_audit.change_audit.summary import summarize_change_audit
from airflow_dbt_audit.compare.job import compare
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.fan_out import FanOut
from airflow_dbt_audit.results.change_audit import ChangeAuditResult
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.warehouse.client import Warehouse


def _finding(result: CompareResult) -> str:
    """Whether a model passes is known only in the summary, since it may inherit an expected difference."""
    return {True: "is equal", False: "differs", None: "shows no difference"}[result.equal]


CHANGE_AUDIT = FanOut(plan_change_audit, planned_comparisons, compare, summarize_change_audit, _finding)


@takes(ChangeAuditArguments)
def run_change_audit(hook: Warehouse, arguments: ChangeAuditArguments) -> ChangeAuditResult:
    """Compare every model that a change may touch, several at once, and say where each difference starts."""
    manifests: dict[str, Any] = {name: load_manifest(getattr(arguments, name)) for name in ("a_manifest", "b_manifest")}
    given = {name: value for name, value in arguments.given.items() if name in ChangePlanArguments.model_fields}
    audit = replace(CHANGE_AUDIT, summarize=partial(summarize_change_audit, **manifests))
    plan = audit.plan(**given | manifests)
    result = audit.run_in_threads(plan, threads=arguments.threads, hook=hook, b_hook=arguments.b_hook, **manifests)
    return with_unpaired_counts(result, hook, arguments.b_hook or hook)

"""Audit a whole change to a dbt project: plan it, compare each model, and sum up."""

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.change_audit import ChangeAuditArguments, ChangePlanArguments
from airflow_dbt_audit.change_audit.plan import plan_change_audit, planned_comparisons
from airflow_dbt_audit.change_audit.summary import summarize_change_audit
from airflow_dbt_audit.compare.job import compare
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.fan_out import FanOut
from airflow_dbt_audit.results.change_audit import ChangeAuditResult
from airflow_dbt_audit.warehouse.client import Warehouse

CHANGE_AUDIT = FanOut(plan_change_audit, planned_comparisons, compare, summarize_change_audit)


@takes(ChangeAuditArguments)
def run_change_audit(hook: Warehouse, arguments: ChangeAuditArguments) -> ChangeAuditResult:
    """Compare every model that a change may touch, several at once. A model that is broken hides no other."""
    manifests = {"a_manifest": load_manifest(arguments.a_manifest), "b_manifest": load_manifest(arguments.b_manifest)}
    given = {name: value for name, value in arguments.given.items() if name in ChangePlanArguments.model_fields}
    plan = CHANGE_AUDIT.plan(**given | manifests)
    return CHANGE_AUDIT.run_in_threads(plan, threads=arguments.threads, hook=hook, b_hook=arguments.b_hook, **manifests)

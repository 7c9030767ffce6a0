"""Compare two schemas: plan it, compare each table, and sum up."""

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.schema_compare import SchemaCompareArguments
from airflow_dbt_audit.compare.job import compare
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.fan_out import FanOut
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
from airflow_dbt_audit.schema_compare.plan import plan_schema_comparison, planned_comparisons
from airflow_dbt_audit.schema_compare.summary import summarize_schema_comparison
from airflow_dbt_audit.warehouse.client import Warehouse

SCHEMA_COMPARISON = FanOut(plan_schema_comparison, planned_comparisons, compare, summarize_schema_comparison)


@takes(SchemaCompareArguments)
def compare_schemas(hook: Warehouse, arguments: SchemaCompareArguments) -> SchemaCompareResult:
    """Compare each table and view of a schema with its namesake in another. A table that is broken hides no other."""
    given = {name: value for name, value in arguments.given.items() if name != "threads"}
    manifests = {name: load_manifest(path) for name, path in given.items() if name.endswith("manifest")}
    plan = SCHEMA_COMPARISON.plan(hook, **given | manifests)
    shared = {"hook": hook, "b_hook": arguments.b_hook, **manifests}
    return SCHEMA_COMPARISON.run_in_threads(plan, threads=arguments.threads, **shared)

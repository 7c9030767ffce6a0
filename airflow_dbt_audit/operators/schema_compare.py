"""A task group compares two whole schemas."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS
from airflow_dbt_audit.arguments.schema_compare import SchemaPlanArguments
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.fan_out import Plan
from airflow_dbt_audit.hooks import get_audit_hook, get_b_hook
from airflow_dbt_audit.operators.argument_types import CountOrAge, File, Names, Notifiers, Options, Text
from airflow_dbt_audit.operators.change_audit import CompareItemOperator
from airflow_dbt_audit.operators.fan_out import FanOutTaskGroup, add_fan_out, stated, with_shared_options
from airflow_dbt_audit.schema_compare.carry_over import DECIDING_OPTIONS
from airflow_dbt_audit.schema_compare.job import SCHEMA_COMPARISON
from airflow_dbt_audit.schema_compare.plan import make_plan

_CONNECTIONS = ("conn_id", "hook_params", "b_conn_id", "b_hook_params")
_KNOWN_TO_THE_PLAN = (*COLUMN_ARGUMENTS, "event_time", "primary_key", "optional_columns")


class SchemaCompareTaskGroup(FanOutTaskGroup):
    """This group pairs the tables of two schemas, compares each pair in a mapped task, and sums up.

    :param group_id: This names the group, and starts the ids of its tasks ``plan``, ``compare`` and ``summary``.
    :param conn_id: This Airflow connection leads to A. It may also come from ``default_args``.
    :param b_conn_id: This Airflow connection leads to B. By default it is A's.
    :param notifiers: These notifiers are called once, with the summary, if it has findings.
    :param report_path: The summary is written here.
    :param results_table: The summary and each table's result are added to this table, on A's connection.
    :param keep_results: That table keeps so many runs of each check, or those of this age.
    :param dag: The group belongs to this DAG. The default is the open one.
    :param compare_arguments: A task group's own arguments, such as ``tooltip`` and ``default_args``, go to the group.
        Any other goes to each ``CompareOperator``: ``hook_params``, ``normalize``, ``pool`` and so on.
    """

    arguments_model = SchemaPlanArguments

    def __init__(
        self,
        group_id: str = "compare_schemas",
        *,
        conn_id: Text | None = None,
        b_conn_id: Text | None = None,
        a_schema: Text,
        b_schema: Text,
        tables: Names | None = None,
        exclude_tables: Names | None = None,
        table_options: Mapping[str, Options] | Text | None = None,
        previous_result: File | Options | None = None,
        manifest: File | None = None,
        a_manifest: File | None = None,
        b_manifest: File | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        dag: Any = None,
        **compare_arguments: Any,
    ) -> None:
        manifests = {"manifest": manifest, "a_manifest": a_manifest, "b_manifest": b_manifest}
        plan_arguments = {
            "a_schema": a_schema,
            "b_schema": b_schema,
            "tables": tables,
            "exclude_tables": exclude_tables,
            "table_options": table_options,
            "previous_result": previous_result,
            **manifests,
        }
        compare_arguments = self._set_up(group_id, dag, SchemaPlanArguments, plan_arguments, compare_arguments)
        # Only the plan knows which tables have the columns that these name.
        shared = {name: compare_arguments.pop(name) for name in _KNOWN_TO_THE_PLAN if name in compare_arguments}
        storing = stated(results_table=results_table, keep_results=keep_results)
        given = stated(conn_id=conn_id, b_conn_id=b_conn_id, **manifests) | storing | compare_arguments
        inherited = {**self.dag.default_args, **self.default_args, **given}
        connections = {name: inherited.get(name) for name in _CONNECTIONS}
        options = {"shared_options": shared, "task_options": _task_options(inherited)}
        #: This is the last task. Its ``output`` is the summary.
        self.summary = add_fan_out(
            self,
            replace(SCHEMA_COMPARISON, plan=_plan),
            plan_arguments={**plan_arguments, **connections, **options},
            item_operator=CompareItemOperator,
            item_arguments={"task_id": "compare", **given},
            notifiers=notifiers,
            report_path=report_path,
        )


def _task_options(inherited: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the options that reach each comparison past the plan, or None if only its own task can render them."""
    options = {name: value for name, value in inherited.items() if name in DECIDING_OPTIONS}
    if CompareItemOperator.is_pending(options):
        return None
    # The plan needs to know only that there are masks.
    return options | {"mask_columns": bool(inherited.get("mask_columns"))}


def _plan(
    conn_id: str,
    hook_params: Any,
    b_conn_id: str | None,
    b_hook_params: Any,
    shared_options: Mapping[str, Any],
    task_options: Mapping[str, Any] | None,
    table_options: Any,
    **arguments: Any,
) -> Plan:
    hook = get_audit_hook(conn_id, **mapping("hook_params", hook_params))
    b_hook = get_b_hook(conn_id, b_conn_id, mapping("b_hook_params", b_hook_params))
    options = with_shared_options(shared_options, "table_options", table_options)
    given = SchemaPlanArguments.read({"b_hook": b_hook, "table_options": options, **arguments})
    return make_plan(hook, given, task_options)

"""A task group compares every model that a change to a dbt project touches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS
from airflow_dbt_audit.change_audit.job import CHANGE_AUDIT
from airflow_dbt_audit.fan_out import Item, Plan
from airflow_dbt_audit.operators.argument_types import CountOrAge, File, Files, Names, Notifiers, Options, Text
from airflow_dbt_audit.operators.compare import CompareOperator
from airflow_dbt_audit.operators.fan_out import FanOutTaskGroup, ItemTask, add_fan_out, stated, with_shared_options
from airflow_dbt_audit.results.base import Result

_KNOWN_TO_THE_PLAN = (*COLUMN_ARGUMENTS, "event_time", "primary_key", "depth")


class CompareItemOperator(ItemTask, CompareOperator):
    """This task runs one comparison of a plan.

    :param may_inherit: The model is downstream of an ``expect``, so only the summary can tell whether it fails.
    """

    def __init__(self, *, may_inherit: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.may_inherit = may_inherit

    def conclude(self, result: Result) -> None:
        if self.may_inherit and not result.passed:
            self.log.info("These differences may be inherited from expected ones. The summary task decides.")
        else:
            super().conclude(result)


class ChangeAuditTaskGroup(FanOutTaskGroup):
    """This group finds the changed models and their descendants, compares each in a mapped task, and sums up.

    :param group_id: This names the group, and starts the ids of its tasks ``plan``, ``compare`` and ``summary``.
    :param conn_id: This Airflow connection leads to the warehouse. It may also come from ``default_args``.
    :param notifiers: These notifiers are called once, with the summary, if it has findings.
    :param report_path: The summary is written here. A name that ends in ``.md`` gives a pull-request comment.
    :param results_table: The summary and each model's comparison are appended to this table.
    :param keep_results: This prunes that table, as for any operator.
    :param dag: The group belongs to this DAG. The default is the open one.
    :param compare_arguments: A task group's own arguments, such as ``tooltip`` and ``default_args``, go to the group.
        Any other goes to each ``CompareOperator``: ``b_conn_id``, ``sample_limit``, ``pool`` and so on.
    """

    def __init__(
        self,
        group_id: str = "change_audit",
        *,
        conn_id: Text | None = None,
        a_manifest: File,
        b_manifest: File,
        select: Names | None = None,
        exclude: Names | None = None,
        expect: Options | None = None,
        include_models: Names | None = None,
        exclude_models: Names | None = None,
        model_options: Mapping[str, Options] | Text | None = None,
        run_results: Files | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        dag: Any = None,
        **compare_arguments: Any,
    ) -> None:
        manifests = {"a_manifest": a_manifest, "b_manifest": b_manifest}
        plan_arguments = {
            **manifests,
            "select": select,
            "exclude": exclude,
            "expect": expect,
            "include_models": include_models,
            "exclude_models": exclude_models,
            "model_options": model_options,
            "run_results": run_results,
        }
        compare_arguments = self._set_up(group_id, dag, ChangePlanArguments, plan_arguments, compare_arguments)
        shared = {name: value for name, value in compare_arguments.items() if name in _KNOWN_TO_THE_PLAN}
        named = stated(conn_id=conn_id, results_table=results_table, keep_results=keep_results)
        #: This is the last task. Its ``output`` is the summary.
        self.summary = add_fan_out(
            self,
            replace(CHANGE_AUDIT, plan=_plan, items=_items),
            plan_arguments={**plan_arguments, "shared_options": shared},
            item_operator=CompareItemOperator,
            item_arguments={"task_id": "compare", **named, **manifests, **compare_arguments},
            summary_arguments=manifests,
            notifiers=notifiers,
            report_path=report_path,
        )


def _plan(shared_options: Mapping[str, Any], model_options: Any, **arguments: Any) -> Plan:
    options = with_shared_options(shared_options, "model_options", model_options)
    return CHANGE_AUDIT.plan(**arguments, model_options=options)


def _items(plan: Plan) -> list[Item]:
    may_inherit = {model["map_index"] for model in plan["models"] if model.get("may_inherit")}
    return [
        Item(table, {**arguments, "may_inherit": index in may_inherit})
        for index, (table, arguments) in enumerate(CHANGE_AUDIT.items(plan))
    ]

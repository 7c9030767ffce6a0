"""Run a fan-out through Airflow's task mapping: a plan task, a mapped task for the items, and a summary task."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_dbt_audit.arguments.base import Arguments
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.fan_out import FanOut, Plan
from airflow_dbt_audit.jobs import with_paths
from airflow_dbt_audit.operators.argument_types import File, Notifiers
from airflow_dbt_audit.operators.base import AuditTask, ResultTask
from airflow_dbt_audit.operators.publishing import reporting_errors
from airflow_dbt_audit.plugin.link import ERROR_KEY, RESULT_KEY
from airflow_dbt_audit.versions import AirflowFailException, Context, ObjectStoragePath, TaskGroup, task_states

_PLAN_KEY = "audit_plan"
_GROUP_ARGUMENTS = frozenset(inspect.signature(TaskGroup).parameters)
_STORING = ("conn_id", "hook_params", "results_table", "keep_results")


class PlanOperator(AuditTask):
    """This task stores the plan for the summary, and returns the arguments of each item for Airflow to map."""

    template_fields: Sequence[str] = ("arguments",)

    def __init__(self, *, fan_out: FanOut, arguments: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fan_out = fan_out
        self.arguments = arguments

    def execute(self, context: Context) -> list[dict[str, Any]]:
        with reporting_errors(self, context):
            plan = self.fan_out.plan(**with_paths(self.arguments, ObjectStoragePath))
            context["ti"].xcom_push(key=_PLAN_KEY, value=plan)
            return [{**item.arguments, "table": item.table} for item in self.fan_out.items(plan)]


class ItemTask(AuditTask):
    """Mix this into the operator that runs one item, so that Airflow can list the task under its table."""

    def __init__(self, *, table: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = table


class SummaryOperator(ResultTask):
    """This task gathers the items' outcomes, however each of them ended."""

    template_fields: Sequence[str] = (*ResultTask.template_fields, "arguments")

    def __init__(
        self, *, fan_out: FanOut, arguments: Mapping[str, Any], plan_task_id: str, item_task_id: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.fan_out = fan_out
        self.arguments = arguments
        self.plan_task_id = plan_task_id
        self.item_task_id = item_task_id

    def get_result(self, context: Context) -> Any:
        plan = self._plan(context["ti"])
        planned = range(len(self.fan_out.items(plan)))
        ended = _ended(context["ti"], self.item_task_id) if planned else ()
        outcomes = {at: outcome_of(context["ti"], self.item_task_id, at) for at in planned if at in ended}
        return self.fan_out.summarize(plan, outcomes, **with_paths(self.arguments, ObjectStoragePath))

    def _plan(self, ti: Any) -> Plan:
        has_ended = _ended(ti, self.plan_task_id)
        if has_ended and (plan := ti.xcom_pull(task_ids=self.plan_task_id, key=_PLAN_KEY)) is not None:
            return plan
        error = ti.xcom_pull(task_ids=self.plan_task_id, key=ERROR_KEY) if has_ended else None
        raise AirflowFailException(
            f"Nothing was compared: {self.plan_task_id} or a task before it did not succeed. {error or ''}".rstrip()
        )


def outcome_of(ti: Any, task_id: str, map_index: int = -1) -> Mapping[str, Any] | None:
    """Return the result or the error that a task of this run has published."""
    # Each is pulled alone. Pulled together, those of tasks that pushed nothing would be left out without a gap.
    if result := ti.xcom_pull(task_ids=task_id, key=RESULT_KEY, map_indexes=map_index):
        return result
    error = ti.xcom_pull(task_ids=task_id, key=ERROR_KEY, map_indexes=map_index)
    return {"error": error} if error else None


def _ended(ti: Any, task_id: str) -> set[int]:
    """Return the map indexes of a task's instances in this run that ran to an end; -1 stands for an unmapped task.

    One that was cleared, and then skipped or left out for an upstream failure, still has its old XComs.
    """
    return {index for index, state in task_states(ti, task_id).items() if state in ("success", "failed")}


class FanOutTaskGroup(TaskGroup):
    """This is the base of a group that is one fan-out, and whose further arguments go to its items."""

    def _set_up(
        self,
        group_id: str,
        dag: Any,
        plan_model: type[Arguments],
        plan_arguments: Mapping[str, Any],
        further: Mapping[str, Any],
    ) -> dict[str, Any]:
        """Refuse a plan that is sure to be wrong, join the DAG, and return the further arguments of the items."""
        PlanOperator.check_early(plan_model, plan_arguments)
        own = {name: value for name, value in further.items() if name in _GROUP_ARGUMENTS}
        super().__init__(group_id=group_id, **own, **stated(dag=dag))
        return {name: value for name, value in further.items() if name not in own}


def stated(**arguments: Any) -> dict[str, Any]:
    """Leave out the arguments that were not given, since those may come from ``default_args``."""
    return {name: value for name, value in arguments.items() if value is not None}


def with_shared_options(shared: Mapping[str, Any], name: str, by_pattern: Any) -> dict[str, Any]:
    """A column that a group names for all its tables is as optional as one that a pattern names."""
    return ({"**": shared} if shared else {}) | mapping(name, by_pattern)


def add_fan_out(
    group: TaskGroup,
    fan_out: FanOut,
    *,
    plan_arguments: Mapping[str, Any],
    item_operator: type[ItemTask],
    item_arguments: Mapping[str, Any],
    notifiers: Notifiers | None,
    report_path: File | None,
    summary_arguments: Mapping[str, Any] | None = None,
    summary_operator: type[SummaryOperator] = SummaryOperator,
    **summary_options: Any,
) -> SummaryOperator:
    """Add the three tasks to a group, and return the last.

    :param item_arguments: These include the items' ``task_id``. The summary is stored as their results are.
    :param summary_arguments: These go to the fan-out's ``summarize``.
    :param summary_options: These go to the summary's operator.
    """
    inside = {"task_group": group, "dag": group.dag}
    plan = PlanOperator(task_id="plan", fan_out=fan_out, arguments=plan_arguments, **inside)
    # Whatever default_args say, the summary alone notifies and writes the report.
    preset: dict[str, Any] = {"notifiers": [], "report_path": None, "map_index_template": "{{ task.table }}"}
    items = item_operator.partial(**{**preset, **inside, **item_arguments}).expand_kwargs(plan.output, strict=False)
    storing = {name: value for name, value in item_arguments.items() if name in _STORING}
    summary = summary_operator(
        task_id="summary",
        fan_out=fan_out,
        arguments=summary_arguments or {},
        plan_task_id=plan.task_id,
        item_task_id=items.task_id,
        notifiers=notifiers,
        report_path=report_path,
        trigger_rule="all_done",
        **{**storing, **summary_options, **inside},
    )
    items >> summary
    return summary

"""The task group that compares every model that a change to a dbt project touches."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_dbt_audit.compare import plan_change_audit, summarize_change_audit
from airflow_dbt_audit.compare.planning.optional_columns import COLUMN_ARGUMENTS
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.core.files import locate
from airflow_dbt_audit.operators.compare import CompareOperator
from airflow_dbt_audit.operators.notifying import Notifier, listed, notify
from airflow_dbt_audit.operators.outcome import passed_or_failed, published, reporting_errors, succeeded_or_failed
from airflow_dbt_audit.operators.templating import TemplatedTask
from airflow_dbt_audit.plugin.link import ERROR_KEY, EXTRA_LINKS, RESULT_KEY
from airflow_dbt_audit.versions import AirflowFailException, Context, TaskGroup

_PLAN_KEY = "audit_plan"
_GROUP_ARGUMENTS = frozenset(inspect.signature(TaskGroup).parameters)


class ChangeAuditTaskGroup(TaskGroup):
    """Finds changed models and their descendants, compares each in a mapped task, and sums up.

    :param a_manifest: the path of production's manifest.json.
    :param b_manifest: the path of the manifest.json with the change.
    :param include_models: models to compare even if they did not change.
    :param exclude_models: models to list but not compare.
    :param model_options: ``{name or pattern: {argument: value}}`` for those models' comparisons.
    :param run_results: the run_results.json of B's build, or a list of them, unless it lies beside ``b_manifest``.
    :param notifiers: called once, with the summary, if it has findings.
    :param report_path: where to write the summary; a name that ends in ``.md`` gives a pull-request comment.
    :param compare_arguments: for each :class:`CompareOperator`, ``conn_id`` among them. A task group's own
        arguments, such as ``tooltip`` and ``default_args``, go to the group.
    """

    def __init__(
        self,
        group_id: str = "change_audit",
        *,
        a_manifest: Any,
        b_manifest: Any,
        include_models: Sequence[str] | None = None,
        exclude_models: Sequence[str] | None = None,
        model_options: Mapping[str, Mapping[str, Any]] | None = None,
        run_results: Any = None,
        notifiers: Notifier | Sequence[Notifier] | None = None,
        report_path: Any = None,
        dag: Any = None,
        **compare_arguments: Any,
    ) -> None:
        own = {name: compare_arguments.pop(name) for name in _GROUP_ARGUMENTS & compare_arguments.keys()}
        super().__init__(group_id=group_id, **own, **({"dag": dag} if dag else {}))
        manifests = {"a_manifest": a_manifest, "b_manifest": b_manifest}
        choice = {"include_models": include_models, "exclude_models": exclude_models, "model_options": model_options}
        inside = {"task_group": self, "dag": self.dag}
        shared = {name: value for name, value in compare_arguments.items() if name in (*COLUMN_ARGUMENTS, "event_time")}
        arguments = manifests | choice | {"run_results": run_results}
        plan = _PlanOperator(task_id="plan", arguments=arguments, shared_options=shared, **inside)
        # Whatever default_args say, the summary alone notifies and writes the report.
        quiet: dict[str, Any] = {"notifiers": [], "report_path": None}
        comparisons = _ModelOperator.partial(
            task_id="compare",
            **{"map_index_template": "{{ task.table }}"} | manifests | quiet | inside | compare_arguments,
        ).expand_kwargs(plan.output, strict=False)
        #: The last task. Its ``output`` is the summary.
        self.summary = _SummaryOperator(
            task_id="summary",
            plan_task_id=plan.task_id,
            compare_task_id=comparisons.task_id,
            notifiers=notifiers,
            report_path=report_path,
            trigger_rule="all_done",
            **inside,
        )
        comparisons >> self.summary


class _PlanOperator(TemplatedTask):
    """Returns the arguments of each comparison."""

    template_fields: Sequence[str] = ("arguments", "shared_options")
    operator_extra_links = EXTRA_LINKS

    def __init__(self, *, arguments: Mapping[str, Any], shared_options: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.arguments = arguments
        self.shared_options = shared_options

    def execute(self, context: Context) -> list[dict[str, Any]]:
        with reporting_errors(self, context):
            plan = plan_change_audit(**self._located())
            self.log.info("Models to compare: %s", len(plan["comparisons"]))
            context["ti"].xcom_push(key=_PLAN_KEY, value=plan)
        tables = {model["map_index"]: model["table"] for model in plan["models"]}
        return [{**arguments, "table": tables[index]} for index, arguments in enumerate(plan["comparisons"])]

    def _located(self) -> dict[str, Any]:
        given = dict(self.arguments)
        given |= {side: locate(side, given[side]) for side in ("a_manifest", "b_manifest")}
        if (paths := given["run_results"]) is not None:
            listed_paths = paths if isinstance(paths, list | tuple) else [paths]
            given["run_results"] = [locate("run_results", path) for path in listed_paths]
        if self.shared_options:
            # A column that the group names for all models is as optional as one that a pattern names.
            given["model_options"] = {"**": self.shared_options, **mapping("model_options", given["model_options"])}
        return given


class _ModelOperator(CompareOperator):
    """A comparison that Airflow lists under its table's name."""

    def __init__(self, *, table: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = table


class _SummaryOperator(TemplatedTask):
    """Gathers the comparisons, however each of them ended."""

    template_fields: Sequence[str] = ("report_path",)
    operator_extra_links = EXTRA_LINKS

    def __init__(
        self, *, plan_task_id: str, compare_task_id: str, notifiers: Any, report_path: Any, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.plan_task_id = plan_task_id
        self.compare_task_id = compare_task_id
        self.notifiers = listed(notifiers)
        self.report_path = report_path

    def execute(self, context: Context) -> dict[str, Any]:
        with reporting_errors(self, context):
            plan = self._plan(context)
            ended = succeeded_or_failed(context, self.compare_task_id) if plan["comparisons"] else ()
            places = (index for index in range(len(plan["comparisons"])) if index in ended)
            result = summarize_change_audit(plan, {index: self._outcome(context["ti"], index) for index in places})
            with published(self, result, context) as plain:
                if result.has_findings:
                    notify(self.notifiers, context, plain)
        return passed_or_failed(plain)

    def _plan(self, context: Context) -> dict[str, Any]:
        ti, has_ended = context["ti"], succeeded_or_failed(context, self.plan_task_id)
        plan: dict[str, Any] | None = ti.xcom_pull(task_ids=self.plan_task_id, key=_PLAN_KEY) if has_ended else None
        if plan is not None:
            return plan
        error = ti.xcom_pull(task_ids=self.plan_task_id, key=ERROR_KEY) if has_ended else None
        raise AirflowFailException(
            f"Nothing was compared: {self.plan_task_id} or a task before it did not succeed. {error or ''}".rstrip()
        )

    def _outcome(self, task_instance: Any, index: int) -> dict[str, Any] | None:
        # One at a time: pulled together, the values of tasks that pushed nothing would be left out without a gap.
        def pull(key: str) -> Any:
            return task_instance.xcom_pull(task_ids=self.compare_task_id, key=key, map_indexes=index)

        if result := pull(RESULT_KEY):
            return result
        return {"error": error} if (error := pull(ERROR_KEY)) else None

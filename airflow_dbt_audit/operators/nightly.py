"""A task group puts every check around a team's own dbt task."""

from collections.abc import Generator, Mapping
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.core.arguments import choice, mapping, text
from airflow_dbt_audit.core.change_kinds import SEVERITIES
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.nightly.summary import DECLARED_COMPARISONS
from airflow_dbt_audit.operators.argument_types import CountOrAge, File, Notifiers, Options, Resolvable, Text
from airflow_dbt_audit.operators.change_audit import CompareItemOperator
from airflow_dbt_audit.operators.drift import SchemaDriftCheckOperator
from airflow_dbt_audit.operators.fan_out import add_fan_out
from airflow_dbt_audit.operators.nightly_summary import NightlySummaryOperator
from airflow_dbt_audit.operators.nightly_tasks import (
    JoinOperator,
    LateDriftOperator,
    NeededSnapshotOperator,
    ProjectUsageOperator,
    SourcesProfileOperator,
)
from airflow_dbt_audit.versions import BaseOperator, TaskGroup

#: Whatever default_args say, the summary alone notifies and writes the report.
_STEP: dict[str, Any] = {"notifiers": [], "report_path": None}
#: Whatever the DAG's default_args say, no check follows a failed build, and the summary gets each step's XComs.
_ALL_TASKS = {"do_xcom_push": True, "trigger_rule": "all_success"}


class DbtAuditTaskGroup(TaskGroup):
    """This group checks the sources for drift before a dbt build. After it, it compares, checks usage and sums up.

    :param group_id: This names the group. The tasks before the build are in a second one, ``<group_id>_sources``.
    :param conn_id: This Airflow connection leads to the warehouse. It may also come from ``default_args``.
    :param manifest: This is the path or URL of the manifest.json of the target that ``build`` builds.
    :param audit_schema: Our tables ``profiles`` and ``statement_log`` are kept in this schema, which is created.
    :param build: This is your own task or task group that runs dbt.
    :param stop_on_drift: Drift of at least this severity stops the build: breaking, warning or info. So does a check
        that ends in an error. With never, dbt always runs.
    :param check_usage: With false, there is no usage check and no log snapshot.
    :param profile_table: The schema profiles are in this table, in place of ``<audit_schema>.profiles``.
    :param profile_options: These are further arguments of the ``SchemaProfileOperator``, such as ``null_rates``.
    :param drift_options: These are further arguments of the ``SchemaDriftCheckOperator``, such as ``remind_after``.
    :param compare_options: These are further arguments of each ``CompareOperator``, such as ``pool``. With a
        ``conn_id``, the ``compare_to`` relations are read through that connection.
    :param usage_options: These are further arguments of the ``ModelUsageOperator``, such as ``log_table``. By default,
        unused models fail nothing. With any option, a log that cannot be read is an error, and no skip.
    :param hook_params: These are further settings of the connection's hook.
    :param notifiers: These notifiers are called once, with the summary, if something failed or is new.
    :param report_path: The summary is written here.
    :param results_table: The summary and each check's result are appended to this table.
    :param keep_results: That table keeps so many runs of each task, or those younger than a timedelta.
    :param dag: The group belongs to this DAG. The default is the open one.
    :param group_arguments: These are a task group's own, such as ``tooltip`` and ``default_args``.
    """

    def __init__(
        self,
        group_id: str = "audit",
        *,
        conn_id: Text | None = None,
        manifest: File,
        audit_schema: str,
        build: BaseOperator | TaskGroup | Resolvable,
        stop_on_drift: str = "never",
        check_usage: bool = True,
        profile_table: str | None = None,
        profile_options: Mapping[str, Any] | None = None,
        drift_options: Mapping[str, Any] | None = None,
        compare_options: Mapping[str, Any] | None = None,
        usage_options: Mapping[str, Any] | None = None,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        dag: Any = None,
        **group_arguments: Any,
    ) -> None:
        built = _tasks_of(build)
        schema = text("audit_schema", audit_schema).strip()
        stop_on_drift = choice("stop_on_drift", stop_on_drift, (*SEVERITIES, "never"))
        group_arguments["default_args"] = {**(group_arguments.get("default_args") or {}), **_ALL_TASKS}
        super().__init__(group_id=group_id, dag=dag or built[0].dag, **group_arguments)
        # Were the tasks before the build in this group, it and the build would be a circle, which Airflow cannot draw.
        beside = {**group_arguments, "parent_group": self.parent_group}
        self._sources = TaskGroup(group_id=f"{self._group_id}_sources", dag=self.dag, **beside)

        optional: dict[str, Any] = {
            "conn_id": conn_id or self._defaults.get("conn_id"),
            "hook_params": hook_params,
            "results_table": results_table,
            "keep_results": keep_results,
        }
        shared = {name: value for name, value in optional.items() if value is not None}
        project = {**_STEP, **shared, "manifest": manifest}
        profiles = {**project, "profile_table": profile_table or f"{schema}.profiles"}
        profile = profiles | mapping("profile_options", profile_options)
        stopping = {} if stop_on_drift == "never" else {"fail_on": stop_on_drift}
        drift = profiles | stopping | mapping("drift_options", drift_options)

        start, steps = self._add_before(build, profile, drift, may_stop=bool(stopping))
        alert = {
            "profile_table": drift["profile_table"],
            "alert_key": steps["drift"].alert_key or f"{self.dag.dag_id}/{steps['drift'].task_id}",
            "notify_on": steps["drift"].notify_on,
            "remind_after": steps["drift"].remind_after,
        }
        steps["late_drift"] = LateDriftOperator(
            task_id="late_drift",
            profile_arguments={name: value for name, value in profile.items() if name in jobs.PROFILE.fields},
            start_task_id=start.task_id,
            profile_task_id=steps["profile"].task_id,
            **{**drift, **self._inside, "trigger_rule": "all_done"},
        )
        if check_usage:
            steps |= self._add_usage(profiles, {**_STEP, **shared}, schema, mapping("usage_options", usage_options))
        comparing = mapping("compare_options", compare_options)
        if "conn_id" in comparing:
            # A task stores its result through conn_id, which here leads to another warehouse.
            comparing = {
                "b_conn_id": shared.get("conn_id"),
                "b_hook_params": hook_params,
                "hook_params": None,
                "results_table": None,
                "keep_results": None,
            } | comparing
        storing: dict[str, Any] = {name: shared.get(name, self._defaults.get(name)) for name in optional}
        #: This is the last task. Its ``output`` is the summary.
        self.summary = add_fan_out(
            self,
            DECLARED_COMPARISONS,
            # As a template, the start's output makes no edge across the build.
            plan_arguments={"manifest": manifest, "started_at": str(start.output)},
            item_operator=CompareItemOperator,
            item_arguments={"task_id": "compare", **project, **comparing},
            notifiers=notifiers,
            report_path=report_path,
            summary_operator=NightlySummaryOperator,
            start_task_id=start.task_id,
            steps={name: task.task_id for name, task in steps.items()},
            alert_arguments=alert,
            **storing,
        )
        self._follow(build, built, steps)

    def get_roots(self) -> Generator[BaseOperator, None, None]:
        """Yield the first task before the build, so that ``load >> audit`` holds the whole of it back."""
        yield from self._sources.get_roots()

    def update_relative(self, other: Any, upstream: bool = True, edge_modifier: Any = None) -> None:
        """Let Airflow draw the arrow of ``load >> audit`` to the tasks before the build."""
        TaskGroup.update_relative(self._sources if upstream else self, other, upstream, edge_modifier)

    @property
    def _defaults(self) -> dict[str, Any]:
        return {**self.dag.default_args, **self.default_args}

    @property
    def _inside(self) -> dict[str, Any]:
        return {"task_group": self, "dag": self.dag}

    def _add_before(
        self, build: Any, profile: Mapping[str, Any], drift: Mapping[str, Any], *, may_stop: bool
    ) -> tuple[JoinOperator, dict[str, Any]]:
        """Add the tasks before the build. They wait for what it already waits for, and leave its trigger rule alone."""
        inside: dict[str, Any] = {"task_group": self._sources, "dag": self.dag}
        first = build.roots
        earlier = list({task.task_id: task for root in first for task in root.upstream_list}.values())
        rule = first[0].trigger_rule if earlier else "all_success"
        start = JoinOperator(task_id="start", trigger_rule=rule, **inside)
        steps = {
            "profile": SourcesProfileOperator(task_id="profile", **profile, **inside),
            "drift": SchemaDriftCheckOperator(task_id="drift", **drift, **inside),
            "gate": JoinOperator(task_id="gate", trigger_rule="none_failed" if may_stop else "all_done", **inside),
        }
        start.set_upstream(earlier)
        start >> steps["profile"] >> steps["drift"] >> steps["gate"]
        self._sources >> build
        # The gate lets any ending pass, so a failure or a skip from before the audit needs a way around it.
        start >> build
        return start, steps

    def _add_usage(
        self, project: Mapping[str, Any], shared: Mapping[str, Any], schema: str, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        own: dict[str, Any] = {"is_required": bool(options), **self._inside}
        steps: dict[str, Any] = {}
        named = {**self._defaults, **options}
        if not (named.get("log_table") or named.get("log_files")):
            log_table = f"{schema}.statement_log"
            steps["snapshot"] = NeededSnapshotOperator(task_id="snapshot", log_table=log_table, **shared, **own)
        usual = {"fail_on": "never", "trigger_rule": "none_failed_min_one_success"}
        usage = ProjectUsageOperator(
            task_id="usage",
            snapshot_task_id=steps["snapshot"].task_id if steps else None,
            **{**project, **usual, **options, **own},
        )
        usage.set_upstream(list(steps.values()))
        return steps | {"usage": usage}

    def _follow(self, build: Any, built: list[Any], steps: Mapping[str, Any]) -> None:
        """Let the checks of tables run only after a whole build, and the summary after all else."""
        plan = self.dag.get_task(self.summary.plan_task_id)
        super().update_relative(build, upstream=True)
        build >> plan
        build >> steps["late_drift"]
        # A last task that runs in any case, such as a clean-up, would hide the failure of those before it.
        ids = {task.task_id for task in built}
        lenient = [task for task in built if task.trigger_rule != "all_success"]
        if hidden := sorted({each for task in lenient for each in task.upstream_task_ids & ids}):
            whole = JoinOperator(task_id="built", trigger_rule="none_failed", **self._inside)
            whole.set_upstream([self.dag.get_task(task_id) for task_id in hidden])
            whole >> plan
        after = [steps[name] for name in ("snapshot", "usage") if name in steps]
        plan.set_downstream(after)
        self.summary.set_upstream([*after, steps["late_drift"]])


def _tasks_of(build: Any) -> list[Any]:
    tasks = list(build) if isinstance(build, TaskGroup) else getattr(build, "roots", None)
    if not tasks or not all(task.has_dag() for task in tasks):
        raise InputError(
            f"build must be a task of this DAG, or a task group that already has its tasks, not {build!r}."
        )
    return tasks

"""These are the tasks of ``DbtAuditTaskGroup``. One that has nothing to work on skips itself, and says why."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

from airflow_dbt_audit import jobs
from airflow_dbt_audit.dbt.manifest import MissingManifestError, load_manifest
from airflow_dbt_audit.drift.alerts import Alert, pending_alert, record_alert
from airflow_dbt_audit.errors import AccessDeniedError, AuditError, InputError
from airflow_dbt_audit.jobs import with_paths
from airflow_dbt_audit.nightly.summary import check_of, sum_up
from airflow_dbt_audit.operators.argument_types import Text
from airflow_dbt_audit.operators.drift import SchemaDriftCheckOperator, SchemaProfileOperator
from airflow_dbt_audit.operators.fan_out import SummaryOperator, outcome_of
from airflow_dbt_audit.operators.notifying import notify
from airflow_dbt_audit.operators.task_log import unfolded
from airflow_dbt_audit.operators.usage import ModelUsageOperator, QueryLogSnapshotOperator
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.results.nightly import NightlyCheck, NightlyResult
from airflow_dbt_audit.usage.logs.sources import log_sources
from airflow_dbt_audit.versions import AirflowSkipException, BaseOperator, Context, ObjectStoragePath, task_states
from airflow_dbt_audit.warehouse.catalog import Catalog

_REASON_KEY = "audit_skipped"


def _skip(context: Context, reason: str) -> NoReturn:
    """Skip the task, and leave the reason for the summary."""
    context["ti"].xcom_push(key=_REASON_KEY, value=reason)
    raise AirflowSkipException(unfolded(reason))


def _state(context: Context, task_id: str) -> str | None:
    return task_states(context["ti"], task_id).get(-1)


def _read_sources(context: Context, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of a schema profile with their manifest read, or skip if there is nothing to profile."""
    try:
        manifest = load_manifest(with_paths(arguments, ObjectStoragePath)["manifest"])
    except MissingManifestError:
        _skip(context, "dbt has not written the manifest yet.")
    if not (arguments.get("tables") or arguments.get("schemas") or any(n.relation for n in manifest.of_kind("source"))):
        _skip(context, "The project has no sources in the warehouse.")
    return {**arguments, "manifest": manifest}


class JoinOperator(BaseOperator):
    """This task only returns the time. Its trigger rule decides whether the tasks after it run."""

    def execute(self, context: Context) -> str:
        return datetime.now(UTC).isoformat()


class SourcesProfileOperator(SchemaProfileOperator):
    """This task profiles the project's sources, unless it has none or dbt has never run."""

    def get_result(self, context: Context) -> Any:
        self._result = self.job.run(self.hook, _read_sources(context, self.given_arguments()))
        return self._result


class LateDriftOperator(SchemaDriftCheckOperator):
    """This task profiles the sources and checks their drift after the build, if there was no manifest before it."""

    template_fields: Sequence[str] = (*SchemaDriftCheckOperator.template_fields, "profile_arguments")

    def __init__(
        self, *, profile_arguments: Mapping[str, Any], start_task_id: str, profile_task_id: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.profile_arguments = profile_arguments
        self.start_task_id = start_task_id
        self.profile_task_id = profile_task_id

    def get_result(self, context: Context) -> Any:
        if (_state(context, self.start_task_id), _state(context, self.profile_task_id)) != ("success", "skipped"):
            raise AirflowSkipException("This task is needed only where there is no manifest before the build.")
        profile = jobs.PROFILE.run(self.hook, _read_sources(context, self.profile_arguments))
        self.log.info("%s", unfolded(profile.summary))
        return super().get_result(context)


class NeededSnapshotOperator(QueryLogSnapshotOperator):
    """This task takes a log snapshot where the warehouse has counters.

    :param is_required: The user asked for the usage check, so a warehouse that is not set up for it is an error.
    """

    def __init__(self, *, is_required: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_required = is_required

    def get_result(self, context: Context) -> Any:
        if not log_sources(self.hook).has_counters:
            raise AirflowSkipException("This warehouse needs no log snapshots.")
        try:
            return super().get_result(context)
        except (InputError, AccessDeniedError) as error:
            if self.is_required:
                raise
            _skip(context, str(error))


class ProjectUsageOperator(ModelUsageOperator):
    """This task checks usage by the log that the user named, or else by the snapshots or the warehouse's own log."""

    def __init__(self, *, is_required: bool, snapshot_task_id: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_required = is_required
        self.snapshot_task_id = snapshot_task_id

    def get_result(self, context: Context) -> Any:
        if self.snapshot_task_id and _state(context, self.snapshot_task_id) == "success":
            self.log_table = context["ti"].xcom_pull(task_ids=self.snapshot_task_id)["log_table"]
        if not (self.is_required or self.log_table or log_sources(self.hook).retention):
            _skip(context, "There is no query log. To check usage, set one up, or name yours in usage_options.")
        # The profiles only help to tell a model's age, and a project without sources has none.
        if self.profile_table and not Catalog(self.hook).find(str(self.profile_table)):
            self.profile_table = None
        try:
            return super().get_result(context)
        except AccessDeniedError as error:
            if self.is_required:
                raise
            _skip(context, str(error))


class NightlySummaryOperator(SummaryOperator):
    """This task sums up the build and every check, and sends the one notification.

    :param steps: These are the ids of the tasks other than the comparisons, by the names of their steps.
    :param alert_arguments: These are the arguments of ``pending_alert``.
    """

    template_fields: Sequence[str] = (*SummaryOperator.template_fields, "alert_arguments")

    def __init__(
        self, *, start_task_id: str, steps: Mapping[str, str], alert_arguments: Mapping[str, Text], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.start_task_id = start_task_id
        self.steps = steps
        self.alert_arguments: Mapping[str, Any] = alert_arguments
        self._drift: DriftResult | None = None

    def get_result(self, context: Context) -> NightlyResult:
        if (start := _state(context, self.start_task_id)) == "skipped":
            raise AirflowSkipException("The build and its audit were skipped.")
        if start != "success":
            detail = "A task before the audit failed, so the audit did not run."
            return sum_up([NightlyCheck(check="build", status="not_run", detail=detail)])
        is_late = _state(context, self.steps["profile"]) == "skipped"
        sources = (
            {"drift": self.steps["late_drift"]} if is_late else {key: self.steps[key] for key in ("profile", "drift")}
        )
        before = list(self._checks(context, sources))
        return sum_up([*self._from_the_build_on(context, before), *before])

    def _from_the_build_on(self, context: Context, before: Sequence[NightlyCheck]) -> list[NightlyCheck]:
        """The plan follows the build, so its state tells how the build ended."""
        if (state := _state(context, self.plan_task_id)) not in ("success", "failed"):
            if state == "skipped":
                status, what = "skipped", "The build, or a part of it, was skipped"
            elif _state(context, self.steps["gate"]) != "success":
                status, what = "not_run", "The check of the sources stopped the build"
            else:
                status, what = "failed", "The build did not succeed"
            detail = f"{what}, so no table was compared, and usage was not checked."
            return [NightlyCheck(check="build", status=status, detail=detail)]
        build = NightlyCheck(check="build", status="passed", detail="The build succeeded.")
        if state == "failed":
            return [build, check_of("compare", outcome_of(context["ti"], self.plan_task_id))]
        after = {key: self.steps[key] for key in ("snapshot", "usage") if key in self.steps}
        return [build, *super().get_result(context).checks, *self._checks(context, after)]

    def _checks(self, context: Context, task_ids: Mapping[str, str]) -> Iterator[NightlyCheck]:
        ti = context["ti"]
        for name, task_id in task_ids.items():
            if (state := _state(context, task_id)) == "skipped":
                if reason := ti.xcom_pull(task_ids=task_id, key=_REASON_KEY):
                    yield NightlyCheck(check=name, status="skipped", detail=reason)
            elif state in ("success", "failed"):
                outcome = outcome_of(ti, task_id)
                if outcome and outcome.get("kind") == DriftResult.kind:
                    self._drift = DriftResult.from_dict(outcome)
                yield check_of(name, outcome)
            else:
                yield NightlyCheck(check=name, status="not_run", detail="A step before it did not succeed.")

    def announce(self, result: NightlyResult, context: Context, published: Mapping[str, Any]) -> None:
        """Standing drift and unused models are no news each night, so alone they send nothing."""
        if not self.notifiers:
            return
        try:
            alert = self._drift and pending_alert(self.hook, self._drift, **self.alert_arguments)
            standing: Sequence[str] = ("drift", "usage")
        except AuditError:
            self.log.exception("What was announced before could not be read, so any drift is announced.")
            alert, standing = None, ("usage",)
        news = [each for each in result.checks if each.status == "findings" and each.check not in standing]
        if alert or news or not result.passed:
            notify(self.notifiers, context, {**published, "summary": _message(result, alert)})
        if alert:
            record_alert(self.hook, alert)


def _message(result: NightlyResult, alert: Alert | None) -> str:
    drift = alert.summary.splitlines() if alert else []
    return "\n".join([result.summary, *(line for line in drift if line not in result.summary)])

"""These are the steps of ``DbtAuditTaskGroup``. One that has nothing to work on skips itself, and says why."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

from airflow_dbt_audit import jobs
from airflow_dbt_audit.dbt.manifest import MissingManifestError, load_manifest
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.jobs import with_paths
from airflow_dbt_audit.operators.drift import SchemaDriftCheckOperator, SchemaProfileOperator
from airflow_dbt_audit.operators.task_log import unfolded
from airflow_dbt_audit.operators.usage import ModelUsageOperator, QueryLogSnapshotOperator
from airflow_dbt_audit.usage.logs.sources import log_sources
from airflow_dbt_audit.versions import AirflowSkipException, BaseOperator, Context, ObjectStoragePath, task_states
from airflow_dbt_audit.warehouse.catalog import Catalog

REASON_KEY = "audit_skipped"


def _skip(context: Context, reason: str) -> NoReturn:
    """Skip the task, and leave the reason for the summary."""
    context["ti"].xcom_push(key=REASON_KEY, value=reason)
    raise AirflowSkipException(unfolded(reason))


def state_of(context: Context, task_id: str) -> str | None:
    """Return the state of an unmapped task in the same run."""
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
        if (state_of(context, self.start_task_id), state_of(context, self.profile_task_id)) != ("success", "skipped"):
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
        if self.snapshot_task_id and state_of(context, self.snapshot_task_id) == "success":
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

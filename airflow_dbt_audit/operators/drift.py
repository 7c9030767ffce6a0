"""These operators take schema profiles, report their drift and accept it."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.drift.alerts import pending_alert
from airflow_dbt_audit.operators.alerting import DriftTask
from airflow_dbt_audit.operators.argument_types import (
    CountOrAge,
    Duration,
    File,
    Flag,
    Names,
    Notifiers,
    Options,
    Text,
    TextByName,
)
from airflow_dbt_audit.operators.job import JobTask, takes_job_arguments
from airflow_dbt_audit.versions import Context


class SchemaProfileOperator(JobTask):
    """This operator stores the columns of tables as a schema profile. It fails only on errors."""

    job = jobs.PROFILE
    template_fields: Sequence[str] = (
        "conn_id",
        "profile_table",
        "tables",
        "schemas",
        "exclude_tables",
        "profile_name",
        "base_profile",
        "auto_baseline",
        "null_rates",
        "row_counts",
        "json_keys",
        "value_sets",
        "mask_columns",
        "manifest",
        "hook_params",
        "report_path",
        "results_table",
        "keep_results",
    )

    @takes_job_arguments
    def __init__(
        self,
        *,
        conn_id: Text,
        profile_table: Text,
        tables: Names | None = None,
        schemas: Names | None = None,
        exclude_tables: Names | None = None,
        profile_name: Text = "current",
        base_profile: Text = "base",
        auto_baseline: Flag = True,
        null_rates: Flag | None = None,
        row_counts: Flag = False,
        json_keys: Flag = False,
        value_sets: Options | None = None,
        mask_columns: Names | None = None,
        manifest: File | None = None,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            conn_id=conn_id,
            hook_params=hook_params,
            notifiers=notifiers,
            report_path=report_path,
            results_table=results_table,
            keep_results=keep_results,
            **kwargs,
        )
        self.profile_table = profile_table
        self.tables = tables
        self.schemas = schemas
        self.exclude_tables = exclude_tables
        self.profile_name = profile_name
        self.base_profile = base_profile
        self.auto_baseline = auto_baseline
        self.null_rates = null_rates
        self.row_counts = row_counts
        self.json_keys = json_keys
        self.value_sets = value_sets
        self.mask_columns = mask_columns
        self.manifest = manifest


class SchemaDriftCheckOperator(DriftTask):
    """This operator announces each schema drift once. It passes, unless ``fail_on`` names a severity.

    :param notify_on: Notifiers hear of changes of at least this severity: breaking, warning or info. With never, they
        hear of none.
    """

    template_fields: Sequence[str] = (
        "conn_id",
        "profile_table",
        "tables",
        "exclude_tables",
        "base_profile",
        "current_profile",
        "fail_on",
        "severities",
        "max_profile_age",
        "live",
        "manifest",
        "usage",
        "notify_on",
        "alert_key",
        "remind_after",
        "hook_params",
        "report_path",
        "results_table",
        "keep_results",
    )

    @takes_job_arguments
    def __init__(
        self,
        *,
        conn_id: Text,
        profile_table: Text,
        tables: Names | None = None,
        exclude_tables: Names | None = None,
        base_profile: Text = "base",
        current_profile: Text = "current",
        fail_on: Text = "never",
        severities: TextByName | None = None,
        max_profile_age: Duration | None = None,
        live: Flag = False,
        manifest: File | None = None,
        usage: Options | None = None,
        notify_on: Text = "warning",
        alert_key: Text | None = None,
        remind_after: Duration | None = None,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        **kwargs: Any,
    ) -> None:
        self.check_alert(notify_on=notify_on)
        super().__init__(
            conn_id=conn_id,
            hook_params=hook_params,
            notifiers=notifiers,
            report_path=report_path,
            results_table=results_table,
            keep_results=keep_results,
            alert_key=alert_key,
            remind_after=remind_after,
            **kwargs,
        )
        self.profile_table = profile_table
        self.tables = tables
        self.exclude_tables = exclude_tables
        self.base_profile = base_profile
        self.current_profile = current_profile
        self.fail_on = fail_on
        self.severities = severities
        self.max_profile_age = max_profile_age
        self.live = live
        self.manifest = manifest
        self.usage = usage
        self.notify_on = notify_on

    def announce(self, result: Any, context: Context, published: Mapping[str, Any]) -> None:
        # Without notifiers nothing counts as announced, so one that is added later hears of the drift.
        if self.notifiers:
            alert = pending_alert(self.hook, result, **self.alert_arguments(self.notify_on, context))
            self.deliver(alert, context, published)


class AcceptSchemaOperator(JobTask):
    """This operator makes the current schema profile the base. It fails if the ``fingerprint`` no longer fits."""

    job = jobs.ACCEPT
    template_fields: Sequence[str] = (
        "conn_id",
        "profile_table",
        "tables",
        "exclude_tables",
        "columns",
        "renames",
        "fingerprint",
        "base_profile",
        "current_profile",
        "manifest",
        "hook_params",
        "report_path",
        "results_table",
        "keep_results",
    )

    @takes_job_arguments
    def __init__(
        self,
        *,
        conn_id: Text,
        profile_table: Text,
        tables: Names | None = None,
        exclude_tables: Names | None = None,
        columns: Names | None = None,
        renames: TextByName | None = None,
        fingerprint: Text | None = None,
        base_profile: Text = "base",
        current_profile: Text = "current",
        manifest: File | None = None,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            conn_id=conn_id,
            hook_params=hook_params,
            notifiers=notifiers,
            report_path=report_path,
            results_table=results_table,
            keep_results=keep_results,
            **kwargs,
        )
        self.profile_table = profile_table
        self.tables = tables
        self.exclude_tables = exclude_tables
        self.columns = columns
        self.renames = renames
        self.fingerprint = fingerprint
        self.base_profile = base_profile
        self.current_profile = current_profile
        self.manifest = manifest

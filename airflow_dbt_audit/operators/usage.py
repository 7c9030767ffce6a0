"""These operators tell which models and columns nobody reads."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from re import Pattern
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.operators.argument_types import (
    Count,
    CountOrAge,
    Duration,
    File,
    Files,
    Flag,
    Names,
    Notifiers,
    Options,
    Text,
    Time,
)
from airflow_dbt_audit.operators.job import JobTask, takes_job_arguments


class ModelUsageOperator(JobTask):
    """This operator reads the query log, and fails if a model is unused."""

    job = jobs.MODEL_USAGE
    template_fields: Sequence[str] = (
        "conn_id",
        "num_units",
        "time_unit",
        "models",
        "threshold",
        "columns",
        "as_of",
        "log_table",
        "manifest",
        "profile_table",
        "fail_on",
        "fail_on_unknown",
        "count_star",
        "direct_only",
        "query_comment_pattern",
        "query_tag_pattern",
        "exclude_users",
        "max_log_lag",
        "projects",
        "regions",
        "projects_complete",
        "log_files",
        "ignore_scans",
        "run_results",
        "rates",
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
        num_units: Count = 30,
        time_unit: Text = "day",
        models: Names | None = None,
        threshold: Count = 1,
        columns: Mapping[str, Names] | Text | None = None,
        as_of: Time | None = None,
        log_table: Text | None = None,
        manifest: File | None = None,
        profile_table: Text | None = None,
        fail_on: Text = "models",
        fail_on_unknown: Flag = False,
        count_star: Flag | None = None,
        direct_only: Flag = False,
        query_comment_pattern: Pattern[str] | Text | None = None,
        query_tag_pattern: Pattern[str] | Text | None = None,
        exclude_users: Names | None = None,
        max_log_lag: Duration = timedelta(days=1),
        projects: Names | None = None,
        regions: Names | None = None,
        projects_complete: Flag = False,
        log_files: Files | None = None,
        ignore_scans: Text = "sure",
        run_results: Files | None = None,
        rates: Options | None = None,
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
        self.num_units = num_units
        self.time_unit = time_unit
        self.models = models
        self.threshold = threshold
        self.columns = columns
        self.as_of = as_of
        self.log_table = log_table
        self.manifest = manifest
        self.profile_table = profile_table
        self.fail_on = fail_on
        self.fail_on_unknown = fail_on_unknown
        self.count_star = count_star
        self.direct_only = direct_only
        self.query_comment_pattern = query_comment_pattern
        self.query_tag_pattern = query_tag_pattern
        self.exclude_users = exclude_users
        self.max_log_lag = max_log_lag
        self.projects = projects
        self.regions = regions
        self.projects_complete = projects_complete
        self.log_files = log_files
        self.ignore_scans = ignore_scans
        self.run_results = run_results
        self.rates = rates


class ColumnUsageOperator(JobTask):
    """This operator reads the query log, and fails if a column is unused."""

    job = jobs.COLUMN_USAGE
    template_fields: Sequence[str] = (
        "conn_id",
        "num_units",
        "time_unit",
        "models",
        "threshold",
        "columns",
        "as_of",
        "log_table",
        "manifest",
        "profile_table",
        "fail_on",
        "fail_on_unknown",
        "count_star",
        "direct_only",
        "query_comment_pattern",
        "query_tag_pattern",
        "exclude_users",
        "max_log_lag",
        "projects",
        "regions",
        "projects_complete",
        "log_files",
        "ignore_scans",
        "run_results",
        "rates",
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
        num_units: Count = 30,
        time_unit: Text = "day",
        models: Names | None = None,
        threshold: Count = 1,
        columns: Mapping[str, Names] | Text | None = "all",
        as_of: Time | None = None,
        log_table: Text | None = None,
        manifest: File | None = None,
        profile_table: Text | None = None,
        fail_on: Text = "columns",
        fail_on_unknown: Flag = False,
        count_star: Flag | None = None,
        direct_only: Flag = False,
        query_comment_pattern: Pattern[str] | Text | None = None,
        query_tag_pattern: Pattern[str] | Text | None = None,
        exclude_users: Names | None = None,
        max_log_lag: Duration = timedelta(days=1),
        projects: Names | None = None,
        regions: Names | None = None,
        projects_complete: Flag = False,
        log_files: Files | None = None,
        ignore_scans: Text = "sure",
        run_results: Files | None = None,
        rates: Options | None = None,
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
        self.num_units = num_units
        self.time_unit = time_unit
        self.models = models
        self.threshold = threshold
        self.columns = columns
        self.as_of = as_of
        self.log_table = log_table
        self.manifest = manifest
        self.profile_table = profile_table
        self.fail_on = fail_on
        self.fail_on_unknown = fail_on_unknown
        self.count_star = count_star
        self.direct_only = direct_only
        self.query_comment_pattern = query_comment_pattern
        self.query_tag_pattern = query_tag_pattern
        self.exclude_users = exclude_users
        self.max_log_lag = max_log_lag
        self.projects = projects
        self.regions = regions
        self.projects_complete = projects_complete
        self.log_files = log_files
        self.ignore_scans = ignore_scans
        self.run_results = run_results
        self.rates = rates


class QueryLogSnapshotOperator(JobTask):
    """This operator stores what Postgres has run since the last snapshot. It fails only on errors."""

    job = jobs.SNAPSHOT_LOG
    template_fields: Sequence[str] = (
        "conn_id",
        "log_table",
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
        log_table: Text,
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
        self.log_table = log_table

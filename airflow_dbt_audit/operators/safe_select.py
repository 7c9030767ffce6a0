"""An operator writes SQL that survives missing columns."""

from collections.abc import Sequence
from typing import Any

from airflow_dbt_audit import jobs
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


class SafeSelectOperator(JobTask):
    """This operator writes a select list with typed defaults for lost columns. It fails if a required one is lost."""

    job = jobs.SAFE_SELECT
    template_fields: Sequence[str] = (
        "conn_id",
        "profile_table",
        "table_name",
        "used_columns",
        "alias",
        "base_profile",
        "current_profile",
        "required_columns",
        "renames",
        "defaults",
        "column_defaults",
        "max_profile_age",
        "allow_missing_table",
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
        table_name: Text,
        used_columns: Names,
        alias: Text | None = None,
        base_profile: Text = "base",
        current_profile: Text = "current",
        required_columns: Names | None = None,
        renames: TextByName | None = None,
        defaults: Options | None = None,
        column_defaults: Options | None = None,
        max_profile_age: Duration | None = None,
        allow_missing_table: Flag = False,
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
        self.table_name = table_name
        self.used_columns = used_columns
        self.alias = alias
        self.base_profile = base_profile
        self.current_profile = current_profile
        self.required_columns = required_columns
        self.renames = renames
        self.defaults = defaults
        self.column_defaults = column_defaults
        self.max_profile_age = max_profile_age
        self.allow_missing_table = allow_missing_table
        self.manifest = manifest

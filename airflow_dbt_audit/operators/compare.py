"""An operator compares two tables or queries."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.hooks import AuditHook, get_b_hook
from airflow_dbt_audit.operators.argument_types import (
    Count,
    CountOrAge,
    File,
    Flag,
    Label,
    Names,
    Notifiers,
    Number,
    Options,
    Text,
    TextByName,
)
from airflow_dbt_audit.operators.job import JobTask, takes_job_arguments


class CompareOperator(JobTask):
    """This operator compares old side A with new side B, and fails if they differ or the comparison is inconclusive.

    :param b_conn_id: B is read through this connection, where it differs from ``conn_id``.
    :param b_hook_params: These are the ``hook_params`` of B's connection.
    """

    job = jobs.COMPARE
    template_fields: Sequence[str] = (
        "conn_id",
        "a_relation",
        "a_query",
        "a_file",
        "b_relation",
        "b_query",
        "b_file",
        "primary_key",
        "columns",
        "exclude_columns",
        "exclude_paths",
        "optional_columns",
        "column_map",
        "where",
        "event_time",
        "tolerance",
        "normalize",
        "timezones",
        "depth",
        "fail_on",
        "max_difference_percent",
        "expect",
        "explain",
        "allow",
        "sample_limit",
        "mask_columns",
        "a_relation_name",
        "b_relation_name",
        "emojis",
        "details_table",
        "details",
        "include_columns",
        "comparison_id",
        "manifest",
        "a_manifest",
        "b_manifest",
        "method",
        "max_transfer_rows",
        "b_conn_id",
        "b_hook_params",
        "hook_params",
        "report_path",
        "results_table",
        "keep_results",
    )
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers = {"a_query": "sql", "b_query": "sql", "where": "sql"}  # noqa: RUF012

    @takes_job_arguments
    def __init__(
        self,
        *,
        conn_id: Text,
        a_relation: Text | None = None,
        a_query: Text | None = None,
        a_file: File | None = None,
        b_relation: Text | None = None,
        b_query: Text | None = None,
        b_file: File | None = None,
        primary_key: Names | None = None,
        columns: Names | None = None,
        exclude_columns: Names | None = None,
        exclude_paths: Names | None = None,
        optional_columns: Names | None = None,
        column_map: TextByName | None = None,
        where: Text | None = None,
        event_time: Text | None = None,
        tolerance: Mapping[str, Number | Decimal | Mapping[str, Number]] | Text | None = None,
        normalize: Mapping[str, Names] | Text | None = None,
        timezones: TextByName | None = None,
        depth: Text = "rows",
        fail_on: Text = "not_perfect_match",
        max_difference_percent: Number = 0,
        expect: Options | None = None,
        explain: Flag = True,
        allow: Names | None = None,
        sample_limit: Count = 20,
        mask_columns: Names | None = None,
        a_relation_name: Label | None = None,
        b_relation_name: Label | None = None,
        emojis: Flag = True,
        details_table: Text | None = None,
        details: Text = "differences",
        include_columns: Names | None = None,
        comparison_id: Label | None = None,
        manifest: File | None = None,
        a_manifest: File | None = None,
        b_manifest: File | None = None,
        method: Text = "auto",
        max_transfer_rows: Count = 10000000,
        b_conn_id: Text | None = None,
        b_hook_params: Options | None = None,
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
        self.a_relation = a_relation
        self.a_query = a_query
        self.a_file = a_file
        self.b_relation = b_relation
        self.b_query = b_query
        self.b_file = b_file
        self.primary_key = primary_key
        self.columns = columns
        self.exclude_columns = exclude_columns
        self.exclude_paths = exclude_paths
        self.optional_columns = optional_columns
        self.column_map = column_map
        self.where = where
        self.event_time = event_time
        self.tolerance = tolerance
        self.normalize = normalize
        self.timezones = timezones
        self.depth = depth
        self.fail_on = fail_on
        self.max_difference_percent = max_difference_percent
        self.expect = expect
        self.explain = explain
        self.allow = allow
        self.sample_limit = sample_limit
        self.mask_columns = mask_columns
        self.a_relation_name = a_relation_name
        self.b_relation_name = b_relation_name
        self.emojis = emojis
        self.details_table = details_table
        self.details = details
        self.include_columns = include_columns
        self.comparison_id = comparison_id
        self.manifest = manifest
        self.a_manifest = a_manifest
        self.b_manifest = b_manifest
        self.method = method
        self.max_transfer_rows = max_transfer_rows
        self.b_conn_id: Any = b_conn_id
        self.b_hook_params = b_hook_params

    @cached_property
    def b_hook(self) -> AuditHook | None:
        """Return the hook for B, unless ``hook`` serves both sides."""
        return get_b_hook(self.conn_id, self.b_conn_id, mapping("b_hook_params", self.b_hook_params))

    def given_arguments(self) -> dict[str, Any]:
        return super().given_arguments() | ({"b_hook": self.b_hook} if self.b_hook else {})

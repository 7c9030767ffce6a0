"""All our tasks render templates in one way, and those with a result publish it and end in one way."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from airflow_dbt_audit import history
from airflow_dbt_audit.arguments.base import Arguments
from airflow_dbt_audit.arguments.history import ResultsTableArguments
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.fan_out import error_text
from airflow_dbt_audit.hooks import AuditHook, get_audit_hook
from airflow_dbt_audit.operators.argument_types import CountOrAge, File, Notifiers, Options, Text
from airflow_dbt_audit.operators.notifying import as_notifier_list, notify
from airflow_dbt_audit.operators.publishing import fail_unless_passed, publish, publish_error, reporting_errors
from airflow_dbt_audit.operators.task_log import unfolded
from airflow_dbt_audit.plugin.link import EXTRA_LINKS
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.versions import BaseOperator, Context, ObjectStoragePath


class AuditTask(BaseOperator):
    """This is the base of all our tasks."""

    operator_extra_links = EXTRA_LINKS
    ui_color = "#dcebe6"

    def render_template(self, content: Any, context: Context, jinja_env: Any = None, seen_oids: Any = None) -> Any:
        """Keep paths as they are, and names such as 20260131 as text under ``render_template_as_native_obj``."""
        # Older releases of Airflow take a path's resolve() for an XCom's, which fails on a file that is yet to come.
        if isinstance(content, Path) and not isinstance(content, ObjectStoragePath):
            return content
        try:
            rendered = super().render_template(content, context, jinja_env, seen_oids)
        except Exception as error:
            # Airflow 2's web server also renders templates, and must store nothing.
            if getattr(context.get("ti"), "state", None) == "running":
                publish_error(self, error, context)
            raise
        if isinstance(content, str) and type(rendered) in (int, float):
            # Every job takes a number as text. With a prefix, the text is no Python literal, and 1.10 stays 1.10.
            return super().render_template(f"text:{content}", context, jinja_env, seen_oids).removeprefix("text:")
        return rendered

    @classmethod
    def is_pending(cls, value: Any) -> bool:
        """Tell whether Airflow replaces the value, or a part of it, before the task runs."""
        if isinstance(value, str):
            return "{{" in value or "{%" in value or value.endswith(tuple(cls.template_ext))
        if isinstance(value, Mapping | list | tuple | set):
            return any(map(cls.is_pending, value.values() if isinstance(value, Mapping) else value))
        return callable(value) or hasattr(value, "resolve")

    @classmethod
    def check_early(cls, model: type[Arguments], given: Mapping[str, Any], to_come: Collection[str] = ()) -> None:
        """Refuse, while the DAG is parsed, what is sure to be wrong whatever the templates give."""
        model.check(given, [*to_come, *(name for name, value in given.items() if cls.is_pending(value))])


class ResultTask(AuditTask):
    """This task gets a result, publishes it, tells its notifiers, and passes or fails.

    :param conn_id: This Airflow connection leads to the warehouse.
    :param hook_params: These are further settings of the connection's hook, such as ``{"role": "AUDITOR"}``.
    :param notifiers: These Airflow notifiers, or functions of the task's context, are called when there are findings.
    :param report_path: The report is written to this local path or URL. It is Markdown for ``.md``, JSON for ``.json``,
        text for ``.txt``, and otherwise HTML.
    :param results_table: The result is appended to this table, without sample values. A retry replaces its own row.
    :param keep_results: That table keeps so many runs of this task, or those younger than a timedelta.
    """

    template_fields: Sequence[str] = ("conn_id", "hook_params", "report_path", "results_table", "keep_results")

    def __init__(
        self,
        *,
        conn_id: Text,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        **kwargs: Any,
    ) -> None:
        self.check_early(ResultsTableArguments, {"results_table": results_table, "keep_results": keep_results})
        super().__init__(**kwargs)
        # These are typed for the time when the task runs, and Airflow has rendered them.
        self.conn_id: Any = conn_id
        self.hook_params: Any = hook_params
        self.results_table: Any = results_table
        self.keep_results: Any = keep_results
        self.notifiers = as_notifier_list(notifiers)
        self.report_path = report_path

    @cached_property
    def hook(self) -> AuditHook:
        """Return the hook for ``conn_id``."""
        return get_audit_hook(self.conn_id, **mapping("hook_params", self.hook_params))

    def get_result(self, context: Context) -> Any:
        raise NotImplementedError

    def store(self, result: Result, context: Context) -> None:
        """Add the result to ``results_table``. The check has been made, so a failure here does not undo its verdict."""
        if not self.results_table:
            return
        ti = context["ti"]
        run = {"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id}
        try:
            history.store_result(
                self.hook,
                result,
                results_table=self.results_table,
                keep_results=self.keep_results,
                map_index=-1 if ti.map_index is None else ti.map_index,
                **run,
            )
        except Exception as error:
            self.log.error("The result was not stored in results_table. %s", unfolded(error_text(error)))

    def announce(self, result: Any, context: Context, published: Mapping[str, Any]) -> None:
        """Tell the notifiers, if there is anything to tell."""
        if result.has_findings:
            notify(self.notifiers, context, published)

    def conclude(self, result: Result) -> None:
        """Pass or fail the task, now that its result is published."""
        fail_unless_passed(result)

    def execute(self, context: Context) -> dict[str, Any]:
        with reporting_errors(self, context):
            result: Result = self.get_result(context)
            published = publish(self, result, context, partial(self.announce, result, context))
        self.conclude(result)
        return published

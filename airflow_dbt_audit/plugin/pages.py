"""Show a task's report, or the reason why it has none."""

import logging
from dataclasses import replace
from urllib.parse import quote

from airflow_dbt_audit.plugin.link import ERROR_KEY, RESULT_KEY, root_path
from airflow_dbt_audit.plugin.task_instance import TaskState
from airflow_dbt_audit.reports.html import TaskHeader, as_html, notice

log = logging.getLogger(__name__)

_WAITING = "The task is still waiting {}. This page changes when the task does."
_BY_STATE = {
    None: _WAITING.format("to run"),
    "scheduled": _WAITING.format("to run"),
    "queued": _WAITING.format("to run"),
    "restarting": _WAITING.format("to run again"),
    "deferred": _WAITING.format("for what it watches"),
    "up_for_reschedule": _WAITING.format("for what it watches"),
    "running": "The task is still running. This page changes when the task does.",
    "upstream_failed": "The task did not run, because a task before it failed.",
    "skipped": "The task was skipped.",
    "removed": "The task is no longer part of the DAG.",
}


def task_page(task: TaskState) -> str:
    """Return the page for a task's present try."""
    header = _header(task)
    try:
        if error := task.xcom(ERROR_KEY):
            header = replace(header, error=str(error))
        if (result := task.xcom(RESULT_KEY)) is not None:
            return as_html(result, header)
    except Exception:  # Any task can push any value under the key, and a custom XCom backend can fail in any way.
        log.exception("Could not show the audit report of %r", task.key)
        return notice(
            "This report cannot be shown",
            f"The XCom {RESULT_KEY} could not be read as a result. The API server's log has the cause. It needs "
            "access to the XCom backend, and a release of airflow-provider-dbt-audit no older than the workers'.",
            header,
        )
    return notice("No audit report", _why_no_report(task, header), header)


def _header(task: TaskState) -> TaskHeader:
    dag, run, name = (quote(part, safe="") for part in task.key[:3])
    mapped = f"/mapped/{task.key.map_index}" if task.key.map_index >= 0 else ""
    return TaskHeader(
        **task.key._asdict(),
        url=f"{root_path()}/dags/{dag}/runs/{run}/tasks/{name}{mapped}",
        state=task.state,
        try_number=task.try_number,
        published_at=max(task.published_at.values(), default=None),
        version=task.version,
    )


def _why_no_report(task: TaskState, header: TaskHeader) -> str:
    if not task.exists:
        return "This run has no such task instance. Of a mapped task, each instance has its own report."
    if header.error:
        return "The task stopped with the error above before it had a result."
    if task.state in _BY_STATE:
        return _BY_STATE[task.state]
    if header.has_failed:
        return f"This try of the task ({task.operator}) failed, and left no result or error in an XCom. See its log."
    if task.state != "success":
        return _WAITING.format(f"in the state {task.state}")
    if task.is_audit_task:
        return f"This try left no XCom {RESULT_KEY}. A report needs it, and do_xcom_push=False turns it off."
    return f"This task ({task.operator}) left no XCom {RESULT_KEY}. Only this provider's tasks have a report."

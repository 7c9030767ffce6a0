"""Show a task's report, or the reason why it has none."""

import logging
from dataclasses import replace
from urllib.parse import quote, urlencode

from airflow_dbt_audit.plugin.link import ERROR_KEY, RESULT_KEY, URL_PREFIX, root_path
from airflow_dbt_audit.plugin.task_instance import TaskKey, TaskState
from airflow_dbt_audit.reports.html import TaskHeader, as_html, content_policy, notice
from airflow_dbt_audit.versions import airflow_has_flask_ui

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": f"{content_policy(served=True)}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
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


def refusal_page() -> str:
    text = "A report needs the right to read its DAG's XComs. Ask an administrator of this Airflow."
    return notice("You may not see this report", text)


def map_index_of(text: str) -> int:
    """Airflow's UI leaves ``{MAP_INDEX}`` as it is for a task that is not mapped."""
    return int(text) if text.isdecimal() and len(text) < 10 else -1


def _task_path(key: TaskKey) -> str:
    dag, run, task = (quote(part, safe="") for part in key[:3])
    if airflow_has_flask_ui():
        mapped = {"map_index": key.map_index} if key.map_index >= 0 else {}
        return f"/dags/{dag}/grid?{urlencode({'dag_run_id': key.run_id, 'task_id': key.task_id, **mapped})}"
    return f"/dags/{dag}/runs/{run}/tasks/{task}" + (f"/mapped/{key.map_index}" if key.map_index >= 0 else "")


def _header(task: TaskState) -> TaskHeader:
    return TaskHeader(
        **task.key._asdict(),
        url=root_path() + _task_path(task.key),
        overview_url=f"{root_path()}{URL_PREFIX}/overview",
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

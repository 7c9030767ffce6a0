"""Serve the same pages from Airflow 2's web server, which is a Flask application."""

from airflow.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.www.extensions.init_auth_manager import get_auth_manager
from flask import Blueprint, redirect, request
from werkzeug import Response

from airflow_dbt_audit.plugin.link import URL_PREFIX
from airflow_dbt_audit.plugin.overview import overview_page
from airflow_dbt_audit.plugin.pages import HEADERS, map_index_of, refusal_page, task_page
from airflow_dbt_audit.plugin.task_instance import TaskKey, read_task_state

blueprint = Blueprint("dbt_audit", __name__, url_prefix=URL_PREFIX)


@blueprint.before_request
def require_login() -> Response | None:
    """A plugin's routes are public unless they say otherwise. A visitor counts if the public role may read DAGs."""
    manager = get_auth_manager()
    if manager.is_logged_in() or manager.is_authorized_dag(method="GET"):
        return None
    return redirect(manager.get_url_login(next_url=request.url))


@blueprint.get("/report/<dag_id>/<task_id>/<path:run_id>")
def report(dag_id: str, task_id: str, run_id: str) -> tuple[str, int, dict[str, str]]:
    if not _may_read(dag_id):
        return refusal_page(), 403, HEADERS
    task = read_task_state(TaskKey(dag_id, run_id, task_id, map_index_of(request.args.get("map_index", ""))))
    return task_page(task) if request.method == "GET" else "", 200, HEADERS | {"X-Report-Version": task.version}


@blueprint.get("/overview")
def overview() -> tuple[str, dict[str, str]]:
    return overview_page(_may_read), HEADERS


def _may_read(dag_id: str) -> bool:
    details = DagDetails(id=dag_id)
    return get_auth_manager().is_authorized_dag(method="GET", access_entity=DagAccessEntity.XCOM, details=details)

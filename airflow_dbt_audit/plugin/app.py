"""Serve a task's report, behind the tab and the link, to those who may read that DAG's XComs."""

from urllib.parse import quote, urlencode

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse

from airflow_dbt_audit.plugin.link import URL_PREFIX, root_path
from airflow_dbt_audit.plugin.pages import task_page
from airflow_dbt_audit.plugin.task_instance import TaskKey, read_task_state
from airflow_dbt_audit.reports.html import content_policy, notice

HEADERS = {
    "Content-Security-Policy": f"{content_policy(served=True)}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

# A plugin's routes are public unless they say otherwise. The check finds the DAG in the path parameter `dag_id`.
app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM))])


@app.api_route("/report/{dag_id}/{task_id}/{run_id:path}", methods=["GET", "HEAD"])
def report(request: Request, dag_id: str, task_id: str, run_id: str, map_index: str = "") -> HTMLResponse:
    """The UI leaves ``{MAP_INDEX}`` as it is for a task that is not mapped, so that is taken as text."""
    index = int(map_index) if map_index.isdecimal() and len(map_index) < 10 else -1
    task = read_task_state(TaskKey(dag_id, run_id, task_id, index))
    # An open page asks with HEAD whether it is still true.
    page = task_page(task) if request.method == "GET" else ""
    return HTMLResponse(page, headers=HEADERS | {"X-Report-Version": task.version})


@app.exception_handler(HTTPException)
async def explain_refusal(request: Request, error: HTTPException) -> Response:
    """A browser gets the sign-in form or a sentence. A program gets Airflow's own answer."""
    if "text/html" not in request.headers.get("accept", "") or error.status_code not in (401, 403):
        return await http_exception_handler(request, error)
    # Airflow also answers 403 to a token that was revoked, or signed with an earlier key.
    if error.status_code == 401 or "token" in str(error.detail).lower():
        return RedirectResponse(f"{root_path()}/api/v2/auth/login?{urlencode({'next': _address(request)})}")
    text = "A report needs the right to read its DAG's XComs. Ask an administrator of this Airflow."
    return HTMLResponse(notice("You may not see this report", text), status_code=403, headers=HEADERS)


def _address(request: Request) -> str:
    """Return the request's address without the host, which a proxy may have changed."""
    path = "/".join(quote(request.path_params[name], safe="") for name in ("dag_id", "task_id", "run_id"))
    return f"{root_path()}{URL_PREFIX}/report/{path}?{request.query_params}".removesuffix("?")

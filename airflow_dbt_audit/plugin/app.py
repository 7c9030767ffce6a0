"""Serve a task's report and the overview from Airflow 3's API server, to those who may read a DAG's XComs."""

from urllib.parse import quote, urlencode

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse

from airflow_dbt_audit.plugin.link import URL_PREFIX, root_path
from airflow_dbt_audit.plugin.overview import overview_page
from airflow_dbt_audit.plugin.pages import HEADERS, map_index_of, refusal_page, task_page
from airflow_dbt_audit.plugin.task_instance import TaskKey, read_task_state

# A plugin's routes are public unless they say otherwise. The check finds the DAG in the path parameter `dag_id`.
require_xcoms = requires_access_dag("GET", DagAccessEntity.XCOM)
app = FastAPI(openapi_url=None)


@app.api_route(
    "/report/{dag_id}/{task_id}/{run_id:path}", methods=["GET", "HEAD"], dependencies=[Depends(require_xcoms)]
)
def report(request: Request, dag_id: str, task_id: str, run_id: str, map_index: str = "") -> HTMLResponse:
    task = read_task_state(TaskKey(dag_id, run_id, task_id, map_index_of(map_index)))
    # An open page asks with HEAD whether it is still true.
    page = task_page(task) if request.method == "GET" else ""
    return HTMLResponse(page, headers=HEADERS | {"X-Report-Version": task.version})


@app.get("/overview")
def overview(request: Request, user: GetUserDep) -> HTMLResponse:
    def may_read(dag_id: str) -> bool:
        """Ask the very check that guards the DAG's reports, which also knows of teams."""
        try:
            require_xcoms(Request({**request.scope, "path_params": {"dag_id": dag_id}}), user)
        except HTTPException:
            return False
        return True

    return HTMLResponse(overview_page(may_read), headers=HEADERS)


@app.exception_handler(HTTPException)
async def explain_refusal(request: Request, error: HTTPException) -> Response:
    """A browser gets the sign-in form or a sentence. A program gets Airflow's own answer."""
    if "text/html" not in request.headers.get("accept", "") or error.status_code not in (401, 403):
        return await http_exception_handler(request, error)
    # Airflow also answers 403 to a token that was revoked, or signed with an earlier key.
    if error.status_code == 401 or "token" in str(error.detail).lower():
        return RedirectResponse(f"{root_path()}/api/v2/auth/login?{urlencode({'next': _address(request)})}")
    return HTMLResponse(refusal_page(), status_code=403, headers=HEADERS)


def _address(request: Request) -> str:
    """Return the request's address without the host, which a proxy may have changed."""
    if not request.path_params:
        return f"{root_path()}{URL_PREFIX}/overview"
    path = "/".join(quote(request.path_params[name], safe="") for name in ("dag_id", "task_id", "run_id"))
    return f"{root_path()}{URL_PREFIX}/report/{path}?{request.query_params}".removesuffix("?")

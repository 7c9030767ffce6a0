"""The overview and the report in Airflow 2's web server, under a path prefix."""

import json
import subprocess
import sys
from unittest import mock

import duckdb
import pytest

from airflow_dbt_audit.versions import airflow_has_flask_ui
from tests.plugin.services import PASSWORD, Services, fill_in_sign_in_form
from tests.plugin.tries import nightly
from tests.reports.browser import cells, chromium

pytestmark = pytest.mark.skipif(not airflow_has_flask_ui(), reason="Needs Airflow 2.")

# The role Team is a Viewer of the DAG `ours` alone.
SET_UP = """
import sys
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    security = builder.sm
    security.sync_roles()
    team = security.add_role("Team")
    for permission in security.find_role("Viewer").permissions:
        if (permission.action.name, permission.resource.name) != ("can_read", "DAGs"):
            security.add_permission_to_role(team, permission)
    security.add_permission_to_role(team, security.create_permission("can_read", "DAG:ours"))
    for role in ("Viewer", "Team"):
        assert security.add_user(role, role, role, f"{role}@example.com", security.find_role(role), sys.argv[1])
"""


@pytest.fixture(scope="module")
def site(run_dag, tmp_path_factory):
    """The checks of two DAGs have failed, and the web server is up."""
    from airflow.models.serialized_dag import SerializedDagModel

    path = tmp_path_factory.mktemp("flask") / "warehouse.duckdb"
    duckdb.connect(path).close()
    with Services({}, path="/team", AIRFLOW__FAB__UPDATE_FAB_PERMS="False") as services:
        connection = json.dumps({"conn_type": "duckdb", "host": str(path)})
        with mock.patch.dict("os.environ", AIRFLOW_CONN_TAB=connection, NEW_VALUE="new"):
            for dag in (nightly("theirs"), nightly("ours")):
                services.run_id = run_dag(dag).run_id
                dag.sync_to_db()
                SerializedDagModel.write_dag(dag)
        subprocess.run([sys.executable, "-c", SET_UP, PASSWORD], env=services.environment, check=True)
        services.start("webserver")
        yield services


@pytest.fixture
def page(site):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(120_000)
        yield page


@pytest.mark.parametrize("path", ["overview", "report/ours/check/any"])
def test_a_visitor_must_sign_in(site, path):
    answer = site.client().get(f"/dbt-audit/{path}")
    assert (answer.status_code, "/team/login" in answer.headers["location"]) == (302, True)


def test_a_viewer_goes_from_the_menu_to_a_report_to_its_task_and_back(site, page):
    page.goto(f"{site.url}/home")
    fill_in_sign_in_form(page, "Viewer")
    page.get_by_role("link", name="Audit overview").click()
    page.locator("#needs-you tr:has-text('ours / check') a").click()
    assert page.locator("header .badge").inner_text() == "Failed"
    page.get_by_role("link", name="check", exact=True).click()
    link = page.get_by_role("link", name="Audit report").get_attribute("href")
    page.goto(site.origin + link)
    assert page.locator("header .badge").inner_text() == "Failed"


def test_a_team_sees_only_its_own_dag(site, page):
    page.goto(f"{site.url}/dbt-audit/overview")
    fill_in_sign_in_form(page, "Team")
    page.wait_for_selector("#needs-you")
    assert [row[:3] for row in cells(page, "#needs-you tbody tr")] == [
        ["query B", "compare against query A\nours / check", "failed"]
    ]
    assert "theirs" not in page.content()
    assert page.goto(f"{site.url}/dbt-audit/report/theirs/check/{site.run_id}").status == 403

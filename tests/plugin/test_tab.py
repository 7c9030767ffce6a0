"""The "Audit report" tab, served by Airflow's real API server under a path prefix."""

import json
import re
from unittest import mock
from urllib.parse import quote, unquote

import duckdb
import pytest

from airflow_dbt_audit.operators import CompareOperator
from airflow_dbt_audit.plugin import AuditPlugin
from airflow_dbt_audit.plugin.link import RECORD_KEY, RESULT_KEY
from airflow_dbt_audit.versions import airflow_has_plugin_tabs
from tests.plugin.services import Services, fill_in_sign_in_form
from tests.plugin.tries import clear, nightly, outside_playwright, run_again, set_state
from tests.reports.browser import chromium
from tests.support.airflow_names import DAG, task

pytestmark = pytest.mark.skipif(not airflow_has_plugin_tabs(), reason="Plugins can add tabs since Airflow 3.1.")

MARKUP = "<img src=x onerror=alert(1)>"
PASSING = {"b_query": "SELECT 1 AS id, 'new' AS v", "fail_on": "never"}


def failing_notifier(context):
    raise OSError("no mail server")


def comparisons(dag_id, store, *, only_one=False):
    with DAG(dag_id, default_args={"conn_id": "tab", "a_query": "SELECT 1 AS id, 'old' AS v"}) as dag:
        CompareOperator(task_id="differs", b_query=f"SELECT 1 AS id, '{MARKUP}' AS v", primary_key="id")
        if only_one:
            return dag
        mapped = CompareOperator.partial(task_id="mapped", b_query="SELECT 1 AS id, 'old' AS v")
        mapped.expand(b_relation_name=["first-label", "second-label"])
        CompareOperator(task_id="broken", b_relation="absent") >> CompareOperator(task_id="behind_broken", **PASSING)
        CompareOperator(task_id="unwritable", report_path=store, **PASSING)
        CompareOperator(task_id="untold", notifiers=failing_notifier, **PASSING)
        CompareOperator(task_id="silent", do_xcom_push=False, **PASSING)
        task(task_id="other_kind")(lambda: None)()

        @task
        def foreign(ti=None):
            ti.xcom_push(key=RESULT_KEY, value={"kind": MARKUP})
            ti.xcom_push(key=RECORD_KEY, value={"kind": MARKUP})

        @task(trigger_rule="all_done")
        def offloaded(ti=None):
            """What Airflow's object storage backend does with a large value."""
            path = store / f"{dag_id}.json"
            path.write_text(json.dumps(ti.xcom_pull(task_ids="differs", key=RESULT_KEY)))
            ti.xcom_push(key=RESULT_KEY, value=path.as_uri())

        foreign()
        dag.get_task("differs") >> offloaded()
    return dag


@pytest.fixture(scope="module")
def site(run_dag, tmp_path_factory):
    """Two DAGs have run, and the API server is up. `site.runs` has their run ids."""
    store = tmp_path_factory.mktemp("tab")
    path = store / "warehouse.duckdb"
    duckdb.connect(path).close()
    settings = {
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.plugin.auth_manager.PerDagAuthManager",
        "AIRFLOW__CORE__XCOM_BACKEND": "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": store.as_uri(),
    }
    with Services(
        {"reader": "viewer", "outsider": "viewer", "operator": "admin"}, path="/team/airflow", **settings
    ) as services:
        connection = json.dumps({"conn_type": "duckdb", "host": str(path)})
        with mock.patch.dict("os.environ", AIRFLOW_CONN_TAB=connection, AIRFLOW__API__BASE_URL=services.url):
            dags = comparisons("audited", store), comparisons("public", store, only_one=True)
            services.runs = {dag.dag_id: run_dag(dag).run_id for dag in dags}
            services.start("api-server")
            yield services


def report(site, task_id, user="reader", dag_id="audited", map_index="{MAP_INDEX}", run_id=None, accept="*/*"):
    """Fills in the tab's address as Airflow 3.1 does, without encoding."""
    run_id = run_id or site.runs.get(dag_id, site.runs["audited"])
    tab, _ = AuditPlugin().external_views
    address = tab["href"].format(DAG_ID=dag_id, TASK_ID=task_id, RUN_ID=run_id, MAP_INDEX=map_index)
    return site.client(user).get(site.origin + address, headers={"Accept": accept})


def test_an_anonymous_visitor_is_refused(site):
    assert report(site, "differs", user=None).status_code == 401


def test_a_reader_sees_the_report_of_a_failed_task(site):
    answer = report(site, "differs")
    assert answer.status_code == 200
    assert "Failed" in answer.text
    assert "&lt;img src=x" in answer.text


def test_the_right_to_read_that_dags_xcoms_is_needed(site):
    assert report(site, "differs", user="outsider").status_code == 403
    assert "Failed" in report(site, "differs", user="outsider", dag_id="public").text


def test_the_wildcard_dag_of_airflows_api_shows_nothing(site):
    assert "No audit report" in report(site, "differs", user="outsider", dag_id="~").text


def test_each_mapped_task_has_its_own_report(site):
    pages = [report(site, "mapped", map_index=index).text for index in (0, 1)]
    assert [("first-label" in page, "second-label" in page) for page in pages] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    "where",
    [{"task_id": "broken"}, {"task_id": "mapped", "map_index": "9" * 30}, {"task_id": "differs", "run_id": "a/b"}],
)
def test_without_a_result_the_page_says_so(site, where):
    answer = report(site, **where)
    assert (answer.status_code, "No audit report" in answer.text) == (200, True)


def test_a_result_in_the_xcom_backends_store_is_fetched(site):
    offloaded, stored = (report(site, name).text.partition("<header")[2] for name in ("offloaded", "differs"))
    assert offloaded == stored != ""


def test_an_xcom_that_is_no_result_is_explained(site):
    assert "This report cannot be shown" in report(site, "foreign").text


def test_the_page_may_load_nothing_and_is_not_cached(site):
    headers = report(site, "differs").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("route", ["docs", "redoc", "openapi.json"])
def test_there_is_no_docs_route(site, route):
    assert site.client().get(f"/dbt-audit/{route}").status_code == 404


@pytest.mark.parametrize(
    ("task_id", "cause"),
    [
        ("broken", "absent"),
        ("behind_broken", "a task before it failed"),
        ("silent", "do_xcom_push=False"),
        ("other_kind", "Only this provider"),
        ("mapped", "each instance has its own report"),
    ],
)
def test_a_page_without_a_report_names_the_one_cause(site, task_id, cause):
    page = report(site, task_id).text
    assert "No audit report" in page
    assert cause in page
    assert ("failed with an error" in page) == (task_id == "broken")


def test_a_browser_without_the_right_gets_a_sentence(site):
    answer = report(site, "differs", user="outsider", accept="text/html")
    assert (answer.status_code, "You may not see this report" in answer.text) == (403, True)


def test_a_browser_with_a_token_that_no_longer_holds_is_sent_to_sign_in(site):
    address = f"/dbt-audit/report/audited/differs/{site.runs['audited']}"
    answer = site.client().get(address, headers={"Accept": "text/html", "Cookie": "_token=from-an-earlier-key"})
    assert answer.headers["Location"].startswith("/team/airflow/api/v2/auth/login?next=%2Fteam%2Fairflow%2Fdbt-audit")


def test_a_try_that_never_started_does_not_show_the_report_of_the_one_before(site, run_dag):
    run_id = run_dag(dag := nightly("never_started")).run_id
    clear(site, dag.dag_id, run_id)
    assert "still waiting to run" in report(site, "check", dag_id=dag.dag_id, run_id=run_id).text
    for state, try_number in (("success", 1), ("failed", 2), ("failed", 3)):
        set_state(dag.dag_id, run_id, state=state, try_number=try_number)
        assert "No audit report" in report(site, "check", dag_id=dag.dag_id, run_id=run_id).text


@pytest.fixture(scope="module")
def browser(site):
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def page(site, browser):
    """A reader has signed in."""
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    site.log_in(page, "reader")
    return page


def open_tab(site, page, dag_id, run_id, task_id):
    page.goto(f"{site.url}/dags/{dag_id}/runs/{run_id}/tasks/{task_id}/plugin/dbt-audit-report")
    return page.frame_locator("iframe[title='Audit report']")


def shows(locator, text):
    from playwright.sync_api import expect

    expect(locator).to_contain_text(text, timeout=60_000, use_inner_text=True)


def test_in_a_browser_the_link_opens_the_report_and_markup_stays_text(site, page):
    def link(task_id, map_index):
        instance = f"dags/audited/dagRuns/{quote(site.runs['audited'])}/taskInstances/{task_id}"
        links = site.client("reader").get(f"/api/v2/{instance}/links", params={"map_index": map_index})
        return site.origin + links.json()["extra_links"]["Audit report"]

    page.goto(link("differs", -1))
    assert MARKUP in page.locator("#modified").inner_text()
    assert page.locator("img").count() == 0
    page.goto(link("mapped", 1))
    assert "second-label" in page.locator("header").inner_text()
    page.get_by_role("link", name="mapped [1]").click()
    page.locator("a[href$='/mapped/1/plugin/dbt-audit-report']").click()
    shows(page.frame_locator("iframe").locator("header"), "second-label")


@pytest.mark.parametrize(("task_id", "error"), [("unwritable", "report_path must name"), ("untold", "no mail server")])
def test_a_task_that_failed_after_its_check_passed_shows_the_error_and_no_passed(site, page, task_id, error):
    page.goto(f"{site.url}/dbt-audit/report/audited/{task_id}/{site.runs['audited']}")
    assert error in page.locator("#error").inner_text()
    assert page.locator("header .badge").inner_text() == "Task failed"


def test_an_open_tab_names_its_try_and_follows_the_task(site, page, run_dag, monkeypatch):
    with outside_playwright():
        run_id = run_dag(dag := nightly("cleared")).run_id
    tab = open_tab(site, page, "cleared", run_id, "check")
    shows(tab.locator("header .badge"), "Passed")
    facts = tab.locator("#task dd").all_inner_texts()
    assert facts[:5] == ["cleared", run_id, "check", "1", "success"]
    assert re.fullmatch(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d UTC", facts[5])

    clear(site, "cleared", run_id)
    shows(tab.locator("main"), "still waiting to run")
    monkeypatch.setenv("NEW_VALUE", "new")
    with outside_playwright():
        run_again(dag, run_id)
    shows(tab.locator("header .badge"), "Failed")
    assert tab.locator("#task dd").all_inner_texts()[3:5] == ["2", "failed"]

    clear(site, "cleared", run_id)
    set_state("cleared", run_id, state="upstream_failed")
    shows(tab.locator("main"), "a task before it failed")
    assert tab.locator(".badge").count() == 0


def test_after_back_the_report_is_of_the_run_in_airflows_header(site, page, run_dag):
    with outside_playwright():
        first, second = (run_dag(nightly("two_runs")).run_id for _ in range(2))
    tab = open_tab(site, page, "two_runs", first, "check")
    shows(tab.locator("#task"), first)
    page.locator(f"a[href*='{second}/tasks/check']").first.click()
    shows(tab.locator("#task"), second)
    # Back moves the frame alone, and Airflow's page stays on the second run.
    with page.expect_event("framenavigated", lambda frame: first in unquote(frame.url)):
        page.evaluate("history.back()")
    assert second in unquote(page.url)
    shows(tab.locator("#task"), second)


def test_a_signed_out_visitor_gets_the_sign_in_form_and_then_the_report(site, page):
    page.context.clear_cookies()
    page.goto(f"{site.url}/dbt-audit/report/audited/mapped/{site.runs['audited']}?map_index=1")
    fill_in_sign_in_form(page, "reader")
    shows(page.locator("header"), "second-label")

    tab = open_tab(site, page, "audited", site.runs["audited"], "differs")
    shows(tab.locator("header .badge"), "Failed")
    # Airflow's own page would also leave for the form, and so hide what the tab does.
    page.evaluate("XMLHttpRequest.prototype.send = () => {}")
    page.context.clear_cookies()
    fill_in_sign_in_form(tab, "reader")
    shows(tab.locator("header .badge"), "Failed")


def test_the_overview_shows_only_the_dags_whose_xcoms_the_user_may_read(site):
    anonymous, outsider, reader = (
        site.client(user).get("/dbt-audit/overview") for user in (None, "outsider", "reader")
    )
    assert anonymous.status_code == 401
    assert "public / differs" in outsider.text
    assert "audited" not in outsider.text
    assert all(f"audited / {name}" in reader.text for name in ("differs", "mapped", "broken", "foreign"))
    assert "&lt;img" not in reader.text


def test_the_overview_is_in_the_navigation_and_leads_to_a_mapped_tasks_report(site, page):
    page.goto(f"{site.url}/")
    page.get_by_role("link", name="Audit overview").click()
    frame = page.frame_locator("iframe")
    frame.locator("#over-time tr:has-text('second-label') .runs").press("Enter")
    frame.get_by_role("heading", name="second-label equals").wait_for()
    frame.get_by_role("link", name="Overview").click()
    frame.locator("#needs-you").wait_for()

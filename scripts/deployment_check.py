"""Run the example DAGs on Postgres under a real scheduler, triggerer, DAG processor and API server, on 127.0.0.1.

Usage: python -m scripts.deployment_check [folder for the logs and screenshots]
It needs the development environment, the Postgres server's binaries and Chromium, and takes a few minutes.
"""

import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import psutil

from airflow_dbt_audit.demo import shop
from scripts.deployment import USER, CheckFailedError, Deployment, Run, deployed, until
from tests.reports.browser import cells, chromium
from tests.support.environment import isolate
from tests.support.postgres_server import PostgresServer

NIGHTLY = "dbt_audit_nightly"


def expect(what: str, seen: Any, wanted: Any = True) -> None:
    """Report one check, and stop at the first that fails."""
    if seen != wanted:
        raise CheckFailedError(f"{what}: wanted {wanted!r}, saw {seen!r}.")
    print(f"ok  {what}", flush=True)


def loopback_only() -> None:
    sockets = [socket for child in psutil.Process().children(recursive=True) for socket in _sockets(child)]
    addresses = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
    expect("everything listens on loopback only", addresses, {"127.0.0.1"})


def _sockets(process: psutil.Process) -> list[Any]:
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def quiet_night(airflow: Deployment) -> None:
    expect("dbt builds production", airflow.triggered("dbt_audit_deploy").outcome(), "success")
    night = airflow.scheduled(NIGHTLY)
    expect("the scheduler runs the nightly DAG", night.outcome(), "success")
    expect("the first night has no drift", night.result("audit_sources.drift")["changes"], [])
    expect("the first night equals the old pipeline", _equal(night), [True, True])


def night_with_drift(airflow: Deployment, hook: Any) -> Run:
    watch = airflow.triggered("watch")
    expect("the sensor defers", watch.reaches("for_drift", "deferred"), "deferred")
    expect("a deferred sensor that sees nothing skips", watch.reaches("in_vain"), "skipped")
    expect("the other sensor still waits", watch.task("for_drift")["state"], "deferred")
    shop.lose_region(hook)
    night = airflow.triggered(NIGHTLY)
    expect("the differing model fails the run", night.outcome(), "failed")
    expect("dbt survives a lost column", night.task("dbt_build")["state"], "success")
    changes = {(each["column"], each["change"]) for each in night.result("audit_sources.drift")["changes"]}
    expect("the drift is found", changes, {("region", "column_missing"), ("region", "default_served")})
    expect("only the model with that column differs", _equal(night), [False, True])
    expect("the unread model is found", night.result("audit.usage")["counts"]["unused"], 1)
    expect("the triggerer wakes the sensor", watch.reaches("for_drift"), "success")
    expect("the trigger itself saw the drift", "there is something to announce" in watch.log("for_drift"))
    expect("the sensor announces it once", watch.log("for_drift").count("Announced: "), 1)
    failed = [(x["task_id"], x["table"]) for x in night.result("audit.summary")["checks"] if x["status"] == "failed"]
    expect("the group's summary names the failed comparison", failed, [("audit.compare", "customers")])
    expect("its tasks ran on this machine's loopback name", night.task("audit.summary")["hostname"], "127.0.0.1")
    return night


def _equal(night: Run) -> list[bool]:
    return [night.result("audit.compare", index)["equal"] for index in range(2)]


@contextmanager
def _signed_in(airflow: Deployment) -> Iterator[Any]:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1680, "height": 940})
        airflow.services.log_in(page, USER)
        yield page


def report_tab(airflow: Deployment, night: Run, screenshot: Path) -> None:
    services = airflow.services
    with _signed_in(airflow) as page:
        for task, index in (("audit_sources.drift", -1), ("audit.compare", 0)):
            links = airflow.api("GET", f"{night.path}/taskInstances/{task}/links?map_index={index}")["extra_links"]
            page.goto(services.origin + links["Audit report"])
            shown = page.locator("h1").text_content()
            expect(
                f"the link of {task} opens its report", bool(shown) and shown in night.result(task, index)["summary"]
            )
        page.goto(f"{services.origin}{page.locator('#task a').first.get_attribute('href')}/plugin/dbt-audit-report")
        expect("the tab shows the same report", page.frame_locator("iframe").locator("h1").text_content(), shown)
        page.get_by_text("dbt_build").first.wait_for()
        page.screenshot(path=screenshot)


def overview(airflow: Deployment, screenshot: Path) -> None:
    with _signed_in(airflow) as page:
        page.goto(f"{airflow.services.url}/")
        page.get_by_role("link", name="Audit overview").click()
        frame = page.frame_locator("iframe")
        frame.locator("#over-time").wait_for()
        needy = {row[1].rpartition("\n")[2] for row in cells(frame, "#needs-you tbody tr")}
        nightly = {f"{NIGHTLY} / {task}" for task in ("audit.compare", "audit_sources.drift")}
        others = {f"failures / {task}" for task in ("differs", "errs")}
        expect("the navigation opens the overview, with each failure", (nightly | others) - needy, set())
        expect("the summary does not repeat them", f"{NIGHTLY} / audit.summary" not in needy)
        page.screenshot(path=screenshot)
        frame.locator(f"#needs-you tr:has-text('{NIGHTLY} / audit.compare') a").click()
        expect("the overview leads to the report", "region" in frame.locator("#columns").inner_text())


def approval(airflow: Deployment) -> None:
    run = airflow.scheduled("dbt_audit_accept_drift")
    run.reaches("review", "awaiting_input", "deferred")
    question = f"{run.path}/taskInstances/review/-1/hitlDetails"
    expect("the approval step shows the drift", "region" in airflow.api("GET", question)["body"])
    # Airflow fails a task that is answered before the scheduler has heard of its pause; no person is that quick.
    heard = f"TaskInstance Finished: dag_id={run.dag_id}, task_id=review"
    until("the scheduler to hear of the pause", lambda: heard in airflow.services.log("scheduler").read_text())
    airflow.api("PATCH", question, chosen_options=["Approve"], params_input={})
    expect("approving ends the run", run.outcome(), "success")
    expect("the drift is accepted", run.result("accept")["change_count"], 1)


def change_audit(airflow: Deployment) -> None:
    model = airflow.services.home / "dags" / "shop" / "models" / "marts" / "daily_revenue.sql"
    model.write_text(f"select * from ({model.read_text()}) as days where ordered_on > '2025-09-01'")
    run = airflow.triggered("dbt_audit_change")
    expect("a change that loses a row fails its audit", run.outcome(), "failed")
    models = {each["model"]: each for each in run.result("change_audit.summary")["models"]}
    expect("the summary has that row", models["daily_revenue"]["rows"]["removed"], 1)


def failures(airflow: Deployment, hook: Any) -> None:
    def sleeping() -> bool:
        return bool(hook.fetch("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))

    run = airflow.triggered("failures")
    ending = run.reaches("differs"), run.task("differs")["try_number"], run.result("differs")["equal"]
    expect("a failed check publishes its result, and is not retried", ending, ("failed", 1, False))
    expect("an error is retried", (run.reaches("errs"), run.task("errs")["try_number"]), ("failed", 2))
    page = airflow.services.client(USER).get(f"/dbt-audit/report/{run.dag_id}/errs/{run.run_id}").text
    expect("the report shows the second try's error", "<dd>2</dd>" in page and "division by zero" in page)
    until("the slow query to start", sleeping)
    airflow.api("PATCH", f"{run.path}/taskInstances/slow", new_state="failed")
    expect("marking a task failed stops its query", until("the query to stop", lambda: not sleeping(), seconds=90))


def one_duckdb_file(airflow: Deployment) -> None:
    path = airflow.services.home / "one.duckdb"
    with duckdb.connect(path) as warehouse:
        for number in range(4):
            warehouse.execute(f"CREATE TABLE t{number} (id integer)")
    run = airflow.triggered("one_duckdb_file")
    expect("parallel tasks share a DuckDB file", run.outcome(), "success")
    expect("Airflow's database stores a sample with a NUL", run.result("nul")["equal"], False)
    with duckdb.connect(path) as warehouse:
        stored = warehouse.execute("SELECT count(*) FROM audit.profiles WHERE profile_name = 'current'").fetchall()
    expect("none of their profiles is lost", stored, [(4,)])


def check(home: Path, output: Path) -> None:
    from airflow_dbt_audit.hooks import get_audit_hook

    with PostgresServer() as postgres, deployed(postgres) as airflow:
        hook = get_audit_hook("warehouse")
        loopback_only()
        failures(airflow, hook)
        one_duckdb_file(airflow)
        shop.fill(hook)
        quiet_night(airflow)
        report_tab(airflow, night_with_drift(airflow, hook), output / "tab.png")
        overview(airflow, output / "overview.png")
        approval(airflow)
        change_audit(airflow)
        loopback_only()
        leaks = [str(log) for log in home.rglob("*.log") if postgres.password in log.read_text(errors="replace")]
        expect("no log holds the password", leaks, [])


def main(output: str = "build/deployment-check") -> None:
    isolate()
    # Ending by an exception stops the servers too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home, folder = Path(os.environ["AIRFLOW_HOME"]), Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        check(home, folder)
    except CheckFailedError as error:
        sys.exit(f"FAILED  {error}")
    finally:
        shutil.make_archive(str(folder / "task-logs"), "gztar", home, "logs")
        for log in home.glob("*.log"):
            shutil.copy(log, folder)
        print(f"The logs are in {folder}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

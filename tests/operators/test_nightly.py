"""The task group around a dbt build. A plain task plays dbt here, and leaves a manifest that real dbt wrote."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.history import overview
from airflow_dbt_audit.operators import DbtAuditTaskGroup
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.versions import AirflowFailException, AirflowSkipException, TaskGroup
from tests.operators.conftest import Inbox
from tests.support.airflow_names import task
from tests.support.manifests import manifest_of, moved_to

PROJECT = {
    "models/new.sql": "{{ config(unique_key='id') }} select * from {{ source('raw', 'account') }}",
    "models/paused.sql": "select 1 as id",
    "models/schema.yml": """
version: 2
models:
  - {name: new, config: {meta: {audit: {compare_to: old, compare: {exclude_columns: [v]}}}}}
  - {name: paused, config: {meta: {audit: {compare_to: old, enabled: false}}}}
sources:
  - {name: raw, tables: [{name: account}]}
""",
}


@pytest.fixture
def manifest(box, tmp_path):
    box.create_table("account", "id int, region text")
    return moved_to(box, manifest_of(PROJECT), tmp_path / "manifest.json")


def step(task_id, ending=None, **options):
    @task(task_id=task_id, **options)
    def run():
        if ending:
            raise ending

    return run()


def steps(run):
    checks = run.xcom("audit.summary")["checks"]
    return {" ".join(filter(None, [each["check"], each["table"]])): each["status"] for each in checks}


def set_settings(manifest, **by_model):
    content = json.loads(manifest.read_text())
    for name, audit in by_model.items():
        content["nodes"][f"model.shop.{name}"]["config"]["meta"]["audit"] = audit
    manifest.write_text(json.dumps(content))


def test_from_a_fresh_install_on_drift_is_announced_once_and_never_stops_dbt(dag, box, manifest, run_dag, tmp_path):
    inbox, written = Inbox(), tmp_path / "target.json"
    build = task(task_id="dbt")(lambda: str(shutil.copy(manifest, written)))()
    DbtAuditTaskGroup(manifest=written, audit_schema="ours", build=build, notifiers=inbox)

    first = run_dag(dag)
    assert (first.state, inbox.messages) == ("success", [])
    assert steps(first) == {"build": "passed", "compare new": "passed", "drift": "passed", "usage": "skipped"}
    assert "Waived for new: v left out." in first.xcom("audit.summary")["summary"]

    box.create_table("account", "id int")
    second, third = run_dag(dag), run_dag(dag)
    assert (second.state, second.states["dbt"], steps(third)["drift"]) == ("success", "success", "findings")
    (message,) = inbox.messages
    assert all(words in message for words in ("account.region is missing", "ours.profiles", "fingerprint"))


def test_a_failed_build_fails_the_run_and_nothing_stale_is_judged(dag, box, manifest, run_dag):
    inbox = Inbox()
    with TaskGroup("dbt") as build:
        step("build", AirflowFailException) >> step("clean_up", trigger_rule="all_done")
    dag.default_args["trigger_rule"] = "all_done"
    DbtAuditTaskGroup(manifest=manifest, audit_schema="ours", build=build, notifiers=inbox)
    run = run_dag(dag)
    assert (run.state, steps(run)) == ("failed", {"build": "failed", "profile": "passed", "drift": "passed"})
    assert {run.states[f"audit.{name}"] for name in ("compare", "usage")} == {"upstream_failed"}
    (message,) = inbox.messages
    assert "The build did not succeed, so no table was compared" in message


def test_one_failure_hides_no_other(dag, box, manifest, run_dag, tmp_path):
    set_settings(manifest, new={"compare_to": "old"}, paused={"compare_too": "old"})
    box.create_table("log", "query_text text, start_time timestamptz", [("select * from new", datetime.now(UTC))])
    failed = [{"unique_id": "model.shop.new", "status": "error"}]
    # These are of an earlier build, and so say nothing of tonight's.
    earlier = {"metadata": {"generated_at": datetime.now(UTC).isoformat()}, "results": failed}
    manifest.with_name("run_results.json").write_text(json.dumps(earlier))
    inbox, report = Inbox(), tmp_path / "audit.html"
    dag.default_args["notifiers"] = [Inbox(failures=9)]
    DbtAuditTaskGroup(
        manifest=manifest,
        audit_schema="ours",
        build=step("dbt"),
        profile_options={"tables": ["absent"]},
        usage_options={"log_table": "log", "models": ["new"]},
        notifiers=inbox,
        report_path=report,
    )
    run = run_dag(dag)
    assert steps(run) == {
        "compare new": "failed",
        "settings paused": "error",
        "profile": "error",
        "drift": "not_run",
        "build": "passed",
        "usage": "findings",
    }
    summary = run.xcom("audit.summary")
    assert (run.state, inbox.messages) == ("failed", [summary["summary"]])
    assert all("Nearest: compare_to" in text for text in (report.read_text(), as_result(summary).to_text()))


def test_the_overview_tells_a_failure_once_and_also_one_that_only_the_summary_knows(dag, box, manifest, run_dag):
    def needing_someone():
        run_dag(dag)
        return {check.task_id for check in overview(box.hook, results_table="results").checks if check.needs_attention}

    options = {"results_table": "results", "check_usage": False}
    DbtAuditTaskGroup(manifest=manifest, audit_schema="ours", build=step("dbt"), **options)
    set_settings(manifest, new={"compare_to": "old"})
    assert needing_someone() == {"audit.compare"}
    set_settings(manifest, paused={"compare_too": "old"})
    assert needing_someone() == {"audit.compare", "audit.summary"}


def test_drift_stops_dbt_when_asked_to(dag, box, manifest, run_dag):
    from airflow_dbt_audit.drift import take_profile

    take_profile(box.hook, profile_table="ours.profiles", manifest=manifest)
    box.create_table("account", "id int")
    DbtAuditTaskGroup(manifest=manifest, audit_schema="ours", build=step("dbt"), stop_on_drift="breaking")
    run = run_dag(dag)
    assert (run.state, run.states["dbt"]) == ("failed", "upstream_failed")
    assert steps(run) == {"drift": "failed", "build": "not_run", "profile": "passed"}


@pytest.mark.parametrize(
    ("ending", "of_dbt", "of_run"),
    [(AirflowFailException, "upstream_failed", "failed"), (AirflowSkipException, "skipped", "success")],
)
def test_what_ends_before_the_group_still_decides_whether_dbt_runs(dag, manifest, run_dag, ending, of_dbt, of_run):
    step("load", ending) >> DbtAuditTaskGroup(manifest=manifest, audit_schema="ours", build=step("dbt"))
    run = run_dag(dag)
    assert (run.states["dbt"], run.states["audit_sources.profile"], run.state) == (of_dbt, of_dbt, of_run)


def test_on_postgres_snapshots_are_the_log(dag, postgres_warehouse, run_dag, tmp_path):
    warehouse = postgres_warehouse
    for name in ("old", "new", "account"):
        warehouse.create_table(name, "id int")
    manifest = moved_to(warehouse, manifest_of(PROJECT), tmp_path / "manifest.json")
    schema = warehouse.new_schema("ours")
    DbtAuditTaskGroup(conn_id=warehouse.conn_id, manifest=manifest, audit_schema=schema, build=step("dbt"))
    run = run_dag(dag)
    usage = run.xcom("audit.usage")
    assert (run.state, steps(run)["snapshot"], steps(run)["compare new"]) == ("success", "passed", "passed")
    assert (usage["log"]["source"], usage["counts"]["unused"]) == (f"{schema}.statement_log", 0)


def test_the_group_can_be_drawn_and_waits_for_what_the_build_waited_for(dag):
    with TaskGroup("nightly"):
        build = step("load") >> step("dbt")
        audit = DbtAuditTaskGroup(manifest="s3://nowhere/manifest.json", audit_schema="ours", build=build)
        audit >> step("publish")
    assert [each.node_id for each in dag.task_group.children["nightly"].topological_sort()] == [
        f"nightly.{name}" for name in ("load", "audit_sources", "dbt", "audit", "publish")
    ]
    assert dag.get_task("nightly.audit_sources.start").upstream_task_ids == {"nightly.load"}
    assert dag.get_task("nightly.publish").upstream_task_ids == {"nightly.audit.summary"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"build": "dbt"}, "build must be a task"),
        ({"stop_on_drift": True}, "stop_on_drift must be one of"),
        ({"usage_options": {"time_unit": "fortnight"}}, "time_unit must be one of"),
    ],
)
def test_bad_input_is_refused_at_once(dag, arguments, message):
    with pytest.raises(InputError, match=message):
        DbtAuditTaskGroup(**{"manifest": "manifest.json", "audit_schema": "ours", "build": step("dbt"), **arguments})

"""The task group that audits a whole change, on manifests that dbt wrote."""

import json

import pytest
from airflow.utils.session import create_session
from sqlalchemy import text

from airflow_dbt_audit.change_audit.job import run_change_audit
from airflow_dbt_audit.change_audit.row_counts import with_unpaired_counts
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.operators import ChangeAuditTaskGroup
from airflow_dbt_audit.results.change_audit import ChangeAuditResult
from tests.operators.conftest import Inbox
from tests.support.manifests import manifest_of, moved_to

KEYED = "{{ config(unique_key='id') }} "
BEFORE = {
    "models/orders.sql": KEYED + "select 1 as id, 5 as amount",
    "models/broken.sql": "select * from {{ ref('orders') }}",
    "models/totals.sql": "select count(*) as id from {{ ref('orders') }}",
    "models/untouched.sql": "select 1 as id",
    "models/retired.sql": "select 1 as id",
}
AFTER = BEFORE | {
    "models/orders.sql": KEYED + "select 1 as id, 6 as amount",
    "models/retired.sql": None,
    "models/fresh.sql": "select 1 as id",
}


@pytest.fixture
def manifests(box, tmp_path):
    """Production and a change, both built, except that the changed `broken` failed to build."""
    found = {}
    for side, schema, files, amount in (("a_manifest", "prod", BEFORE, 5), ("b_manifest", "dev", AFTER, 6)):
        box.run(f"CREATE SCHEMA {schema}")
        box.create_table("orders", "id int, amount int", [(1, amount)], schema=schema)
        box.create_table("totals", "id int", [(1,)], schema=schema)
        found[side] = str(moved_to(box, manifest_of(files), tmp_path / f"{schema}.json", {"main": schema}))
    box.create_table("broken", "id int", schema="prod")
    return found


def test_one_summary_tells_of_every_model_although_one_is_broken(dag, box, manifests, run_dag, tmp_path):
    inbox = Inbox()
    dag.default_args["notifiers"] = [Inbox(failures=9)]
    ChangeAuditTaskGroup(notifiers=[inbox], report_path=tmp_path / "comment.md", **manifests)
    run = run_dag(dag)
    summary = run.xcom("change_audit.summary")
    models = {model["model"]: model for model in summary["models"]}
    statuses = {name: model["status"] for name, model in models.items()}
    assert statuses == {"orders": "failed", "broken": "error", "totals": "passed", "fresh": "new", "retired": "deleted"}
    assert "no table or view" in models["broken"]["detail"]
    assert models["orders"]["differing_columns"] == ["amount"]
    assert (run.states["change_audit.summary"], max(run.tries.values())) == ("failed", 1)
    assert inbox.messages == [summary["summary"]]
    assert "| orders " in (tmp_path / "comment.md").read_text()
    # The summary task has no connection, so only the function counts the rows of new and deleted models.
    counted = with_unpaired_counts(ChangeAuditResult.from_dict(summary), box.hook, box.hook)
    assert run_change_audit(box.hook, **manifests).to_dict()["models"] == counted.to_dict()["models"]


def test_a_model_that_inherits_an_expected_difference_fails_no_task(dag, box, manifests, run_dag):
    box.run("DROP TABLE prod.broken")
    box.run(*(f"CREATE TABLE {schema}.broken AS FROM {schema}.orders" for schema in ("prod", "dev")))
    options = {"expect": {"orders": {"columns": ["amount"]}}, "model_options": {"broken": {"primary_key": "id"}}}
    ChangeAuditTaskGroup(select="orders+", exclude="totals", **options, **manifests)
    run = run_dag(dag)
    models = {model["model"]: model for model in run.xcom("change_audit.summary")["models"]}
    assert set(run.states.values()) == {"success"}
    assert (models["broken"]["caused_by"], models["broken"]["expected"]) == (["orders.amount"], True)
    assert models["totals"]["status"] == "skipped"


def test_threads_take_the_plans_arguments_and_a_second_connection(box, manifests):
    other = get_audit_hook(box.add_connection())
    options = {"exclude_models": "broken", "model_options": {"*": {"exclude_columns": ["amount"]}}}
    result = run_change_audit(box.hook, b_hook=other, threads=2, **options, **manifests)
    assert (result.passed, result.counts["passed"], result.counts["skipped"]) == (True, 2, 1)
    assert result.models[0].b_conn_id == other.conn_id


def test_no_change_passes_and_a_missing_manifest_does_not(dag, manifests, run_dag):
    ChangeAuditTaskGroup("same", a_manifest=manifests["a_manifest"], b_manifest=manifests["a_manifest"])
    ChangeAuditTaskGroup("absent", a_manifest=manifests["a_manifest"], b_manifest="absent.json")
    run = run_dag(dag)
    assert (run.states["same.summary"], run.states["absent.summary"]) == ("success", "failed")


def test_a_task_groups_own_arguments_go_to_the_group(dag):
    own = {"tooltip": "Audits", "ui_color": "red", "prefix_group_id": False, "default_args": {"retries": 7}}
    group = ChangeAuditTaskGroup(a_manifest="a.json", b_manifest="b.json", **own)
    assert (group.tooltip, group.ui_color) == ("Audits", "red")
    assert {task.task_id: task.retries for task in dag.tasks} == {"plan": 7, "compare": 7, "summary": 7}


def test_a_model_that_dbt_skipped_fails_and_the_others_are_named_by_their_tables(dag, manifests, run_dag, tmp_path):
    statuses = {"orders": "success", "totals": "success", "broken": "skipped"}
    results = [{"unique_id": f"model.shop.{name}", "status": status} for name, status in statuses.items()]
    (tmp_path / "built.json").write_text(json.dumps({"results": results}))
    ChangeAuditTaskGroup(run_results=f"file://{tmp_path}/built.json", exclude_columns=["amount"], **manifests)
    run = run_dag(dag)
    found = {model["model"]: model["status"] for model in run.xcom("change_audit.summary")["models"]}
    assert found == {
        "broken": "not_built",
        "orders": "passed",
        "totals": "passed",
        "fresh": "new",
        "retired": "deleted",
    }
    assert run.states["change_audit.summary"] == "failed"
    query = "SELECT rendered_map_index FROM task_instance WHERE dag_id = :dag AND map_index >= 0 ORDER BY map_index"
    with create_session() as session:
        assert session.execute(text(query), {"dag": run.dag_id}).scalars().all() == ["orders", "totals"]

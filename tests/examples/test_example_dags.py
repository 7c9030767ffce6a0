"""The example DAGs, under real Airflow with real dbt."""

import json
from importlib.util import find_spec

import pytest

from airflow_dbt_audit.demo import shop
from airflow_dbt_audit.drift import detect_drift, take_profile
from airflow_dbt_audit.versions import AirflowSkipException, at_least
from tests.examples.conftest import EXAMPLES
from tests.support.airflow_names import DAG

needs_cosmos = pytest.mark.skipif(not find_spec("cosmos"), reason="astronomer-cosmos is not installed.")
needs_approvals = pytest.mark.skipif(not at_least("apache-airflow", "3.1"), reason="Approvals came with Airflow 3.1.")
# Cosmos reads a manifest while its DAG is parsed.
WITHOUT_A_BUILD = [name for name in EXAMPLES if name != "with_cosmos.py"]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_approvals] * (name == "accept_drift.py")) for name in WITHOUT_A_BUILD]
)
def test_each_example_parses(examples, monkeypatch, name):
    dags, leave = [], DAG.__exit__
    monkeypatch.setattr(DAG, "__exit__", lambda dag, *error: (dags.append(dag), leave(dag, *error))[1])
    examples.load(name)
    assert dags
    assert all(dag.tasks for dag in dags)
    assert {dag.max_active_runs for dag in dags} == {1}


def labels(run):
    """How Airflow lists a run's mapped tasks."""
    from airflow.utils.session import create_session
    from sqlalchemy import text

    query = "SELECT rendered_map_index FROM task_instance WHERE dag_id = :dag AND run_id = :run AND map_index >= 0"
    with create_session() as session:
        return sorted(session.scalars(text(query), {"dag": run.dag_id, "run": run.run_id}), key=str)


def test_the_night_goes_on_when_a_column_is_gone(examples, deploy, run_dag, postgres_warehouse):
    """On Postgres; the demo's test covers DuckDB, and the nights before and after."""
    deploy(postgres_warehouse)
    shop.lose_region(postgres_warehouse.hook)
    nightly = examples.load("nightly.py")["dag"]
    run = run_dag(nightly)
    assert (run.states["dbt_build"], run.state) == ("success", "failed")
    (alert,) = examples.alerts()
    assert "raw.accounts.region" in alert
    assert "Sales dashboard" in alert
    changes = {(each["column"], each["change"]) for each in run.xcom("audit_sources.drift")["changes"]}
    assert changes == {("region", "column_missing"), ("region", "default_served")}
    assert labels(run) == ["customers", "orders"]
    assert postgres_warehouse.rows("SELECT DISTINCT region FROM analytics.customers") == [("__MISSING__",)]
    customers, orders = (run.xcom("audit.compare", map_index=index) for index in range(2))
    assert [column["column_name"] for column in customers["columns"] if column["has_difference"]] == ["region"]
    assert (customers["rows"]["modified"], orders["equal"]) == (200, True)
    assert "Account 1" not in json.dumps(customers)
    assert [model["name"] for model in run.xcom("audit.usage")["models"] if model["verdict"] == "unused"] == [
        "first_orders"
    ]
    stored = postgres_warehouse.rows("SELECT kind FROM audit.results ORDER BY 1")
    assert [kind for (kind,) in stored] == ["compare", "compare", "drift", "nightly", "profile", "usage"]


@needs_cosmos
def test_the_audit_goes_around_cosmos(examples, run_dag, deployed):
    shop.scale_yen(deployed.hook)
    run = run_dag(examples.load("with_cosmos.py")["dag"])
    assert {state for task_id, state in run.states.items() if str(task_id).startswith("dbt.")} == {"success"}
    statuses = {each["table"] or each["check"]: each["status"] for each in run.xcom("audit.summary")["checks"]}
    # Only Cosmos's build can have carried the change of the source into the table.
    assert (statuses["build"], statuses["orders"], statuses["customers"]) == ("passed", "failed", "passed")
    assert (run.state, len(examples.alerts())) == ("failed", 1)


def test_only_an_audited_build_is_published(examples, run_dag, deployed):
    dag = examples.load("write_audit_publish.py")["dag"]
    published = "SELECT name, region FROM analytics.customers WHERE customer_id = 3"
    deployed.run("UPDATE raw.accounts SET name = 'Renamed' WHERE id = 3")
    run = run_dag(dag)
    assert run.state == "success"
    assert labels(run) == ["staging.customers", "staging.daily_revenue", "staging.first_orders"]
    assert deployed.rows(published) == [("Renamed", "EMEA")]
    shop.lose_region(deployed.hook)
    assert run_dag(dag).states["publish"] == "upstream_failed"
    assert deployed.rows(published) == [("Renamed", "EMEA")]


def test_the_weekly_review_and_the_audit_of_a_change(examples, run_dag, deployed):
    review = run_dag(examples.load("weekly_usage.py")["dag"]).xcom("review_usage")
    (message,) = examples.alerts()
    unused = next(model for model in review["models"] if model["name"] == "first_orders")
    assert all(word in message for word in ("first_orders", unused["last_queried_at"][:10], "signed_up_on"))

    model = examples.folder / "shop/models/marts/daily_revenue.sql"
    model.write_text(model.read_text().replace("sum(amount)", "max(amount)"))
    run = run_dag(examples.load("change_audit.py")["dag"])
    assert run.states["change_audit.summary"] == "failed"
    comment = (examples.folder / "shop/target/pull-request-comment.md").read_text()
    assert "daily_revenue" in comment
    assert "customers" not in comment


@pytest.fixture
def review(examples, run_dag, monkeypatch):
    """`review(answer)` runs the approval DAG, and gives the run and the page that was shown, if any."""
    from airflow.providers.standard.operators.hitl import ApprovalOperator

    def run_review(answer, meanwhile=lambda: None):
        shown = []

        def ask(operator, context):
            # Nobody can answer under dag.test(), so the approver is played here.
            shown.append(operator.body)
            meanwhile()
            if answer == "Reject":
                raise AirflowSkipException

        monkeypatch.setattr(ApprovalOperator, "execute", ask)
        dag = examples.load("accept_drift.py")["dag"]
        dag.get_task("wait_for_drift").timeout = 0
        return run_dag(dag), "".join(shown)

    return run_review


def change(sandbox, statement):
    sandbox.run(statement)
    take_profile(sandbox.hook, profile_table="audit.profiles", schemas="raw")


def drifted_columns(sandbox):
    return [each.column for each in detect_drift(sandbox.hook, profile_table="audit.profiles").changes]


@needs_approvals
def test_a_review_shows_the_impact_and_is_repeated_until_the_drift_is_accepted(review, deployed):
    shop.lose_region(deployed.hook)
    change(deployed, "")
    rejected, page = review("Reject")
    assert rejected.states["accept"] == "skipped"
    assert all(words in page for words in ("region", "stg_accounts", "Sales dashboard"))
    assert "passed" not in page.lower()

    approved, page = review("Approve", lambda: change(deployed, "ALTER TABLE raw.orders ADD COLUMN note text"))
    assert "region" in page
    assert approved.states["accept"] == "success"
    assert drifted_columns(deployed) == ["note"]
    assert review("Approve")[0].states["wait_for_drift"] == "skipped"


@needs_approvals
def test_harm_that_comes_during_a_review_is_not_accepted_but_asked_about(review, duckdb_warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(duckdb_warehouse.connection))
    shop.fill(duckdb_warehouse.hook)
    change(duckdb_warehouse, "")
    shop.lose_region(duckdb_warehouse.hook)
    change(duckdb_warehouse, "")
    run, _ = review("Approve", lambda: change(duckdb_warehouse, "ALTER TABLE raw.orders DROP COLUMN status"))
    assert (run.states["accept"], drifted_columns(duckdb_warehouse)) == ("failed", ["region", "status"])
    run, page = review("Approve")
    assert "status" in page
    assert (run.states["accept"], drifted_columns(duckdb_warehouse)) == ("success", [])

"""The example DAGs, under real Airflow with real dbt."""

import pytest
from airflow.providers.common.compat.sdk import DAG

from airflow_dbt_audit.demo import shop
from airflow_dbt_audit.drift import detect_drift, take_profile
from tests.examples.conftest import EXAMPLES
from tests.support.airflow_runs import AIRFLOW_3

needs_approvals = pytest.mark.skipif(not AIRFLOW_3, reason="Airflow 2 has no approval step.")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_approvals] * (name == "accept_drift.py")) for name in EXAMPLES]
)
def test_each_example_parses(examples, monkeypatch, name):
    dags, leave = [], DAG.__exit__
    monkeypatch.setattr(DAG, "__exit__", lambda dag, *error: (dags.append(dag), leave(dag, *error))[1])
    examples.load(name)
    assert dags
    assert all(dag.tasks for dag in dags)


def test_the_night_goes_on_when_a_column_is_gone(examples, deploy, run_dag, postgres_warehouse):
    """On Postgres; the demo's test covers DuckDB, and the nights before and after."""
    deploy(postgres_warehouse)
    shop.lose_region(postgres_warehouse.hook)
    nightly = examples.load("nightly.py")["dag"]
    run = run_dag(nightly)
    assert set(run.states.values()) == {"success"}
    (alert,) = examples.alerts()
    assert "raw.accounts.region" in alert
    assert "Sales dashboard" in alert
    assert postgres_warehouse.rows("SELECT DISTINCT region FROM nightly.customers") == [("__MISSING__",)]
    customers, revenue, _ = (run.xcom("compare_with_production", map_index=index) for index in range(3))
    assert [column["column_name"] for column in customers["columns"] if column["has_difference"]] == ["region"]
    assert (customers["rows"]["modified"], revenue["equal"]) == (200, True)
    verdicts = {model["name"]: model["verdict"] for model in run.xcom("check_usage")["models"]}
    assert verdicts == {"customers": "used", "daily_revenue": "used", "first_orders": "unused"}


def test_only_an_audited_build_is_published(examples, deploy, run_dag, duckdb_warehouse):
    deploy(duckdb_warehouse)
    dag = examples.load("write_audit_publish.py")["dag"]
    published = "SELECT name, region FROM analytics.customers WHERE customer_id = 3"
    duckdb_warehouse.run("UPDATE raw.accounts SET name = 'Renamed' WHERE id = 3")
    assert run_dag(dag).state == "success"
    assert duckdb_warehouse.rows(published) == [("Renamed", "EMEA")]
    shop.lose_region(duckdb_warehouse.hook)
    assert run_dag(dag).states["publish"] == "upstream_failed"
    assert duckdb_warehouse.rows(published) == [("Renamed", "EMEA")]


def test_the_weekly_review_and_the_audit_of_a_change(examples, deploy, run_dag, duckdb_warehouse):
    deploy(duckdb_warehouse)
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


@needs_approvals
@pytest.mark.parametrize(("meanwhile", "left"), [("", 0), ("ALTER TABLE raw.orders DROP COLUMN status", 2)])
def test_what_was_shown_is_accepted_and_nothing_else(examples, run_dag, duckdb_warehouse, monkeypatch, meanwhile, left):
    from airflow.providers.standard.operators.hitl import ApprovalOperator

    hook, shown = duckdb_warehouse.hook, []
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", f'{{"conn_type": "duckdb", "host": "{duckdb_warehouse.path}"}}')

    def profile():
        take_profile(hook, profile_table="audit.profiles", schemas="raw")

    def approve(operator, context):
        # Nobody can answer under dag.test(), so the approver is played here.
        shown.append(operator.body)
        duckdb_warehouse.run(meanwhile)
        profile()

    shop.fill(hook)
    profile()
    shop.lose_region(hook)
    profile()
    monkeypatch.setattr(ApprovalOperator, "execute", approve)
    run = run_dag(examples.load("accept_drift.py")["dag"])
    assert "region" in shown[0]
    assert run.states["accept"] == ("failed" if left else "success")
    assert len(detect_drift(hook, profile_table="audit.profiles").changes) == left

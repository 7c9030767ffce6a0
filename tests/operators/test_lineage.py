"""What the OpenLineage provider sends for our tasks."""

import json
import os
import subprocess
import sys

import pytest

from airflow_dbt_audit.compare import compare
from tests.support import ROOT

# The provider's listener is set up when Airflow loads, so the DAG runs in a process of its own.
SCRIPT = """
import os, sys
from datetime import datetime
from tests.support.airflow_names import DAG
from airflow_dbt_audit.operators import CompareOperator, ModelUsageOperator, SchemaDriftCheckOperator
from tests.support.airflow_runs import install_database, run_dag

install_database()
with DAG("lineage", schedule=None, start_date=datetime(2026, 1, 1), default_args={"conn_id": sys.argv[1]}) as dag:
    CompareOperator(task_id="compare", a_relation="old", b_relation="new", primary_key="id", details_table="details")
    SchemaDriftCheckOperator(task_id="drift", profile_table="audit.profiles")
    ModelUsageOperator(task_id="usage", models=["old"], num_units=1, time_unit="day", log_table="log")
run_dag(dag)
"""


def assertions(dataset):
    found = dataset["inputFacets"].get("dataQualityAssertions", {"assertions": []})["assertions"]
    return {(each["assertion"], each.get("column")): each["success"] for each in found}


@pytest.mark.slow
def test_events_hold_the_tables_and_what_was_found(box, source, tmp_path):
    source("id int")
    box.run(
        "CREATE TABLE log AS SELECT 'select id from main.old' AS query_text,"
        " now() - range * INTERVAL 1 HOUR AS start_time FROM range(50)"
    )
    script, sent = tmp_path / "lineage_dag.py", tmp_path / "events.jsonl"
    script.write_text(SCRIPT)
    environment = os.environ | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "log_file_path": str(sent), "append": True}),
        "PYTHONPATH": str(ROOT),
    }
    (tmp_path / "dags").mkdir()
    subprocess.run([sys.executable, script, box.conn_id], env=environment, check=True)
    events = [json.loads(line) for line in sent.read_text().splitlines()]
    ended = {event["job"]["name"]: event for event in events if event["eventType"] in ("COMPLETE", "FAIL")}

    old, new = ended["lineage.compare"]["inputs"]
    assert (new["namespace"], old["name"], new["name"]) == (
        f"duckdb://{box.path}",
        "warehouse.main.old",
        "warehouse.main.new",
    )
    assert assertions(new)["compare_rows", None] is False
    assert assertions(new)["values_match", "v"] is False
    assert [dataset["name"] for dataset in ended["lineage.compare"]["outputs"]] == ["warehouse.main.details"]
    account, profiles = ended["lineage.drift"]["inputs"]
    assert (profiles["name"], assertions(profiles)) == ("warehouse.audit.profiles", {})
    assert assertions(account) == {("no_schema_drift", None): False, ("no_column_missing", "region"): False}
    assert [assertions(model) for model in ended["lineage.usage"]["inputs"]] == [{("is_used", None): True}]


def test_each_warehouse_has_the_namespace_that_openlineage_gives_it(warehouse):
    scheme = warehouse.hook.lineage_namespace().partition("://")[0]
    assert scheme == warehouse.name


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"where": "id < 0"}, {("compare_rows", None): False}),
        ({}, {("compare_rows", None): False, ("values_match", "v"): False}),
        ({"where": "id = 1"}, {("compare_rows", None): True, ("values_match", "v"): True}),
    ],
)
def test_a_comparison_that_only_passes_asserts_no_match(box, arguments, expected):
    from airflow_dbt_audit.operators.lineage import lineage

    result = compare(box.hook, a_relation="old", b_relation="new", primary_key="id", fail_on="never", **arguments)
    found = lineage(result, box.hook, None).inputs[-1].inputFacets["dataQualityAssertions"].assertions
    assert {(each.assertion, each.column): each.success for each in found if each.column != "id"} == expected

"""What happens while a DAG file is read."""

import json
import subprocess
import sys

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.operators import (
    ChangeAuditTaskGroup,
    CompareOperator,
    DbtAuditTaskGroup,
    ModelUsageOperator,
    SchemaDriftCheckOperator,
    SchemaProfileOperator,
)
from airflow_dbt_audit.sensors import SchemaDriftSensor
from airflow_dbt_audit.versions import at_least
from tests.support.airflow_names import DAG, task

SIDES = {"a_relation": "old", "b_relation": "new"}
WINDOW = {"models": ["old"], "num_units": 30, "time_unit": "day"}


@pytest.mark.slow
def test_airflow_discovers_the_provider():
    command = [sys.executable, "-m", "airflow", "providers", "list", "--output", "json"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "airflow-provider-dbt-audit" in [entry["package_name"] for entry in json.loads(listed.splitlines()[-1])]


@pytest.mark.slow
def test_defining_tasks_imports_no_warehouse_client():
    script = """
import sys
from airflow import DAG
before = set(sys.modules)
from airflow_dbt_audit.operators import CompareOperator
from airflow_dbt_audit.sensors import SchemaDriftSensor
CompareOperator(task_id="a", conn_id="x", a_query="select 1", b_relation="b")
SchemaDriftSensor(task_id="b", conn_id="x", profile_table="p")
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "airflow_dbt_audit" in imported
    assert not {"duckdb", "psycopg", "psycopg2", "snowflake", "google", "pyarrow", "dbt"} & set(imported)


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        (CompareOperator, {"a_relation": "old"}, "b_relation"),
        (CompareOperator, {**SIDES, "a_query": "select 1"}, "a_query"),
        (CompareOperator, {"a_query": "delete from old", "b_relation": "new"}, "not a query"),
        (CompareOperator, {**SIDES, "depth": "deep"}, "depth must be one of"),
        (CompareOperator, {**SIDES, "notifiers": ["#alerts"]}, "notifier objects"),
        (CompareOperator.partial, {"fail_on": "always"}, "fail_on must be one of"),
        (ModelUsageOperator, {**WINDOW, "time_unit": "fortnight"}, "time_unit must be one of"),
        (SchemaProfileOperator, {}, "tables"),
        (SchemaDriftCheckOperator, {"notify_on": "loud"}, "notify_on must be one of"),
        (SchemaDriftCheckOperator, {"remind_after": "weekly"}, "remind_after"),
        (SchemaDriftSensor, {"min_severity": "never"}, "min_severity must be one of"),
    ],
)
def test_bad_input_is_refused_at_once(dag, operator, arguments, message):
    with pytest.raises(InputError, match=message):
        operator(task_id="check", **arguments)


def test_the_task_group_refuses_bad_input_at_once(dag):
    with pytest.raises(InputError, match="model_options cannot set a_query"):
        ChangeAuditTaskGroup(a_manifest="a.json", b_manifest="b.json", model_options={"*": {"a_query": "select 1"}})
    with pytest.raises(InputError, match="depth must be one of"):
        ChangeAuditTaskGroup(a_manifest="a.json", b_manifest="b.json", depth="deep")


def test_what_airflow_fills_in_later_is_not_judged(dag):
    upstream = task(task_id="upstream")(lambda: "rows")()
    CompareOperator(task_id="check", a_query="old.sql", b_relation="{{ params.b }}", depth=upstream)
    assert dag.get_task("check").upstream_task_ids == {"upstream"}


def test_a_misspelt_argument_is_named(dag):
    with pytest.raises(Exception, match="primary_keys"):
        CompareOperator(task_id="check", primary_keys="id", **SIDES)


def test_a_dag_is_stored_the_same_each_time_and_reads_no_manifest():
    from airflow.serialization import serialized_objects

    with DAG("stored", schedule=None, default_args={"conn_id": "warehouse", "profile_table": "profiles"}) as dag:
        ChangeAuditTaskGroup(a_manifest="s3://nowhere/a.json", b_manifest="absent.json")
        ModelUsageOperator(task_id="usage", manifest="absent.json", **WINDOW)
        DbtAuditTaskGroup(manifest="absent.json", audit_schema="audit", build=SchemaDriftSensor(task_id="sensor"))
    serializer = getattr(
        serialized_objects, "DagSerialization" if at_least("apache-airflow", "3.2") else "SerializedDAG"
    )
    # An address in memory would make each parse a new version of the DAG.
    assert " at 0x" not in json.dumps(serializer.to_dict(dag))

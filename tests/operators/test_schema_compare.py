"""The task group that compares two schemas, under real Airflow."""

import json

import pytest

from airflow_dbt_audit.compare import compare_schemas
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.operators import SchemaCompareTaskGroup
from tests.schema_compare.test_compare_schemas import SCHEMAS, SHOP
from tests.support.airflow_names import DAG


def test_each_table_has_a_task_and_the_summary_has_them_all(duckdb_warehouse, run_dag, tmp_path):
    duckdb_warehouse.run(SHOP)
    told = []
    with DAG("migration", default_args={"conn_id": duckdb_warehouse.conn_id}) as dag:
        SchemaCompareTaskGroup(
            a_schema="{{ 'old' }}",
            b_schema="new",
            exclude_tables="few",
            exclude_columns=["loaded_at"],
            notifiers=[told.append],
            report_path=str(tmp_path / "report.md"),
        )
    run = run_dag(dag)
    assert [run.states["compare_schemas.compare", index] for index in range(3)] == ["failed", "success", "success"]
    assert (run.states["compare_schemas.summary"], len(told)) == ("failed", 1)
    assert "1 could not be compared, 1 only in A, 1 only in B, 2 passed" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("options", "is_carried_over"),
    [({"where": "id <> 3"}, True), ({}, False), ({"where": "id <> {{ 3 }}"}, False)],
    ids=["same", "stricter", "template"],
)
def test_the_groups_own_options_decide_what_is_carried_over(
    duckdb_warehouse, run_dag, tmp_path, options, is_carried_over
):
    duckdb_warehouse.run(SHOP)
    given, path = {**SCHEMAS, "tables": "few"}, tmp_path / "report.json"
    first = compare_schemas(duckdb_warehouse.hook, **given, table_options={"few": {"where": "id <> 3"}})
    with DAG("again", default_args={"conn_id": duckdb_warehouse.conn_id}) as dag:
        SchemaCompareTaskGroup(**given, **options, previous_result=first.to_dict(), report_path=str(path))
    run_dag(dag)
    result = json.loads(path.read_text())
    assert (result["passed"], result["tables"][0]["carried_over"]) == (bool(options), is_carried_over)
    assert result["selection"] == first.selection


def test_a_wrong_option_is_refused_while_the_dag_is_parsed():
    with DAG("wrong"), pytest.raises(InputError, match="cannot set 'a_relation'"):
        SchemaCompareTaskGroup(conn_id="x", **SCHEMAS, table_options={"*": {"a_relation": "t"}})

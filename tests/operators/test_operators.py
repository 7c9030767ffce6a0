"""The operators under real Airflow."""

import json

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.operators import (
    AcceptSchemaOperator,
    ColumnUsageOperator,
    CompareOperator,
    ModelUsageOperator,
    SafeSelectOperator,
    SchemaDriftCheckOperator,
    SchemaProfileOperator,
    publishing,
)
from airflow_dbt_audit.results.base import MAX_XCOM_BYTES
from tests.operators.conftest import Inbox
from tests.support.airflow_names import Asset, task

SIDES = {"a_relation": "old", "b_relation": "new", "primary_key": "id"}


def test_a_failed_check_publishes_and_notifies_and_is_not_retried(dag, box, run_dag, tmp_path, capfd):
    inbox = Inbox("{{ ti.task_id }}: {{ audit.rows.modified }} modified. {{ audit.summary }}")
    report = tmp_path / "reports" / "check.html"
    CompareOperator(
        task_id="check", notifiers=[inbox], report_path=f"file://{report.parent}/{{{{ ti.task_id }}}}.html", **SIDES
    )
    run = run_dag(dag)
    expected = compare(box.hook, **SIDES)
    assert (run.states["check"], run.tries["check"]) == ("failed", 1)
    assert run.xcom("check") == expected.to_dict()
    assert inbox.messages == [f"check: 1 modified. {expected.summary}"]
    assert report.read_text() == expected.to_html()
    assert expected.to_text() in "".join(capfd.readouterr())


def test_a_result_survives_an_airflow_database_on_postgres(dag, run_dag, postgres_warehouse):
    old, new = (f"SELECT 1 AS id, 'a' || chr(0) || '{each}' AS v, {each}e300::double AS x" for each in (1, 2))
    CompareOperator(task_id="check", a_query=old, b_query=new, primary_key="id")
    published = run_dag(dag).xcom("check")
    ((stored,),) = postgres_warehouse.rows(f"SELECT $json${json.dumps(published)}$json$::jsonb::text")
    assert json.loads(stored) == published
    changes = {"v": {"a": r"a\x001", "b": r"a\x002"}, "x": {"a": "1e+300", "b": "2e+300"}}
    assert published["samples"]["modified"][0]["changes"] == changes


def test_notifiers_hear_of_findings_that_pass_and_of_nothing_else(dag, run_dag):
    inbox = Inbox("{{ ti.task_id }}")
    first = CompareOperator(task_id="first", notifiers=inbox, fail_on="never", **SIDES)
    second = CompareOperator(task_id="second", notifiers=inbox, max_difference_percent=50, **SIDES)
    first >> second >> CompareOperator(task_id="equal", notifiers=inbox, exclude_columns="v", **SIDES)
    assert run_dag(dag).state == "success"
    assert inbox.messages == ["first", "second"]


def test_a_report_that_cannot_be_written_loses_neither_result_nor_alert(dag, run_dag, tmp_path):
    inbox = Inbox()
    CompareOperator(task_id="check", notifiers=[inbox], report_path=tmp_path, fail_on="never", **SIDES)
    run = run_dag(dag)
    assert run.states["check"] == "failed"
    assert inbox.messages == [run.xcom("check")["summary"]]


def test_bad_input_fails_once_and_a_lost_connection_retries(dag, box, run_dag):
    from tests.support import free_port

    unreachable = box.add_connection({"conn_type": "postgres", "host": "127.0.0.1", "port": free_port()})
    CompareOperator(task_id="no_table", **SIDES | {"b_relation": "knew"})
    CompareOperator(task_id="no_connection", conn_id="nowhere", **SIDES)
    CompareOperator(task_id="empty_b", b_conn_id="{{ '' }}", fail_on="never", **SIDES)
    CompareOperator(task_id="unreachable", conn_id=unreachable, **SIDES)
    run = run_dag(dag)
    assert set(run.states.values()) == {"failed"}
    assert run.tries == {"no_table": 1, "no_connection": 1, "empty_b": 1, "unreachable": 2}


def test_arguments_come_from_templates_files_and_mapping(dag, run_dag, tmp_path):
    (tmp_path / "new.sql").write_text("select * from new where id <= {{ 0 + 1 }}; -- the first row\n")
    dag.template_searchpath = [str(tmp_path)]
    CompareOperator(task_id="templated", a_relation="old", b_query="new.sql", sample_limit="{{ 0 }}", fail_on="never")
    tables = task(task_id="tables")(lambda: ["old", "new"])()
    CompareOperator.partial(task_id="mapped", a_query="from old", primary_key="id").expand(b_relation=tables)
    run = run_dag(dag)
    assert run.xcom("templated")["row_counts"] == {"a": 2, "b": 1}
    assert (run.states["mapped", 0], run.states["mapped", 1]) == ("success", "failed")


def test_side_b_may_be_on_another_connection(dag, postgres_warehouse, run_dag):
    postgres_warehouse.create_table("new", "id int, v text", [(1, "a"), (2, "b"), (3, "c")])
    CompareOperator(task_id="check", b_conn_id=postgres_warehouse.conn_id, **SIDES)
    rows = run_dag(dag).xcom("check")["rows"]
    assert (rows["identical"], rows["added"]) == (2, 1)


def test_a_large_result_is_cut_in_the_xcom_and_whole_in_the_report(dag, box, run_dag, tmp_path):
    for table in ("old", "new"):
        columns = ", ".join(f"repeat('{table}', 50) || range AS c{place}" for place in range(100))
        box.run(f"CREATE OR REPLACE TABLE {table} AS SELECT range AS id, {columns} FROM range(60)")
    CompareOperator(task_id="check", sample_limit=60, report_path=tmp_path / "whole.json", **SIDES)
    result = run_dag(dag).xcom("check")
    assert len(json.dumps(result)) <= MAX_XCOM_BYTES
    assert (result["equal"], result["rows"]["modified"]) == (False, 60)
    assert result["truncated"][0] in result["warnings"][-1]
    assert len(json.loads((tmp_path / "whole.json").read_text())["samples"]["modified"]) == 60


def test_a_result_that_no_xcom_holds_needs_none(dag, run_dag, monkeypatch):
    monkeypatch.setattr(publishing, "MAX_XCOM_BYTES", 10)
    for push in (True, False):
        CompareOperator(task_id=f"push_{push}", do_xcom_push=push, fail_on="never", **SIDES)
    assert run_dag(dag).states == {"push_True": "failed", "push_False": "success"}


def test_the_summary_is_in_the_outlet_event(dag, run_dag):
    from airflow.utils.session import create_session
    from sqlalchemy import text

    from tests.support.airflow_runs import AIRFLOW_3

    CompareOperator(task_id="check", outlets=[Asset("audit://orders")], fail_on="never", **SIDES)
    if not AIRFLOW_3:
        dag.sync_to_db()  # Airflow 2 has events only for datasets that it has stored.
    run = run_dag(dag)
    query = text(f"SELECT extra FROM {'asset' if AIRFLOW_3 else 'dataset'}_event WHERE source_dag_id = :dag")
    with create_session() as session:
        extra = json.loads(session.execute(query, {"dag": dag.dag_id}).scalar_one())
    assert extra == {"kind": "compare", "passed": True, "summary": run.xcom("check")["summary"]}


def test_drift_passes_by_default_and_can_be_selected_around_and_accepted(dag, source, run_dag):
    source("id int", profile=False)
    profile = SchemaProfileOperator(task_id="profile", tables=["account"])
    strict = SchemaDriftCheckOperator(task_id="strict", fail_on="breaking")
    lenient = SchemaDriftCheckOperator(task_id="lenient", trigger_rule="all_done")
    select = SafeSelectOperator(task_id="select", table_name="account", alias="a", used_columns=["id", "region"])
    accept = AcceptSchemaOperator(task_id="accept", fingerprint="{{ ti.xcom_pull(task_ids='lenient').fingerprint }}")
    profile >> strict >> lenient >> select >> accept >> SchemaDriftCheckOperator(task_id="after", fail_on="info")
    run = run_dag(dag)
    assert [name for name, state in run.states.items() if state != "success"] == ["strict"]
    assert [change["change"] for change in run.xcom("lenient")["changes"]] == ["column_missing"]
    assert list(run.xcom("select")["missing_defaults"]) == ["region"]


def test_each_usage_operator_judges_its_own_verdicts(dag, box, run_dag):
    box.run(
        "CREATE TABLE log AS SELECT 'select id from main.old' AS query_text, "
        "now() - range * INTERVAL 1 DAY AS start_time FROM range(40)"
    )
    common = {"models": ["old"], "num_units": 30, "time_unit": "day", "log_table": "log", "profile_table": None}
    ModelUsageOperator(task_id="models", columns="all", **common)
    ColumnUsageOperator(task_id="all_columns", **common)
    ColumnUsageOperator(task_id="one_column", columns={"old": ["id"]}, **common)
    assert run_dag(dag).states == {"models": "success", "all_columns": "failed", "one_column": "success"}


def test_an_inconclusive_comparison_fails_and_notifies_unless_that_is_allowed(dag, run_dag):
    inbox = Inbox("{{ ti.task_id }}: {{ audit.equal }}, {{ audit.inconclusive[0].reason }}")
    CompareOperator(task_id="empty", where="id < 0", notifiers=inbox, **SIDES)
    CompareOperator(task_id="allowed", where="id < 0", allow=["{{ 'no_rows' }}"], notifiers=inbox, **SIDES)
    run = run_dag(dag)
    assert (run.states, run.tries["empty"]) == ({"empty": "failed", "allowed": "success"}, 1)
    assert inbox.messages == ["empty: None, no_rows"]


def test_a_rename_is_accepted_and_a_missing_column_can_be_null(dag, source, run_dag):
    source("id int, area text")
    columns = {"table_name": "account", "alias": "a", "used_columns": ["region"]}
    accept = AcceptSchemaOperator(task_id="accept", renames={"account.region": "{{ 'area' }}"})
    (
        SafeSelectOperator(task_id="before", defaults="null", **columns)
        >> accept
        >> SafeSelectOperator(task_id="after", **columns)
    )
    run = run_dag(dag)
    assert "CAST(NULL AS" in run.xcom("before")["query"].upper()
    assert "area" in run.xcom("after")["query"]

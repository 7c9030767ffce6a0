"""Tasks keep their results in the warehouse."""

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.operators import CompareOperator
from tests.operators.conftest import Inbox

SAME = {"a_relation": "old", "b_relation": "old"}


def test_a_retry_replaces_its_row_and_old_runs_are_pruned(dag, box, run_dag):
    dag.default_args |= {"results_table": "audit.{{ 'results' }}", "keep_results": 2}
    retried = {"a_relation": "old", "b_relation": "new", "fail_on": "never", "notifiers": Inbox(failures=1)}
    CompareOperator(task_id="retried", **retried) >> CompareOperator.partial(task_id="mapped", **SAME).expand(
        depth=["rows", "counts"]
    )
    stored = "SELECT task_id, run_id FROM audit.results ORDER BY 1"
    first = run_dag(dag)
    assert first.tries["retried"] == 2
    assert box.rows(stored) == [(task_id, first.run_id) for task_id in ("mapped", "mapped", "retried")]
    later = {run_dag(dag).run_id for _ in range(2)}
    assert {run_id for _, run_id in box.rows(stored)} == later


def test_a_failed_write_loses_nothing_else(dag, box, run_dag):
    inbox = Inbox()
    CompareOperator(
        task_id="check", a_relation="old", b_relation="new", fail_on="never", results_table="old", notifiers=inbox
    )
    run = run_dag(dag)
    assert (run.state, inbox.messages) == ("success", [run.xcom("check")["summary"]])
    assert box.rows("SELECT count(*) FROM old") == [(2,)]


def test_bad_input_is_refused_at_once(dag):
    with pytest.raises(InputError, match="Name that table too"):
        CompareOperator(task_id="check", keep_results=30, **SAME)

"""Arguments that reach an operator through default_args and native templates."""

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.operators import (
    ColumnUsageOperator,
    CompareOperator,
    ModelUsageOperator,
    SchemaDriftCheckOperator,
)
from airflow_dbt_audit.sensors import SchemaDriftSensor

SIDES = {"a_relation": "old", "b_relation": "new", "primary_key": "id"}
WINDOW = {"models": ["old"], "num_units": 30, "time_unit": "day"}
#: Each operator with what it needs, its own default, and the words that it understands.
OPERATORS = [
    (CompareOperator, SIDES, "not_perfect_match", {"conflicting_values", "never"}),
    (SchemaDriftCheckOperator, {}, "never", {"breaking", "info"}),
    (SchemaDriftSensor, {}, "never", {"breaking", "info"}),
    (ModelUsageOperator, WINDOW, "models", {"any", "never"}),
    (ColumnUsageOperator, WINDOW, "columns", {"any", "never"}),
]


def test_a_check_of_columns_may_spell_out_its_default(dag):
    assert ColumnUsageOperator(task_id="check", fail_on="columns", **WINDOW).columns == "all"


@pytest.mark.parametrize("word", ["breaking", "info", "conflicting_values", "any", "columns", "never"])
def test_each_job_takes_only_its_own_fail_on_from_default_args(dag, word):
    dag.default_args["fail_on"] = word
    for operator, arguments, default, understood in OPERATORS:
        assert operator(task_id=operator.__name__, **arguments).fail_on == (word if word in understood else default)


def test_columns_in_default_args_go_to_the_job_whose_form_they_have(dag):
    dag.default_args["columns"] = ["id"]
    assert CompareOperator(task_id="compare", **SIDES).columns == ["id"]
    assert ColumnUsageOperator(task_id="usage", **WINDOW).columns == "all"
    dag.default_args["columns"] = {"old": ["id"]}
    assert CompareOperator(task_id="another", **SIDES).columns is None


@pytest.mark.parametrize(("inherited", "own"), [("braking", {}), ("breaking", {"fail_on": "breaking"})])
def test_a_word_of_no_job_and_a_tasks_own_wrong_word_are_refused(dag, inherited, own):
    dag.default_args["fail_on"] = inherited
    with pytest.raises(InputError, match="fail_on must be one of"):
        CompareOperator(task_id="check", **SIDES, **own)


@pytest.mark.parametrize("word", ["breaking", "{{ 'breaking' }}"])
def test_another_jobs_word_spares_mapped_and_templated_tasks(dag, source, run_dag, word):
    dag.default_args["fail_on"] = word
    CompareOperator.partial(task_id="compare", a_relation="old").expand(b_query=["from old", "from new"])
    SchemaDriftCheckOperator(task_id="drift")
    source("id int")
    run = run_dag(dag)
    assert run.states == {("compare", 0): "success", ("compare", 1): "failed", "drift": "failed"}
    assert run.xcom("compare", map_index=1)["fail_on"] == "not_perfect_match"


def test_a_native_template_gives_lists_and_leaves_names_as_they_are_written(dag, box, run_dag):
    dag.render_template_as_native_obj = True
    CompareOperator.partial(
        task_id="check",
        a_relation="old",
        b_relation="new",
        primary_key="{{ ['id'] }}",
        where="{{ none }}",
        sample_limit="{{ 2 + 3 }}",
        a_relation_name="1.10",
        b_relation_name="{{ '1234e567' }}",
        details_table="details",
        fail_on="never",
    ).expand(emojis=[False])
    CompareOperator(task_id="dated", details_table="dated", comparison_id="{{ '20260131' }}", fail_on="never", **SIDES)
    run = run_dag(dag)
    assert run.state == "success"
    assert "1234e567 differs from 1.10" in run.xcom("check", map_index=0)["summary"]
    assert box.rows("SELECT DISTINCT comparison_id FROM dated") == [("20260131",)]

"""Each operator's signature agrees with its job's model, and the job gets only what the user gave."""

import inspect

import pytest

from airflow_dbt_audit import compare, jobs, operators
from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.operators import ChangeAuditTaskGroup, CompareOperator
from airflow_dbt_audit.sensors import SchemaDriftSensor
from airflow_dbt_audit.versions import BaseSensorOperator

TASKS = [SchemaDriftSensor, *(getattr(operators, name) for name in operators.__all__ if name.endswith("Operator"))]
#: These arguments belong to the task. Any other must be a field of the job's model.
TEMPLATED = {"conn_id", "hook_params", "report_path", "b_conn_id", "b_hook_params"}
TEMPLATED |= {"results_table", "keep_results", "alert_key", "remind_after", "notify_on", "min_severity"}
NOT_TEMPLATED = {"self", "kwargs", "notifiers", "until_accepted", "deferrable", "soft_fail", "never_fail"}
SIDES = {"a_relation": "old", "b_relation": "new"}


@pytest.mark.parametrize("operator", TASKS)
def test_the_signature_has_the_models_names_and_defaults(operator):
    job, parameters = operator.job, inspect.signature(operator.__init__).parameters
    expected = {
        name: inspect.Parameter.empty if field.is_required() else job.default(name)
        for name, field in job.fields.items()
    }
    assert {name: one.default for name, one in parameters.items() if name not in TEMPLATED | NOT_TEMPLATED} == expected


@pytest.mark.parametrize("operator", TASKS)
def test_every_argument_is_templated_and_hides_nothing_of_airflow(operator):
    templated = inspect.signature(operator.__init__).parameters.keys() - NOT_TEMPLATED
    assert sorted(vars(operator)["template_fields"]) == sorted(templated)
    assert {"results_table", "keep_results"} <= templated
    assert not templated & set(dir(BaseSensorOperator(task_id="plain")))


@pytest.mark.parametrize("operator", TASKS)
def test_each_argument_is_kept_under_its_name_and_reaches_the_job(operator, monkeypatch):
    given = {name: f"{{{{ {name} }}}}" for name in operator.template_fields}
    task = operator(task_id="check", notifiers=print, **given)
    assert {name: getattr(task, name) for name in given} == given
    assert task.notifiers == [print]

    task.hook, task.b_hook = "the hook", None
    monkeypatch.setattr(jobs.Job, "run", lambda _, hook, arguments: arguments)
    received = {name: str(value) for name, value in task.get_result({}).items()}
    assert received == {name: given[name] for name in operator.job.fields}


def test_the_task_group_has_the_models_arguments_and_plans_with_each(dag):
    parameters = inspect.signature(ChangeAuditTaskGroup.__init__).parameters
    own = {"self", "group_id", "conn_id", "notifiers", "report_path", "dag", "compare_arguments"}
    own |= {"results_table", "keep_results"}
    fields = ChangePlanArguments.model_fields
    expected = {name: inspect.Parameter.empty if field.is_required() else None for name, field in fields.items()}
    assert {name: one.default for name, one in parameters.items() if name not in own} == expected
    assert {
        name: one.default for name, one in inspect.signature(compare.plan_change_audit).parameters.items()
    } == expected

    given = {name: f"{{{{ {name} }}}}" for name in fields}
    ChangeAuditTaskGroup(**given)
    assert dag.get_task("change_audit.plan").arguments == {**given, "shared_options": {}}


def test_a_value_counts_as_given_by_every_way_also_when_it_is_the_default(dag, run_dag, monkeypatch):
    class Ours(CompareOperator):
        def __init__(self, *, table, **kwargs):
            super().__init__(a_relation=table, b_relation="new", details="differences", **kwargs)

    received, run = [], jobs.Job.run
    monkeypatch.setattr(jobs.Job, "run", lambda job, hook, given: received.append(given) or run(job, hook, given))
    dag.default_args |= {"emojis": True, "fail_on": "breaking"}
    direct = CompareOperator(task_id="direct", depth="rows", **SIDES)
    mapped = CompareOperator.partial(task_id="mapped", sample_limit=20, trigger_rule="all_done", **SIDES).expand(
        max_difference_percent=[0]
    )
    subclassed = Ours(task_id="subclassed", table="old", trigger_rule="all_done")
    subclassed.where = "id = {{ 0 + 1 }}"
    direct >> mapped >> subclassed
    run_dag(dag)
    assert received == [
        {**SIDES, "emojis": True, "depth": "rows"},
        {**SIDES, "emojis": True, "sample_limit": 20, "max_difference_percent": 0},
        {**SIDES, "emojis": True, "details": "differences", "where": "id = 1"},
    ]

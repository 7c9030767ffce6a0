"""What explaining costs, what it keeps to itself, and what happens when it fails."""

import json
import logging

import pytest

from airflow_dbt_audit.compare import CompareResult
from airflow_dbt_audit.compare.explain import job
from airflow_dbt_audit.errors import Cause, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import ENGINES, Tables, statuses
from tests.compare.explain.explained import explained, texts
from tests.compare.explain.planted import Score, Trial

COLUMNS = "id int, email text, plan text, n int"
A = [(id, f"secret{id % 3}@x", ("gold", "iron")[id % 2], id * id) for id in range(60)]
B = [
    (id, "hidden@x" if id % 3 == 1 else None if id % 3 else email, plan, n * 2 ** (id % 3 == 2))
    for id, email, plan, n in A
]


def test_planted_causes_are_found_and_noise_gets_no_explanation(duckdb_warehouse):
    score = Score()
    for trial in [*(Trial(seed) for seed in range(8)), *(Trial(seed, causes=0) for seed in range(8, 14))]:
        score = score.add(trial.run(duckdb_warehouse))
        explained(trial.result)

    assert score.planted > 12
    assert (score.missed, score.false) == ((), ())


def test_explaining_takes_two_statements_and_none_for_equal_sides(duckdb_warehouse):
    def statements(**arguments):
        duckdb_warehouse.statements.clear()
        result = tables.result(**arguments)
        return result.explanations, sum("AS audited" in sql for sql in duckdb_warehouse.statements)

    tables = Tables(duckdb_warehouse, COLUMNS, A, B)
    (on, more), (off, fewer) = statements(), statements(explain=False)
    assert (len(on), off, more - fewer) == (3, None, 2)
    assert statements(b_relation=tables.a) == ((), statements(b_relation=tables.a, explain=False)[1])


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize("is_across", [False, True])
def test_a_masked_column_shows_in_no_pattern_and_no_condition(warehouse, is_across):
    tables, b_hook = Tables(warehouse, COLUMNS, A, B), get_audit_hook(warehouse.add_connection()) if is_across else None
    assert "secret2@x" in json.dumps(tables.compare(b_hook=b_hook)["explanations"])

    result = tables.result(mask_columns="email", b_hook=b_hook)

    assert sorted(texts(result)) == [
        "email becomes null in 20 rows.",
        "email is masked, and differs in 20 rows.",
        "n is 2 times larger in 20 rows.",
    ]
    assert "@x" not in json.dumps(result.to_dict())


def test_a_column_is_not_said_to_hold_the_values_of_a_masked_one(duckdb_warehouse):
    tables = Tables(
        duckdb_warehouse,
        "id int, x int, y int",
        [(n, n * n, 7 - n) for n in range(9)],
        [(n, 7 - n, 7 - n) for n in range(9)],
    )

    assert explained(tables.result())["x"][0][:2] == ("swapped", "y")
    assert explained(tables.result(mask_columns="y")) == {"x": [("unexplained", None, 9)]}


def test_without_samples_no_value_of_a_row_is_kept_and_summaries_never_have_one(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, B)

    result = tables.result(sample_limit=0)

    assert "n is 2 times larger in 20 rows, set apart by email." in texts(result)
    assert [each.headline for each in result.explanations] == [each.text for each in result.explanations]
    assert "@x" not in json.dumps(result.to_dict()) + tables.result().summary


def test_explanations_open_again_and_are_cut_last_for_an_xcom(duckdb_warehouse):
    result = Tables(duckdb_warehouse, COLUMNS, A, B).result()
    stored = json.loads(json.dumps(result.to_dict()))

    assert CompareResult.from_dict(stored).explanations == result.explanations
    many = CompareResult.from_dict(stored | {"explanations": stored["explanations"] * 30})
    assert len(many.abridged(15_000).explanations) == 20


@pytest.mark.warehouses(*ENGINES)
def test_a_refused_statement_leaves_the_verdict_and_the_details_standing(warehouse, monkeypatch, caplog):
    tables, details, fetch = Tables(warehouse, COLUMNS, A, B), warehouse.relation("details"), warehouse.hook.fetch
    refused = "SELECT CAST(email AS INT) FROM a"
    monkeypatch.setattr(warehouse.hook, "fetch", lambda sql: fetch(refused if " AS marks" in sql else sql))
    caplog.set_level(logging.INFO, "airflow_dbt_audit")

    result = tables.compare(details_table=details, mask_columns="email")

    assert (result["passed"], result["explanations"], statuses(result)["modified"]) == (False, None, 40)
    assert any("could not be explained" in warning for warning in result["warnings"])
    assert len(warehouse.rows(f"SELECT * FROM {details}")) >= 60
    assert "@x" not in json.dumps(result) + caplog.text


def test_a_cancelled_run_does_not_go_on(duckdb_warehouse, monkeypatch):
    def cancelled(*_):
        raise WarehouseError("the run was cancelled.", cause=Cause.CANCELLED)

    monkeypatch.setattr(job, "Sample", cancelled)
    with pytest.raises(WarehouseError, match="cancelled"):
        Tables(duckdb_warehouse, COLUMNS, A, B).result()


def test_columns_past_the_limit_are_unexplained_with_a_warning(duckdb_warehouse, monkeypatch):
    monkeypatch.setattr(job, "MAX_EXPLAINED_COLUMNS", 1)

    result = Tables(duckdb_warehouse, COLUMNS, A, B).result()

    assert explained(result)["n"] == [("unexplained", None, 20)]
    assert any("Causes were sought only" in warning for warning in result.warnings)

"""Each result becomes one row, which holds no value of a row and opens again."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from airflow_dbt_audit.compare import compare, compare_schemas
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.history import store_result
from airflow_dbt_audit.results.kinds import as_result
from tests.results.stored import STORED

COMPARE, DRIFT = STORED["0.2.0 compare"], STORED["0.2.0 drift"]
NIGHT = datetime(2026, 3, 1, 2, tzinfo=UTC)


def store(warehouse, result, **arguments):
    store_result(warehouse.hook, result, results_table=warehouse.relation("results"), **arguments)


def select(warehouse, columns):
    return warehouse.rows(f"SELECT {columns} FROM {warehouse.relation('results')} ORDER BY checked_at, kind")


def test_a_result_is_stored_with_plain_columns_and_without_values_of_rows(warehouse):
    rows = [(n, "SECRET" if n % 2 else "plain", n) for n in range(1, 41)]
    a = warehouse.create_table("a", "id int, note text, amount int", rows)
    changed = [(n, note, 987_654 if note == "SECRET" else amount) for n, note, amount in rows]
    b = warehouse.create_table("b", "id int, note text, amount int", [*changed, (99, "SECRET", 0)])
    result = compare(warehouse.hook, a_relation=a, b_relation=b, primary_key="id")
    run = "it's a \\ run ✓"

    store(warehouse, result, dag_id="nightly", task_id="orders", run_id=run)

    [(*plain, stored)] = select(warehouse, "kind, subject, passed, findings, summary, dag_id, task_id, run_id, result")
    assert plain == ["compare", result.b.label, False, 21, result.summary, "nightly", "orders", run]
    assert as_result(json.loads(stored)).rows == result.rows
    for value in ("SECRET", "987654"):
        assert value in json.dumps(result.to_dict())
        assert value not in repr(select(warehouse, "*"))


def test_an_error_that_quotes_a_row_is_not_stored(duckdb_warehouse):
    for schema in ("old", "new"):
        duckdb_warehouse.run(f"CREATE SCHEMA {schema}")
        duckdb_warehouse.run(f"CREATE TABLE {schema}.notes AS SELECT 'SECRET' AS note")
        duckdb_warehouse.run(f"CREATE VIEW {schema}.numbers AS SELECT note::int AS n FROM {schema}.notes")
    result = compare_schemas(duckdb_warehouse.hook, a_schema="old", b_schema="new")

    store(duckdb_warehouse, result)

    assert "SECRET" in result.summary
    assert "SECRET" not in repr(select(duckdb_warehouse, "*"))
    assert "numbers: It stopped with an error" in repr(select(duckdb_warehouse, "summary"))


def test_a_retry_replaces_its_own_row_and_no_other(warehouse):
    task = {"dag_id": "d", "task_id": "t", "run_id": "r"}
    for other in ({}, {"map_index": 0}, {"run_id": "s"}, {"task_id": "u"}):
        store(warehouse, COMPARE, **task | other)

    store(warehouse, {**COMPARE, "summary": "second try"}, **task)

    assert select(warehouse, "task_id, run_id, map_index, summary = 'second try'") == [
        ("t", "r", 0, False),
        ("t", "s", -1, False),
        ("u", "r", -1, False),
        ("t", "r", -1, True),
    ]


@pytest.mark.warehouses("duckdb", "postgres")
def test_tasks_that_start_together_lose_no_row(warehouse):
    def task(index):
        store_result(warehouse.hook, COMPARE, results_table=warehouse.relation("results"), run_id="r", map_index=index)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(task, range(12)))

    assert sorted(select(warehouse, "map_index")) == [(index,) for index in range(12)]


@pytest.mark.parametrize("keep", [2, "2", timedelta(hours=30)])
def test_keep_results_prunes_only_its_own_check(duckdb_warehouse, keep):
    store(duckdb_warehouse, DRIFT, checked_at=NIGHT, run_id="0")
    for day in range(4):
        store(duckdb_warehouse, COMPARE, checked_at=NIGHT + timedelta(day), run_id=day, keep_results=keep)

    assert select(duckdb_warehouse, "kind, run_id") == [("drift", "0"), ("compare", "2"), ("compare", "3")]


def test_every_kind_is_stored_whole_or_cut_and_has_findings_if_its_result_has(duckdb_warehouse):
    for stored in STORED.values():
        store(duckdb_warehouse, stored)

    for stored, (subject, findings, text) in zip(
        STORED.values(), select(duckdb_warehouse, "subject, findings, result"), strict=True
    ):
        result = as_result(json.loads(text))
        assert result.kind == stored["kind"]
        assert result.summary == stored["summary"] or stored["counts"]["error"]
        assert subject
        assert bool(findings) == result.has_findings


def test_another_table_and_a_later_format_are_left_alone(duckdb_warehouse):
    store(duckdb_warehouse, COMPARE)
    duckdb_warehouse.run(f"UPDATE {duckdb_warehouse.relation('results')} SET format_version = 2")
    orders = duckdb_warehouse.create_table("orders", "id int")

    with pytest.raises(InputError, match="format version 2"):
        store(duckdb_warehouse, COMPARE, keep_results=1)
    with pytest.raises(InputError, match="is not a results table"):
        store_result(duckdb_warehouse.hook, COMPARE, results_table=orders)
    assert select(duckdb_warehouse, "format_version") == [(2,)]


@pytest.mark.parametrize("keep", [0, "a week", timedelta(0)])
def test_a_keep_results_that_would_keep_nothing_is_refused(duckdb_warehouse, keep):
    with pytest.raises(InputError, match="keep_results"):
        store(duckdb_warehouse, COMPARE, keep_results=keep)

"""Every column with conflicts has a sample, a number column has its sums, and a repeated key has its rows."""

import json

import pytest

from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import Tables, changes, columns, lowered


def sums(result):
    return {name: tuple(each["sums"].values()) for name, each in columns(result).items() if each["sums"]}


def across(warehouse, is_across):
    return {"b_hook": get_audit_hook(warehouse.add_connection())} if is_across else {}


@pytest.mark.parametrize("is_across", [False, True], ids=["in place", "across connections"])
def test_rare_conflicts_take_the_last_samples_places_and_numbers_are_summed(warehouse, is_across):
    a = [(n, n, "x", 0.5, 1) for n in range(1, 31)]
    b = [(n, n + (n < 20 or n == 30), "y" if n == 30 else "x", 0.75 if n == 25 else 0.5, 1) for n in range(1, 32)]
    tables = Tables(warehouse, "id int, amount decimal(9, 2), note text, rate double, same int", a, b)

    result = tables.compare(sample_limit=4, **across(warehouse, is_across))

    found = {key: sorted(changed) for key, changed in changes(result).items()}
    assert found == {1: ["amount"], 2: ["amount"], 25: ["rate"], 30: ["amount", "note"]}
    assert [sample["number"] for sample in result["samples"]["modified"]] == [1, 2, 3, 4]
    assert sums(result) == {"amount": ("465", "516"), "rate": ("15", "15.75")}


def test_a_column_that_differs_only_beside_rarer_ones_has_a_sample_past_the_limit(duckdb_warehouse):
    b = [(1, 1, 0, 0, 0), (2, 0, 1, 0, 0), (3, 0, 0, 1, 0), (4, 0, 1, 0, 1), (5, 0, 0, 1, 1)]
    tables = Tables(duckdb_warehouse, "id int, w int, x int, y int, z int", [(n, 0, 0, 0, 0) for n in range(1, 6)], b)

    result = tables.result(sample_limit=1)

    assert [list(sample.changes) for sample in result.samples["modified"]] == [["w"]]
    assert [list(sample.changes) for sample in result.extra_samples] == [["x"], ["y"], ["x", "z"]]


def test_a_repeated_key_shows_its_rows_with_the_unmatched_first(warehouse):
    a = [(1, "same"), (1, "same"), (2, "kept"), (2, "old"), (3, "single"), (None, "p"), (None, "p")]
    b = [(1, "same"), (1, "same"), (2, "kept"), (2, "new"), (3, "single"), (None, "p")]

    samples = Tables(warehouse, "id int, v text", a, b).result().samples["nonunique_pk"]

    shown = [[(*lowered(row.values).values(), row.a_rows, row.b_rows) for row in each.rows] for each in samples]
    assert shown == [
        [(2, "old", 1, 0), (2, "new", 0, 1), (2, "kept", 1, 1)],
        [(None, "p", 2, 1)],
        [(1, "same", 2, 2)],
    ]


@pytest.mark.parametrize("hiding", [{"mask_columns": ["pay"]}, {"sample_limit": 0}])
@pytest.mark.parametrize("is_across", [False, True], ids=["in place", "across connections"])
def test_hidden_values_are_in_no_sum_sample_or_query(duckdb_warehouse, hiding, is_across):
    a, b = [(1, 0, 7001), (2, 0, 7002), (3, 0, 7003), (3, 0, 7004)], [(1, 1, 7001), (2, 0, 7005), (3, 0, 7003)]
    tables = Tables(duckdb_warehouse, "id int, n int, pay int", a, b)

    result = tables.result(**{"sample_limit": 1} | hiding, **across(duckdb_warehouse, is_across))

    everything = json.dumps([result.to_dict()[key] for key in ("columns", "samples", "extra_samples", "queries")])
    assert result.rows.modified == 2
    assert not any(str(value) in everything for value in (*range(7001, 7006), 28010, 21009))


def test_a_sum_that_overflows_costs_nothing_else(duckdb_warehouse):
    large = 9 * 10**37
    tables = Tables(duckdb_warehouse, "id int, v decimal(38, 0)", [(1, large), (2, large)], [(1, large), (2, 1)])

    result = tables.compare(details_table=duckdb_warehouse.relation("details"))

    assert (result["rows"]["modified"], sums(result)) == (1, {})
    assert duckdb_warehouse.rows(f"SELECT COUNT(*) FROM {result['details']['table']}") == [(1,)]

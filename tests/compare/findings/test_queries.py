"""The SQL that a finding offers gives exactly the rows that were counted."""

import pytest

from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import Tables

COLUMNS = 'id int, amount decimal(9, 2), "it\'s a note" text, day date'
A = [(n, 10, "x", f"2026-01-0{n}") for n in (1, 2, 3, 4, 5, 8)]
B = [
    (2, 10.01, "x", "2026-01-02"),
    (3, 11, None, "2026-01-03"),
    (4, 10, "X", "2026-01-04"),
    (6, 10, "x", "2026-01-06"),
    (8, 10, "x", "2026-01-08"),
    (9, 10, "x", "2026-01-09"),
]


def listed(warehouse, result, prefix=""):
    """Run each query, and return the first column of its rows."""
    return {
        ((each.column_name or each.status).lower() + (f" in {each.side}" if each.side else "")): sorted(
            (row[0] for row in warehouse.rows(prefix + each.sql)), key=str
        )
        for each in result.queries
    }


@pytest.fixture
def tables(warehouse):
    return Tables(warehouse, "id int, amount decimal(9, 2), note text, day date", A, B)


def test_each_query_lists_its_findings_keys(tables):
    found = listed(tables.warehouse, tables.result())

    assert found == {"amount": [2, 3], "note": [3, 4], "added": [6, 9], "removed": [1, 5]}


@pytest.mark.parametrize("repeats", [False, True], ids=["unique", "repeated and NULL keys"])
def test_the_queries_apply_every_waiver(warehouse, repeats):
    odd_a, odd_b = ([(7, 1, "x", "2026-01-07")] * 2 + [(None, n, "x", None)] if repeats else [] for n in (1, 2))
    tables = Tables(warehouse, "id int, amount decimal(9, 2), note text, day date", A + odd_a, B + odd_b)
    waivers = {"tolerance": {"amount": 0.01}, "normalize": {"note": ["casefold"]}, "event_time": "day"}

    found = listed(warehouse, tables.result(where="id IS NULL OR id <> 6", **waivers))

    odd = {"amount": [3, None], "nonunique_pk": [7]} if repeats else {}
    assert found == {"amount": [3], "note": [3], "removed": [5]} | odd


def test_rows_without_a_key_are_listed_whole(warehouse):
    tables = Tables(warehouse, "id int, v text", [(1, "a"), (2, None)], [(1, "a"), (1, "a"), (3, None)])

    assert listed(warehouse, tables.result(primary_key=None)) == {"added": [1, 3], "removed": [2]}


def test_across_connections_each_side_lists_the_sampled_keys(tables):
    found = listed(
        tables.warehouse,
        tables.result(b_hook=get_audit_hook(tables.warehouse.add_connection()), exclude_columns="note"),
    )

    assert found == {"amount in a": [2, 3], "amount in b": [2, 3], "added in b": [6, 9], "removed in a": [1, 5]}


def test_a_users_query_is_named_and_not_quoted(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, B)
    query = f"SELECT * FROM {tables.b} WHERE 'private' <> ''"

    result = tables.result(b_relation=None, b_query=query, primary_key="id + 100")

    assert "private" not in repr(result.queries)
    assert listed(duckdb_warehouse, result, f"WITH b_query AS ({query}) ")["it's a note"] == [103, 104]


def test_a_filter_that_a_mask_withholds_is_in_no_query(duckdb_warehouse):
    result = Tables(duckdb_warehouse, COLUMNS, A, B).result(mask_columns="amount", where="amount <> 4711")

    assert result.rows.modified
    assert result.queries == ()

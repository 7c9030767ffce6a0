"""How rows are paired and counted."""

import json

import pytest

from airflow_dbt_audit.compare import compare
from tests.compare.comparing import ENGINES, FLAGS, Tables, changes, columns, conflicts, keys, lowered, statuses


def test_a_missing_row_is_no_null_and_null_equals_only_null(warehouse):
    a = [(1, None), (2, "x"), (3, None), (4, None), (5, "same"), (6, "old")]
    b = [(2, None), (3, None), (4, ""), (5, "same"), (6, "new"), (7, None)]
    result = Tables(warehouse, "id int, note text", a, b).compare()

    assert (result["equal"], result["passed"], result["row_counts"]) == (False, False, {"a": 6, "b": 6})
    assert statuses(result) == {"identical": 2, "modified": 3, "added": 1, "removed": 1}
    note = columns(result)["note"]
    assert [note[flag] for flag in FLAGS] == [2, 3, 3, 1, 1, 3]
    assert list(note["values"].values()) == [{"count": 1, "percent": 14.29}] * 7
    assert not columns(result)["id"]["has_difference"]
    assert changes(result) == {2: {"note": ("x", None)}, 4: {"note": (None, "")}, 6: {"note": ("old", "new")}}
    assert [keys(result, status) for status in ("identical", "added", "removed")] == [[3, 5], [7], [1]]
    assert lowered(result["samples"]["added"][0]["values"]) == {"id": 7, "note": None}
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_repeated_and_null_keys_are_compared_as_multisets_and_never_multiply(warehouse):
    same = [(1, "a"), (None, "b"), (None, "c")]
    a = [*same, (7, "m"), (7, "n"), (8, "p"), (8, "p"), (8, "q"), (9, None), (2, "old")]
    b = [*same, (7, "n"), (7, "m"), (8, "p"), (8, "q"), (8, "q"), (9, None), (9, None), (2, "new")]
    result = Tables(warehouse, "id int, v text", a, b).compare()

    assert statuses(result) == {"identical": 1, "modified": 1, "nonunique_pk": 9}
    assert result["repeated_keys"] == {"keys": 4, "conflicting_keys": 2, "conflicting_rows": 2}
    assert result["null_keys"] == {"a": 2, "b": 2}
    assert [columns(result)["v"][flag] for flag in FLAGS] == [1, 0, 0, 0, 0, 1]
    shown = [(each["a_rows"], each["b_rows"], each["conflicting"]) for each in result["samples"]["nonunique_pk"]]
    assert keys(result, "nonunique_pk") == [8, 9, 7, None]
    assert shown == [(3, 3, True), (1, 2, True), (2, 2, False), (2, 2, False)]


@pytest.mark.warehouses(*ENGINES)
def test_repeats_that_agree_only_warn_and_those_that_differ_are_conflicts(warehouse):
    tables = Tables(warehouse, "id int, v text, w int", [(7, "m", 1), (7, "n", 2)], [(7, "n", 1), (7, "m", 2)])

    agreeing = tables.compare(exclude_columns="w")
    assert (agreeing["equal"], agreeing["passed"], conflicts(agreeing)) == (True, True, {})
    assert "not unique" in agreeing["warnings"][0]
    assert not tables.compare(fail_on="conflicting_values")["passed"]


def test_without_a_key_repeated_rows_count(warehouse):
    result = Tables(warehouse, "v text", zip("ppq"), zip("pqq")).compare(primary_key=None, fail_on="conflicting_values")

    assert statuses(result) == {"identical": 2, "added": 1, "removed": 1}
    assert (result["equal"], result["passed"], result["columns"]) == (False, False, None)
    assert [lowered(result["samples"][status][0]["values"]) for status in ("added", "removed")] == [
        {"v": "q"},
        {"v": "p"},
    ]


def test_a_composite_key_of_free_text_keeps_its_parts_apart(warehouse):
    same = [("a-c", "", 1), ("ab", "", 1), ("B", "", 1), ("b", "", 1), ("é/1", "", 1)]
    a, b = [*same, ("x y", "", 2), ("a-b", "c", 1)], [*same, ("x y", "", 3), ("a", "b-c", 1)]
    result = Tables(warehouse, "id text, part text, v int", a, b).compare(primary_key=["id", "part"], sample_limit=3)

    assert statuses(result) == {"identical": 5, "modified": 1, "added": 1, "removed": 1}
    assert keys(result, "identical") == [("B", ""), ("a-c", ""), ("ab", "")]


def test_queries_with_an_expression_key_and_a_filter_are_sent_as_written(warehouse):
    tables = Tables(warehouse, "id int, p int, q int", [(1, 1, 1), (2, 1, 1)], [(1, 1, 2), (2, 9, 9)])
    a_query = f"sElEcT   id, p, q /* 100% {{x}} */ from {tables.a}"
    result = compare(
        warehouse.hook,
        a_query=f"{a_query}; -- done",
        b_query=f"with t as (select * from {tables.b})\nselect q, p, id from t order by q -- last",
        primary_key="id * 10 + 1",
        where="id = 1 or id = 5 -- why",
    ).to_dict()

    assert (statuses(result), changes(result)) == ({"modified": 1}, {11: {"q": (1, 2)}})
    assert list(columns(result)) == ["id", "p", "q"]
    assert all(f"({a_query})" in sql for sql in warehouse.statements if "AS given" in sql)
    assert any("AS given" in sql for sql in warehouse.statements)


@pytest.mark.warehouses(*ENGINES)
def test_a_window_can_be_the_key(warehouse):
    tables = Tables(warehouse, "v int", [(1,), (2,)], [(3,), (1,)])

    assert changes(tables.compare(primary_key="row_number() over (order by v)")) == {2: {"v": (2, 3)}}


def test_an_empty_side_has_only_added_rows(warehouse):
    result = Tables(warehouse, "id int", [], [(1,)]).compare()

    assert (result["equal"], statuses(result)) == (False, {"added": 1})


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize("arguments", [{}, {"primary_key": None}, {"depth": "checksum"}], ids=str)
def test_two_empty_sides_are_equal(warehouse, arguments):
    result = Tables(warehouse, "id int", [], []).result(**arguments)

    assert (result.equal, result.passed, result.warnings) == (True, True, ("Neither side has any rows.",))


def test_mapped_columns_are_paired_and_go_by_their_old_names(warehouse):
    a, b = [(1, 5), (2, 5)], [(1, 6, 0), (2, 7, 0)]
    tables = Tables(warehouse, "num int, amt int", a, b, "order_no int, total int, amt int")
    result = tables.compare(
        primary_key="num", column_map={"num": "order_no", "amt": "total"}, where="num = 1 and amt > 0"
    )

    assert changes(result) == {1: {"amt": (5, 6)}}
    assert [(entry["in_a"], entry["in_b"]) for entry in result["schema"]] == [(True, True), (True, True), (False, True)]


@pytest.mark.warehouses(*ENGINES)
def test_samples_are_the_first_keys_whatever_the_order_of_the_rows(warehouse):
    rows = "select n as id, {} as v from generate_series(1, 20000) as s (n) order by md5(cast(n as text))"
    arguments = {"a_query": rows.format(0), "b_query": rows.format("cast(n % 7 = 0 as int)"), "primary_key": "id"}
    first, second = (compare(warehouse.hook, **arguments, explain=False).to_dict() for _ in range(2))

    assert first == second
    assert statuses(first) == {"identical": 17143, "modified": 2857}
    assert keys(first, "modified") == list(range(7, 141, 7))
    assert [sample["number"] for sample in first["samples"]["identical"]] == list(range(1, 21))
    unsampled = compare(warehouse.hook, **arguments, explain=False, sample_limit=0).to_dict()
    unsummed = [{**column, "sums": None} for column in first["columns"]]
    no_samples = {status: [] for status in first["samples"]}
    assert unsampled == {**first, "samples": no_samples, "columns": unsummed}


@pytest.mark.slow
@pytest.mark.warehouses("postgres")
@pytest.mark.parametrize("repeats", [[], [[2] + [None] * 1000] * 2], ids=["unique", "repeated"])
def test_a_thousand_columns_show_only_what_changed(warehouse, repeats):
    names = ", ".join(f"c{number} int" for number in range(1, 1001))
    changed = [1, *(int(number in (299, 1000)) for number in range(1, 1001))]
    tables = Tables(warehouse, f"id int, {names}", [[1] + [0] * 1000, *repeats], [changed, *repeats])
    result = tables.compare()

    assert (result["rows"]["modified"], len(result["columns"])) == (1, 1001)
    assert conflicts(result) == {"c299": 1, "c1000": 1}
    assert changes(result) == {1: {"c299": (0, 1), "c1000": (0, 1)}}
    if not repeats:
        assert tables.compare(depth="checksum")["equal"] is False
        assert statuses(tables.compare(primary_key=None)) == {"added": 1, "removed": 1}
        assert conflicts(tables.compare(tolerance={f"c{number}": 1 for number in range(300, 1001)})) == {"c299": 1}


@pytest.mark.warehouses("postgres")
def test_materialized_views_are_found(warehouse):
    warehouse.run(*(f"CREATE MATERIALIZED VIEW {name} AS SELECT 1 AS id" for name in "ab"))

    assert compare(warehouse.hook, a_relation="a", b_relation="b", primary_key="id").rows.identical == 1

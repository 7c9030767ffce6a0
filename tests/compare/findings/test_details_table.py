"""The details table, and masks wherever a value could show."""

import json
import re

import pytest

from airflow_dbt_audit.errors import InputError, WarehouseError
from tests.compare.comparing import ENGINES, FLAGS, Tables, changes, columns, keys

on_engines = pytest.mark.warehouses(*ENGINES)
A = [(1, "same", "north"), (2, "old", "north"), (3, None, "north")]
B = [(1, "same", "north"), (2, None, "north"), (4, "new", "south")]


@pytest.fixture
def tables(warehouse):
    return Tables(warehouse, "id int, note text, region text", A, B)


def stored(warehouse, what):
    return sorted(map(tuple, warehouse.rows(f"SELECT {what} FROM {warehouse.relation('details')}")), key=str)


def test_each_difference_is_a_row_with_flags_values_and_attributes(warehouse, tables):
    result = tables.compare(
        details_table=warehouse.relation("details"), columns="note", include_columns=["region", "id"]
    )

    assert stored(warehouse, f"primary_key, LOWER(column_name), a_value, b_value, region, id, {', '.join(FLAGS)}") == [
        ("2", "note", "old", None, "north", 2, False, False, True, False, False, True),
        ("3", "id", "3", None, None, None, False, False, False, False, True, False),
        ("3", "note", None, None, None, None, False, True, False, False, True, False),
        ("4", "id", None, "4", "south", 4, False, False, False, True, False, False),
        ("4", "note", None, "new", "south", 4, False, False, False, True, False, False),
    ]
    assert stored(warehouse, "DISTINCT comparison_id, format_version") == [(result["details"]["comparison_id"], 1)]


@on_engines
def test_all_details_add_up_to_the_columns_counts_beside_repeated_keys(warehouse):
    tables = Tables(warehouse, "id int, note text, region text", [*A, (None, "x", "a"), *[(9, "y", "b")] * 2], B)
    result = tables.compare(
        primary_key=["id", "region"], details_table=warehouse.relation("details"), details="all", include_columns="note"
    )

    rows = stored(warehouse, f"column_name, {', '.join(FLAGS)}")
    for name, column in columns(result).items():
        assert [sum(row[at] for row in rows if row[0] == name) for at in range(1, 7)] == [
            column[flag] for flag in FLAGS
        ]
    assert ('["4","south"]', "new") in stored(warehouse, "primary_key, note")


@on_engines
def test_a_run_replaces_only_its_own_rows(warehouse, tables):
    details = {"details_table": warehouse.relation("details"), "columns": "note"}
    tables.compare(**details, comparison_id="it's 100% {{ other }}")
    tables.compare(**details, where="id = 2")
    tables.compare(**details, details="all")
    own = tables.compare(**details)["details"]["comparison_id"]

    counts = dict(warehouse.rows("SELECT comparison_id, COUNT(*) FROM details GROUP BY 1"))
    assert (counts.pop(own), counts.pop("it's 100% {{ other }}"), *counts.values()) == (5, 5, 1)


@pytest.mark.warehouses("duckdb")
def test_comparisons_of_the_same_tables_that_ask_different_things_keep_their_own_rows(warehouse, tables):
    def default_id(**arguments):
        return tables.compare(details_table="details", **arguments)["details"]["comparison_id"]

    asked = [{}, {"columns": "note"}, {"columns": "region"}, {"exclude_columns": "note"}, {"event_time": "id"}]
    ids = [default_id(**arguments) for arguments in [*asked, {"primary_key": ["id", "note"]}]]

    assert sorted(ids) == sorted(each for (each,) in warehouse.rows("SELECT DISTINCT comparison_id FROM details"))
    warehouse.run("ALTER TABLE a ADD COLUMN later int", "ALTER TABLE b ADD COLUMN later int")
    assert [default_id(), default_id(columns=["NOTE"])] == ids[:2]


@pytest.mark.warehouses("postgres")
def test_a_write_that_fails_leaves_the_last_runs_rows(warehouse, tables):
    tables.compare(details_table="details")
    before = stored(warehouse, "*")
    warehouse.run("ALTER TABLE details ADD CHECK (NOT perfect_match)")

    with pytest.raises(WarehouseError, match="check constraint"):
        tables.compare(details_table="details", details="all")
    assert stored(warehouse, "*") == before != []


def test_a_table_of_another_shape_is_refused_and_left_alone(warehouse, tables):
    with pytest.raises(InputError, match="is not a details table"):
        tables.compare(details_table=tables.b)
    assert len(warehouse.rows(f"SELECT * FROM {tables.b}")) == 3


def test_details_across_connections_are_written_beside_a(postgres_warehouse, duckdb_warehouse):
    tables = Tables(postgres_warehouse, "id int, note text, region text", A, [])
    b = duckdb_warehouse.create_table("b", "id int, note text, region text", B)
    tables.compare(b_relation=b, b_hook=duckdb_warehouse.hook, details_table="details", include_columns="region")

    rows = stored(postgres_warehouse, "primary_key, column_name, a_value, b_value, conflicting_values, region")
    assert (len(rows), rows[0]) == (7, ("2", "note", "old", None, True, "north"))


SECRETS = "id text, salary int, seen date, plain int"
SECRET_A = [
    ("secret-1", 7771, "1977-01-01", 1),
    ("secret-2", 7772, "1977-01-02", 1),
    *[("secret-3", 7773, None, 1)] * 2,
]
SECRET_B = [("secret-1", 7779, "1977-01-01", 2), ("secret-4", 7774, "1977-01-02", 1)]


def assert_no_secret(*shown):
    assert re.findall(r".{0,60}(?:secret-|\b777\d\b|\b1977-).{0,20}", " ".join(map(str, shown))) == []


def test_masked_values_appear_nowhere(warehouse):
    result = Tables(warehouse, SECRETS, SECRET_A, SECRET_B).result(
        mask_columns=["ID", "salary", "seen"],
        event_time="seen",
        details_table=warehouse.relation("details"),
        comparison_id="masked",
        include_columns="salary",
        a_relation_name="old",
        b_relation_name="new",
    )

    assert changes(result.to_dict()) == {"***": {"salary": ("***", "***"), "plain": (1, 2)}}
    reports = (json.dumps(result.to_dict()), result.to_text(), result.to_markdown())
    rows = stored(warehouse, "primary_key, a_value, b_value, salary")
    assert ("***", "1", "2", "***") in rows
    assert_no_secret(rows, *reports)


@on_engines
def test_masks_cover_key_expressions_keyless_rows_and_errors(warehouse):
    tables = Tables(warehouse, SECRETS, SECRET_A, SECRET_B)
    masks = {"mask_columns": ["id", "salary", "seen"], "a_relation_name": "old", "b_relation_name": "new"}

    assert keys(tables.compare(**masks, primary_key='lower("id")'), "modified") == ["***"]
    assert_no_secret(tables.compare(**masks, primary_key=None)["samples"])
    with pytest.raises(WarehouseError, match="withheld") as failure:
        tables.compare(**masks, where="cast(id as int) > 0")
    with pytest.raises(InputError, match="do not overlap") as no_overlap:
        tables.compare(**masks, event_time="seen", where="salary in (7771, 7774)")
    assert_no_secret(failure.value, no_overlap.value)
    assert failure.value.__suppress_context__

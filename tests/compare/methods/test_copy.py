"""A comparison across connections answers as one within a connection does."""

import logging

import pyarrow
import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.compare.methods.copy import transfer
from airflow_dbt_audit.errors import InputError

COLUMNS = "id int, part text, amount decimal(8, 2), seen timestamp, note text"
OLD = [
    (1, "a", "1.25", "2025-01-01", "same"),
    (2, "a", "2.25", "2025-01-02", None),
    (3, "b", "3.25", "2025-01-03", "gone"),
    (None, "b", "4.25", None, "no key"),
    (7, "c", "7.25", "2025-01-03", "m"),
    (7, "c", "7.25", "2025-01-03", "n"),
]
NEW = [
    (1, "a", "1.25", "2025-01-01", "same"),
    (2, "a", "2.26", "2025-01-02", ""),
    (4, "b", "3.25", "2025-01-04", "new"),
    (None, "b", "4.25", None, "no key"),
    (7, "c", "7.25", "2025-01-03", "n"),
    (7, "c", "7.25", "2025-01-03", "m"),
]
OPTIONS = [
    {"primary_key": "id"},
    {"primary_key": ["id", "part"], "tolerance": {"amount": 0.01}, "mask_columns": ["note"]},
    {"primary_key": "id * 10", "where": "part <> 'c'", "exclude_columns": ["seen"]},
    {"primary_key": "id", "event_time": "seen"},
    {},
    {"depth": "checksum"},
    {"depth": "counts"},
    {"depth": "schema"},
]
ANSWERS = ("passed", "equal", "row_counts", "rows", "repeated_keys", "null_keys", "window", "columns", "schema")


def across(a, b, **options):
    return compare(a.hook, b_hook=b.hook, **options).to_dict()


@pytest.fixture
def exported(monkeypatch):
    """Records the shape of each batch that leaves a sandbox's hook."""
    shapes = []

    def watch(sandbox):
        export = sandbox.hook.export

        def watched(sql, schema, consume):
            export(sql, schema, lambda batch: (shapes.append((batch.num_rows, batch.num_columns)), consume(batch)))

        monkeypatch.setattr(sandbox.hook, "export", watched)
        return shapes

    return watch


@pytest.mark.warehouses("postgres", "duckdb")
@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options) or "no_key")
def test_the_result_is_that_of_one_connection(warehouse, open_sandbox, options):
    other = open_sandbox(warehouse.name)
    old, new = warehouse.create_table("old", COLUMNS, OLD), warehouse.create_table("new", COLUMNS, NEW)
    moved = other.create_table("moved", COLUMNS, NEW)

    expected = compare(warehouse.hook, a_relation=old, b_relation=new, **options).to_dict()
    result = across(warehouse, other, a_relation=old, b_relation=moved, **options)

    assert {key: result[key] for key in (*ANSWERS, "samples")} == {key: expected[key] for key in (*ANSWERS, "samples")}


def test_each_warehouse_filters_and_computes_keys_in_its_own_sql(warehouse, duckdb_warehouse):
    old, new = warehouse.create_table("old", COLUMNS, OLD), duckdb_warehouse.create_table("new", COLUMNS, NEW)
    result = across(warehouse, duckdb_warehouse, a_relation=old, b_relation=new, **OPTIONS[2])
    assert result["rows"] == {"identical": 2, "modified": 1, "added": 1, "removed": 1, "nonunique_pk": 0}


def test_d39_postgres_against_duckdb(postgres_warehouse, duckdb_warehouse):
    columns = "id int, x numeric(6, 2), ok boolean"
    old = postgres_warehouse.create_table("t", columns, [(1, "1.50", True), (2, "2.00", False)])
    new = duckdb_warehouse.create_table("t", columns, [(1, "1.50", True), (3, "2.00", False)])

    result = across(postgres_warehouse, duckdb_warehouse, a_relation=old, b_relation=new, primary_key="id")

    keys = {status: [sample["key"]["id"] for sample in found] for status, found in result["samples"].items() if found}
    assert keys == {"identical": [1], "removed": [2], "added": [3]}
    assert [entry["type_match"] for entry in result["schema"]] == [True, True, True]


def test_d16_the_sources_own_types_are_reported(postgres_warehouse, duckdb_warehouse):
    old = postgres_warehouse.create_table("t", "id int, x numeric(8, 2)", [(1, "4.50")])
    new = duckdb_warehouse.create_table("t", "id int, x numeric(12, 4)", [(1, "4.5000")])

    result = across(postgres_warehouse, duckdb_warehouse, a_relation=old, b_relation=new, primary_key="id")

    entry = result["schema"][1]
    assert result["equal"] is True
    assert (entry["a_type"], entry["b_type"], entry["type_match"]) == ("numeric(8,2)", "DECIMAL(12,4)", False)


def test_d18_zoneless_times_and_accents_are_not_shifted(snowflake_warehouse, bigquery_warehouse):
    table = ("t", "id int, t timestamp, s text", [(1, "2025-06-01 09:00:00", "smörgås")])
    old, new = snowflake_warehouse.create_table(*table), bigquery_warehouse.create_table(*table)
    result = across(snowflake_warehouse, bigquery_warehouse, a_relation=old, b_relation=new, primary_key="id")
    assert (result["equal"], result["rows"]["identical"]) == (True, 1)


@pytest.mark.parametrize(("tolerance", "equal"), [(None, False), ({"t": 0.001}, True)])
def test_d20_a_coarser_timestamp_needs_a_tolerance(postgres_warehouse, duckdb_warehouse, tolerance, equal):
    a = "SELECT 1 AS id, '2025-01-01 00:00:00.1236'::timestamp(6) AS t"
    b = "SELECT 1 AS id, '2025-01-01 00:00:00.124'::timestamp(3) AS t"
    result = across(postgres_warehouse, duckdb_warehouse, a_query=a, b_query=b, primary_key="id", tolerance=tolerance)
    assert result["equal"] is equal


def test_d25_text_keys_meet_under_any_collation(postgres_warehouse, duckdb_warehouse):
    keys = "FROM (VALUES ('a-c'), ('ab'), ('B'), ('b')) AS t (id)"
    a, b = f'SELECT id COLLATE "C" AS id {keys}', f"SELECT id COLLATE nocase AS id {keys}"
    result = across(postgres_warehouse, duckdb_warehouse, a_query=a, b_query=b, primary_key="id")
    assert (result["equal"], result["rows"]["identical"]) == (True, 4)


def test_names_that_duckdb_would_confuse_stay_apart(postgres_warehouse, open_sandbox):
    query = """SELECT 1 AS "id", 2 AS "ID", {} AS "q", 4 AS "c0", 5 AS "50% ""{{x}}"" --"; -- done"""
    other = open_sandbox("postgres")
    result = across(postgres_warehouse, other, a_query=query.format(3), b_query=query.format(0), primary_key="id")
    assert result["samples"]["modified"][0]["changes"] == {"q": {"a": 3, "b": 0}}


def test_a_single_column_keeps_its_null_and_empty_rows(postgres_warehouse, duckdb_warehouse):
    a, b = "SELECT * FROM (VALUES (NULL), (''), (NULL)) AS t (v)", "SELECT * FROM (VALUES (''), (NULL), ('')) AS t (v)"
    rows = across(postgres_warehouse, duckdb_warehouse, a_query=a, b_query=b)["rows"]
    assert (rows["identical"], rows["added"], rows["removed"]) == (2, 1, 1)


def test_a_byte_order_mark_that_opens_a_batch_is_kept(postgres_warehouse, duckdb_warehouse):
    a, b = "SELECT chr(65279) || 'x' AS v", "SELECT 'x' AS v"
    assert across(postgres_warehouse, duckdb_warehouse, a_query=a, b_query=b)["equal"] is False


def test_the_details_table_is_written_on_the_first_connection(postgres_warehouse, duckdb_warehouse):
    old, new = postgres_warehouse.create_table("old", COLUMNS, OLD), duckdb_warehouse.create_table("new", COLUMNS, NEW)
    options = {"primary_key": "id", "where": "id < 3", "details_table": "details", "include_columns": ["part"]}
    across(postgres_warehouse, duckdb_warehouse, a_relation=old, b_relation=new, **options)
    conflicts = postgres_warehouse.rows("SELECT column_name FROM details WHERE conflicting_values ORDER BY 1")
    assert conflicts == [("amount",), ("note",)]


def test_only_the_needed_columns_and_rows_travel(warehouse, duckdb_warehouse, exported):
    old, new = warehouse.create_table("old", COLUMNS, OLD), duckdb_warehouse.create_table("new", COLUMNS, NEW)
    shapes = exported(warehouse)
    sides = {"a_relation": old, "b_relation": new}
    across(warehouse, duckdb_warehouse, **sides, depth="counts")
    across(warehouse, duckdb_warehouse, **sides, primary_key="id", columns=["note"], where="id < 3")
    assert shapes == [(2, 2)]


def test_the_row_limit_refuses_before_anything_travels(duckdb_warehouse, warehouse, exported):
    old, new = duckdb_warehouse.create_table("old", COLUMNS, OLD[:2]), warehouse.create_table("new", COLUMNS, NEW)
    shapes = exported(duckdb_warehouse)
    sides = {"a_relation": old, "b_relation": new, "b_relation_name": "the new table"}

    with pytest.raises(InputError, match=r"the new table has more than 5 rows.*raise max_transfer_rows"):
        across(duckdb_warehouse, warehouse, **sides, method="copy", max_transfer_rows=5)

    assert shapes == []
    assert across(duckdb_warehouse, warehouse, **sides, max_transfer_rows="6")["row_counts"] == {"a": 2, "b": 6}


def test_a_side_that_grew_after_it_was_counted_is_still_held_to_the_limit(
    postgres_warehouse, duckdb_warehouse, monkeypatch
):
    monkeypatch.setattr("airflow_dbt_audit.compare.methods.across.count_up_to", lambda *_: 1)
    query = "SELECT id FROM generate_series(1, 9) AS t (id)"
    with pytest.raises(InputError, match="more than 5 rows"):
        across(postgres_warehouse, duckdb_warehouse, a_query=query, b_query=query, max_transfer_rows=5)


def test_progress_is_logged_across_many_batches(postgres_warehouse, duckdb_warehouse, monkeypatch, caplog):
    monkeypatch.setattr(transfer, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr("airflow_dbt_audit.warehouses.postgres.copy_to_arrow._BATCH_BYTES", 200_000)
    query = "SELECT id, 'two' || chr(10) || 'lines' AS v FROM generate_series(1, 100000) AS t (id)"

    with caplog.at_level(logging.INFO, transfer.__name__):
        result = across(
            postgres_warehouse, duckdb_warehouse, a_query=query, b_query=query, primary_key="id", method="copy"
        )

    assert (result["equal"], result["rows"]["identical"]) == (True, 100_000)
    assert sum("of 100,000 rows (" in message for message in caplog.messages) > 5
    assert sum(message.startswith("Copied 100,000 rows of") for message in caplog.messages) == 2


def test_batches_are_let_go_once_they_are_loaded(duckdb_warehouse, open_sandbox, monkeypatch):
    held = []
    monkeypatch.setattr(transfer._Progress, "advance", lambda *_: held.append(pyarrow.total_allocated_bytes()))
    # These Arrow arrays are ours, and so are counted: DuckDB's own integers are narrower.
    query = "SELECT id::int AS id FROM range(500000) AS t (id)"
    across(
        duckdb_warehouse,
        open_sandbox("duckdb"),
        a_query=query,
        b_query="SELECT 1 AS id",
        primary_key="id",
        method="copy",
    )
    assert len(held) > 5
    assert max(held) <= 3 * held[2]

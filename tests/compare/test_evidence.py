"""What a result says of the rows that it did not compare."""

import json
import re
from html import unescape
from pathlib import Path

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.reports.formats import render
from tests.compare.comparing import ENGINES, Tables, statuses
from tests.compare.test_cost import write_after_the_key_check

on_one_engine = pytest.mark.warehouses("duckdb")
DATED = "id int, seen date, amount int, loaded int"
DAYS = [(day, f"2025-01-0{day}", 10, 0) for day in (1, 2, 3)]


def verdict(result):
    return result["equal"], result["passed"], [doubt["reason"] for doubt in result["inconclusive"]]


def headline(result):
    return result["summary"].partition("\n")[0]


def in_every_format(result):
    markdown = unescape(render(result, "markdown").replace("\\", ""))
    return [result["summary"], render(result, "text"), markdown, unescape(render(result, "html"))]


def test_a_filter_that_matches_nothing_is_inconclusive(warehouse):
    result = Tables(warehouse, DATED, DAYS, DAYS[:1]).result(where="id < 0")

    assert verdict(result.to_dict()) == (None, False, ["no_rows"])
    assert result.has_findings
    assert "inconclusive" in headline(result.to_dict())
    assert all('allow=["no_rows"]' in text for text in in_every_format(result.to_dict()))


@pytest.mark.warehouses(*ENGINES)
def test_no_rows_is_a_doubt_at_every_depth_in_a_window_in_a_query_and_across_connections(warehouse):
    tables = Tables(warehouse, DATED, DAYS, DAYS[:1])
    queries = {"a_relation": None, "b_relation": None} | {f"{t}_query": f"select * from {t} where id < 0" for t in "ab"}
    further = [{"depth": "counts"}, {"depth": "checksum"}, {"event_time": "seen"}, {"primary_key": None}]

    for arguments in [*further, {"b_hook": get_audit_hook(warehouse.add_connection())}]:
        assert verdict(tables.compare(where="id < 0", **arguments)) == (None, False, ["no_rows"])
    assert verdict(tables.compare(**queries)) == (None, False, ["no_rows"])
    assert verdict(tables.compare(where="id > 1")) == (False, False, [])


@on_one_engine
def test_no_rows_can_be_allowed(warehouse):
    tables = Tables(warehouse, DATED, DAYS, DAYS)
    allowed = tables.compare(where="id < 0", allow=["no_rows"])

    assert verdict(allowed) == (True, True, [])
    assert [waiver["kind"] for waiver in allowed["waivers"]] == ["filter", "allowance"]
    assert verdict(tables.compare(where="id < 0", fail_on="never")) == (None, True, ["no_rows"])
    with pytest.raises(InputError, match="allow must be one of policy, no_rows"):
        tables.compare(allow=["empty"])


@on_one_engine
@pytest.mark.parametrize("arguments", [{}, {"event_time": "seen"}, {"b_relation": None, "b_query": "select * from b"}])
def test_two_empty_tables_are_equal_and_called_empty(warehouse, arguments):
    result = Tables(warehouse, DATED, [], []).compare(**arguments)

    assert verdict(result) == (True, True, [])
    assert "both are empty" in headline(result)


@on_one_engine
def test_every_waiver_is_listed_and_shown_in_every_format(warehouse):
    tables = Tables(warehouse, DATED, DAYS, [(*row, 0) for row in DAYS[:1]], f"{DATED}, extra int")
    options = {"tolerance": {"amount": 0.5}, "where": "id < 9", "event_time": "seen", "exclude_columns": "loaded"}
    result = tables.compare(**options, max_difference_percent=2, fail_on="conflicting_values", allow="policy")

    assert [(waiver["kind"], waiver["column_name"]) for waiver in result["waivers"]] == [
        ("tolerance", "amount"),
        ("filter", None),
        ("window", "seen"),
        ("excluded_column", "loaded"),
        ("excluded_column", "extra"),
        *[("allowance", None)] * 3,
    ]
    phrases = ["amount within 0.5", "id < 9", "2 rows of A and 0 rows of B", "loaded, extra (only in B) left out"]
    for text in in_every_format(result):
        assert all(phrase in text for phrase in [*phrases, "up to 2%", "added and removed", "policy is allowed"])
    assert headline(result).endswith("(1 row); event_time left out 2 rows of A and 0 rows of B; B has 1 more column.")
    assert tables.compare(b_relation=tables.a)["waivers"] == []


@on_one_engine
def test_waivers_that_outgrow_an_xcom_are_counted(warehouse):
    wide = ", ".join(["id int", *(f"c{number} int" for number in range(400))])
    result = Tables(warehouse, wide, [], []).result(columns="id", max_difference_percent=1).abridged(25_000).to_dict()

    assert "300 more columns left out" in render(result, "text")
    assert "up to 1%" in render(result, "text")


def test_the_headline_says_that_both_sides_are_one_table_also_through_two_connections(warehouse):
    tables = Tables(warehouse, "id int", [(1,)], [(1,)])
    twin = tables.warehouse.create_table("a", "id int", [(1,)], schema=warehouse.new_schema())
    other = get_audit_hook(warehouse.add_connection())

    for hook in (None, other):
        assert "one and the same table" in headline(tables.compare(b_relation=tables.a, b_hook=hook, depth="schema"))
    assert not tables.compare(b_relation=twin, b_hook=other, depth="schema")["same_source"]


@on_one_engine
def test_namesakes_in_two_duckdb_files_are_two_tables(warehouse, tmp_path):
    import duckdb

    tables = Tables(warehouse, "id int", [(1,)], [])
    (folder := tmp_path / "elsewhere").mkdir()
    with duckdb.connect(copy := folder / f"{warehouse.database}.duckdb") as other:
        other.execute("CREATE TABLE a AS SELECT 1 AS id")
    hook = get_audit_hook(warehouse.add_connection({"conn_type": "duckdb", "host": str(copy)}))

    assert not tables.compare(b_relation=tables.a, b_hook=hook, depth="schema")["same_source"]


@pytest.mark.warehouses("duckdb", "bigquery")
def test_a_column_that_a_view_has_gained_is_compared(warehouse):
    tables = Tables(warehouse, "id int", [(1,)], [(1,)])
    views = {f"{t}_relation": warehouse.create_view(f"v{t}", f"SELECT * FROM {getattr(tables, t)}") for t in "ab"}
    for table, value in ((tables.a, 6), (tables.b, 7)):
        warehouse.run(f"ALTER TABLE {table} ADD COLUMN w INT64", f"UPDATE {table} SET w = {value} WHERE TRUE")

    try:
        found = statuses(tables.compare(**views))
    except WarehouseError as error:
        # Older versions of DuckDB refuse to read such a view at all, which is no wrong verdict.
        found = re.findall("Contents of view were altered", str(error))
    assert found in ({"modified": 1}, ["Contents of view were altered"])


@pytest.mark.warehouses("snowflake")
def test_tables_that_are_emptied_after_they_were_counted_give_no_verdict(warehouse, monkeypatch):
    tables = Tables(warehouse, "id int, v int", [(1, 1)], [(1, 2)])
    for table in (tables.a, tables.b):
        write_after_the_key_check(warehouse, monkeypatch, f"DELETE FROM {table}")

    with pytest.raises(ConnectionLostError, match="changed while they were compared"):
        tables.compare()


@pytest.mark.warehouses("postgres")
def test_a_name_that_postgres_cuts_is_found_and_paired_with_its_whole_spelling(warehouse, duckdb_warehouse):
    key, value = "k" * 70, "v" * 70
    columns = f"{key} int, {value} int"
    sides = {"a_relation": warehouse.create_table("a", columns, [(1, 1)]), "primary_key": key, "mask_columns": value}
    sides |= {"b_relation": duckdb_warehouse.create_table("b", columns, [(1, 2)]), "b_hook": duckdb_warehouse.hook}

    [sample] = compare(warehouse.hook, **sides).to_dict()["samples"]["modified"]
    assert sample["changes"] == {value[:63]: {"a": "***", "b": "***"}}


@pytest.mark.warehouses("bigquery")
def test_a_sharded_table_is_one_side_without_the_other_tables_of_its_prefix(warehouse):
    for name, key in (("events_20260101", 1), ("events_20260102", 2), ("events_intraday_20260103", 3)):
        warehouse.create_table(name, "id int, v int", [(key, 0)])
    whole = warehouse.create_table("whole", "id int, v int", [(1, 0), (2, 5)])
    sides = {"a_relation": f"{warehouse.schema}.events_*", "primary_key": "id"}

    assert statuses(compare(warehouse.hook, **sides, b_relation=whole).to_dict()) == {"identical": 1, "modified": 1}
    one_day = compare(warehouse.hook, **sides, b_relation=sides["a_relation"], where="_TABLE_SUFFIX = '20260102'")
    assert one_day.row_counts.a == 1


@pytest.mark.parametrize("stored", json.loads(Path(__file__).with_name("released_results.json").read_text()))
def test_a_result_of_the_first_release_is_drawn_with_its_waivers(stored):
    assert "waivers" not in stored
    for name in ("text", "markdown", "html"):
        assert "only rows where id" in render(stored, name)

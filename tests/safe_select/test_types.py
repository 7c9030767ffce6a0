"""Safe selects that must run on sources and types of which a warehouse has its own ideas."""

import pytest

from airflow_dbt_audit.drift import safe_select
from tests.dbt.cases import unmarked
from tests.dbt.macro_runner import Macros, Relation
from tests.drift.nights import found
from tests.warehouse.test_views import can_read


@pytest.mark.warehouses("duckdb")
def test_a_view_over_a_file_that_lost_a_column_gets_a_query_that_runs(warehouse, nights, tmp_path):
    file = tmp_path / "orders.parquet"
    warehouse.run(f"COPY (SELECT 1 AS a, 2 AS b) TO '{file}'", f"CREATE VIEW v AS SELECT * FROM '{file}'")
    nights.profile()
    warehouse.run(f"COPY (SELECT 1 AS a) TO '{file}'")
    if not can_read(warehouse, "v"):
        pytest.skip("This DuckDB refuses every query on a view whose columns have changed.")
    assert nights.night() == ["v.b column_missing"]
    assert nights.select("v", "a", "b") == [(1, 0)]


@pytest.mark.warehouses("postgres")
def test_a_default_keeps_its_type_while_that_exists_and_is_text_once_it_is_dropped(warehouse, nights):
    warehouse.run(
        "CREATE TYPE \"Mood's\" AS ENUM ('ok')",
        "CREATE TYPE pair AS (x int)",
        'CREATE TABLE t (id int, mood "Mood\'s", moods "Mood\'s"[], p pair, host inet)',
        "INSERT INTO t (id) VALUES (1)",
    )
    nights.profile()
    used = ["mood", "moods", "p", "host"]

    def types():
        assert nights.select("t", *used) == [(None,) * 4]
        query = safe_select(warehouse.hook, profile_table=nights.table, table_name="t", used_columns=used).query
        return [column.type.sql.rpartition(".")[2] for column in warehouse.hook.describe(query)]

    warehouse.run(*(f"ALTER TABLE t DROP {name}" for name in used))
    nights.profile()
    assert types() == ['"Mood\'s"', '"Mood\'s"[]', "pair", "inet"]
    warehouse.run('DROP TYPE "Mood\'s"', "DROP TYPE pair")
    assert types() == ["text", "text[]", "text", "inet"]


@pytest.mark.warehouses("postgres")
def test_names_that_postgres_cut_are_found_as_they_were_typed(warehouse, nights):
    table, old, new, gone = "t" * 70, "é" * 40, "n" * 70, "g" * 70
    warehouse.run(f"CREATE TABLE {table} ({old} int, {gone} int)", f"INSERT INTO {table} VALUES (1, 2)")
    nights.profile()
    warehouse.run(f"ALTER TABLE {table} RENAME {old} TO {new}", f"ALTER TABLE {table} DROP {gone}")
    nights.profile()
    assert len(found(nights.accept(columns=gone, renames={f"{table}.{old}": new}))) == 3
    assert nights.select(table, old, gone) == [(1, 0)]
    assert len(nights.history(columns=gone).columns) == 1


@pytest.mark.warehouses("bigquery")
def test_a_sharded_table_is_guarded_as_one_source_without_its_intraday_tables(warehouse, nights):
    warehouse.create_table("events_20260101", "id int, fee int", [(1, 5)])
    nights.profile()
    warehouse.create_table("events_20260102", "id int", [(2,)])
    warehouse.create_table("events_intraday_20260103", "other int", [(3,)])
    assert nights.night() == ["events_*.fee column_missing"]

    name, used = f"`{warehouse.database}`.`{warehouse.schema}`.`events_*`", ["id", "fee", "_table_suffix"]
    query = safe_select(warehouse.hook, profile_table=nights.table, table_name=name, used_columns=used).query
    subquery = Macros(warehouse, nights.table).safe_source(Relation(name), used)
    assert unmarked(subquery).split() == f"({query})".split()
    rows = warehouse.hook.fetch(f"SELECT id, fee FROM {subquery} AS e WHERE _TABLE_SUFFIX > '2025' ORDER BY id")
    assert [tuple(row) for row in rows] == [(1, 0), (2, 0)]
    assert nights.select("events_20260102", "id", "fee") == [(2, 0)]

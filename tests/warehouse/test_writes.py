"""The mechanism behind all our own tables."""

from datetime import UTC, datetime

import pytest

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError, WarehouseError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, WritePlan, rewrite, write

NOTES = TableDefinition(
    "note table", {"id": Kind.INTEGER, "note": Kind.TEXT, "done": Kind.BOOLEAN, "seen": Kind.TIMESTAMPTZ}
)
NOON = datetime(2026, 1, 2, 12, 0, 0, 123456, tzinfo=UTC)
TEXTS = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "100% %s",
    "{{ x }} {id}",
    "-- /* ;",
    "a\nb\r\t",
    "smörgås 😀",
    "",
    "null",
    None,
]


def created(warehouse, name="notes", definition=NOTES):
    table = StoredTable.open(Catalog(warehouse.hook), warehouse.relation(name), definition)
    table.create()
    return table


def notes(table):
    rows = table.fetch("SELECT {id}, {note}, {done}, {seen} FROM {table} ORDER BY {id}")
    return [(*row[:3], row[3] and as_utc(row[3])) for row in rows]


def test_values_come_back_as_they_were_written(warehouse):
    table = created(warehouse)
    varied = [(2**60 + n, text, [True, False, None][n % 3], NOON if n % 2 else None) for n, text in enumerate(TEXTS)]
    alike = [(1, "".join(TEXTS[:-1]), True, NOON)] * 2
    write(table, [Insert(table, varied), Insert(table, alike), Insert(table, [])])
    assert notes(table) == alike + varied


def test_the_schema_is_created_with_the_table(warehouse):
    schema = warehouse.new_schema()
    warehouse.run(f"DROP SCHEMA {schema}")
    table = StoredTable.open(Catalog(warehouse.hook), f"{schema}.notes", NOTES)
    assert (table.exists, notes(table)) == (False, [])
    table.create()
    assert warehouse.rows(f"SELECT COUNT(*) FROM {schema}.notes") == [(0,)]


def test_optional_columns_read_as_null_until_they_are_added(warehouse):
    name = warehouse.create_table("notes", "id bigint, note text", [(1, "kept")])
    table = StoredTable.open(
        Catalog(warehouse.hook), name, TableDefinition("note table", NOTES.columns, ("done", "seen"))
    )
    assert notes(table) == [(1, "kept", None, None)]
    table.create()
    write(table, [Insert(table, [(2, "new", True, NOON)])])
    assert notes(table) == [(1, "kept", None, None), (2, "new", True, NOON)]


@pytest.mark.parametrize(("columns", "reason"), [("id int", "no column note"), ("id text", "its column id is")])
def test_a_table_of_another_shape_is_refused(duckdb_warehouse, columns, reason):
    duckdb_warehouse.create_table("notes", columns)
    with pytest.raises(InputError, match=f"is not a note table: .*{reason}"):
        created(duckdb_warehouse)


def test_large_writes_are_split_and_still_all_or_nothing(warehouse, monkeypatch):
    table = created(warehouse)
    monkeypatch.setattr(type(table.dialect.storage), "max_statement_bytes", 2000)
    rows = [(n, f"note {n} " * 5, True, NOON) for n in range(70)]
    failing = table.sql("UPDATE {table} SET {id} = CAST({note} AS BIGINT) WHERE TRUE")
    with pytest.raises(WarehouseError):
        write(table, [Insert(table, rows), failing])
    assert notes(table) == []
    write(table, [Insert(table, rows)])
    assert notes(table) == rows
    assert max(len(sql) for sql in warehouse.statements) < 2200
    assert len(warehouse.hook.tables(warehouse.database, [warehouse.schema])) == 1


@pytest.mark.warehouses("snowflake", "bigquery")
def test_without_locks_a_writer_that_was_overtaken_decides_again(warehouse):
    table, seen = created(warehouse), []

    def plan():
        seen.append(len(notes(table)))
        if len(seen) == 1:
            rewrite(table, lambda: WritePlan([Insert(table, [(0, "rival", None, None)])], None))
        return WritePlan([Insert(table, [(seen[-1], "ours", None, None)])], seen[-1])

    assert rewrite(table, plan) == 1
    assert [row[:2] for row in notes(table)] == [(0, "rival"), (1, "ours")]


def test_companions_of_long_names_fit_and_stay_apart(postgres_warehouse):
    companions = [created(postgres_warehouse, "é" * 31 + end).companion("history", NOTES) for end in "ab"]
    for companion in companions:
        companion.create()
    assert all(companion.exists for companion in companions)
    assert companions[0].relation != companions[1].relation


def test_a_name_that_postgres_would_cut_is_refused(postgres_warehouse):
    with pytest.raises(InputError, match="more than 63 bytes"):
        created(postgres_warehouse, "n" * 64)

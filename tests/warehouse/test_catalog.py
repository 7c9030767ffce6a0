"""Reading the catalog in bulk, alike on every warehouse."""

import pytest

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect

# BigQuery allows fewer characters in names than the others do.
PORTABLE_NAMES = ["Mixed Case", "select", "a-b", "žluť"]
HOSTILE_COLUMNS = [*PORTABLE_NAMES, "it's", "100%s", "a:b #c", "<b>&"]


def read(warehouse, schemas=None, names=None):
    tables = warehouse.hook.tables(warehouse.database, schemas or [warehouse.schema], names)
    return {table.relation.name: table for table in tables}


def test_columns_come_in_order_with_type_and_nullability(warehouse):
    warehouse.create_table("t", "z text not null, a decimal(8,2), m timestamptz")
    [table] = read(warehouse).values()
    assert table.relation == (warehouse.database, warehouse.schema, warehouse.stored("t"))
    assert [(column.name.lower(), column.type.kind, column.nullable) for column in table.columns] == [
        ("z", Kind.TEXT, False),
        ("a", Kind.DECIMAL, True),
        ("m", Kind.TIMESTAMPTZ, True),
    ]
    assert (table.columns[1].type.precision, table.columns[1].type.scale) == (8, 2)


def test_views_are_told_from_tables(warehouse):
    warehouse.create_view("v", f"SELECT id FROM {warehouse.create_table('t', 'id int')}")
    assert {name.lower(): table.kind for name, table in read(warehouse).items()} == {"t": "table", "v": "view"}


def test_the_number_of_statements_does_not_grow_with_the_tables(warehouse):
    for number in range(5):
        warehouse.create_table(f"t{number}", "id int")
    assert len(read(warehouse)) == 5
    # Postgres also gets the start and the end of a transaction.
    assert sum("SELECT" in sql for sql in warehouse.statements) == 1


def test_only_the_wanted_schemas_and_names_are_read_in_any_case(warehouse):
    other = warehouse.new_schema()
    for name, schema in [("orders", None), ("items", None), ("orders", other), ("orders", warehouse.new_schema())]:
        warehouse.create_table(name, "id int", schema=schema)
    tables = warehouse.hook.tables(warehouse.database, [warehouse.schema, other], ["Orders"])
    orders = warehouse.stored("orders")
    assert {table.relation[1:] for table in tables} == {(warehouse.schema, orders), (other, orders)}


def test_schemas_and_the_default_database_are_known(warehouse):
    assert {warehouse.new_schema(), warehouse.schema} <= set(warehouse.hook.schemas(warehouse.database))
    assert warehouse.hook.namespace().database == warehouse.database


def test_hostile_names_are_found_and_can_be_queried(warehouse):
    hook, row = warehouse.hook, tuple(range(len(HOSTILE_COLUMNS)))
    for name in PORTABLE_NAMES:
        warehouse.create_table(warehouse.quote(name), ", ".join(f'"{name}" int' for name in HOSTILE_COLUMNS), [row])
    tables = read(warehouse, names=[*PORTABLE_NAMES, "it's \\"])
    assert set(tables) == set(PORTABLE_NAMES)
    for table in tables.values():
        assert [column.name for column in table.columns] == HOSTILE_COLUMNS
        columns = [hook.dialect.column(name) for name in HOSTILE_COLUMNS]
        assert hook.fetch(hook.dialect.sql("SELECT {columns} FROM {t}", columns=columns, t=table.relation)) == [row]


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_names_may_hold_quotes_backslashes_comment_marks_and_newlines(warehouse):
    hook, name = warehouse.hook, 'a"b\\c /* -- {{ x }}\n.;'
    warehouse.run(f"CREATE TABLE {warehouse.relation(warehouse.quote(name))} AS SELECT 1 AS {warehouse.quote(name)}")
    table = read(warehouse, names=[name])[name]
    column = hook.dialect.column(table.columns[0].name)
    assert hook.fetch(hook.dialect.sql("SELECT {column} FROM {t}", column=column, t=table.relation)) == [(1,)]


def test_a_name_that_postgres_cuts_is_found_as_it_was_typed(postgres_warehouse):
    warehouse, long = postgres_warehouse, "x" * 62 + "žluť"
    warehouse.run(f"CREATE TABLE {long} ({long} int)")
    catalog = Catalog(warehouse.hook)
    for typed in (long, long.upper(), f'{warehouse.schema}."{long}"'):
        table = catalog.table(typed)
        assert table.relation.name == find_name(long, [table.columns[0].name], catalog.rules) == "x" * 62
    assert find_name(long, ["x" * 62], DuckDBDialect.names) is None

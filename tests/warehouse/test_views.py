"""A view's columns are those that it returns now, whatever the catalog remembers."""

import duckdb
import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.view_columns import with_current_columns


def star_view(warehouse, name):
    table = warehouse.create_table(name, "id int", [(1,)])
    return warehouse.create_view(f"v{name}", f"SELECT * FROM {table}")


def can_read(warehouse, view):
    try:
        warehouse.rows(f"SELECT * FROM {view}")
    except duckdb.BinderException:
        return False
    return True


@pytest.mark.warehouses("duckdb", "bigquery")
def test_a_column_that_a_star_view_gained_is_compared(warehouse):
    a, b = star_view(warehouse, "a"), star_view(warehouse, "b")
    for name, value in (("a", 6), ("b", 7)):
        warehouse.create_table(name, "id int, w int", [(1, value)])
    [listed] = warehouse.hook.tables(warehouse.database, [warehouse.schema], ["va"])
    assert [column.name for column in listed.columns] == ["id"]
    if can_read(warehouse, a):
        result = compare(warehouse.hook, a_relation=a, b_relation=b, primary_key="id").to_dict()
        assert (result["equal"], result["rows"]["modified"]) == (False, 1)
    else:
        # Older versions of DuckDB refuse a view whose columns have changed.
        with pytest.raises(WarehouseError, match="cannot read the view"):
            compare(warehouse.hook, a_relation=a, b_relation=b, depth="schema")


@pytest.mark.warehouses("duckdb", "snowflake", "bigquery")
def test_a_view_whose_table_is_gone_is_not_compared_by_its_remembered_columns(warehouse):
    a, b = star_view(warehouse, "a"), star_view(warehouse, "b")
    warehouse.drop_table("b")
    with pytest.raises(WarehouseError, match=r"(?i)cannot read the view .*vb"):
        compare(warehouse.hook, a_relation=a, b_relation=b, depth="schema")


def test_describing_a_view_that_has_not_changed_changes_nothing(warehouse):
    table = warehouse.create_table("t", "id int not null, note varchar(5), amount decimal(8,2), tags text[]")
    warehouse.create_view("v", f"SELECT * FROM {table}")
    [listed] = warehouse.hook.tables(warehouse.database, [warehouse.schema], ["v"])
    actual = Catalog(warehouse.hook).table(warehouse.relation("v"))
    assert [column.type.sql for column in actual.columns] == [column.type.sql for column in listed.columns]


def test_a_broken_view_does_not_spoil_the_snapshot_around_it(duckdb_warehouse):
    warehouse, hook = duckdb_warehouse, duckdb_warehouse.hook
    star_view(warehouse, "a"), star_view(warehouse, "b")
    warehouse.drop_table("a")
    with hook.snapshot():
        broken, whole = with_current_columns(hook, hook.tables(warehouse.database, [warehouse.schema], ["va", "vb"]))
        assert hook.fetch("SELECT 1") == [(1,)]
    assert "does not exist" in broken.unreadable.reason
    assert whole.unreadable is None

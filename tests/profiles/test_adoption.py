"""Profile tables that a team kept for the dbt_schema_drift package."""

import pytest

from airflow_dbt_audit.errors import InputError
from tests.drift.nights import found

FIVE = "profile_name text, table_name text, column_name text, data_type text, data_type_category text"
one_warehouse = pytest.mark.warehouses("duckdb")


def legacy(warehouse, rows, timed=True):
    columns = FIVE + ", profile_timestamp timestamp" * timed
    warehouse.create_table("profiles", columns, [(*row, "2025-01-01 03:00:00")[: 5 + timed] for row in rows])


def both(table, column, data_type="bigint", category="numeric"):
    return [(profile, table, column, data_type, category) for profile in ("base", "current")]


def test_legacy_rows_are_read_as_they_are_and_adopted_on_the_first_write(warehouse, nights):
    text = {"postgres": "character varying", "bigquery": "STRING"}.get(warehouse.name, "TEXT")
    warehouse.create_table("account", "id bigint not null, name varchar(20), ok boolean")
    rows = [
        *both("ACCOUNT", "ID"),
        *both("account", "name", text, "varchar"),
        *both("account", "Ok", "BOOLEAN", "other"),
        ("base", "account", "region", text, "varchar"),
        *both("elsewhere", "id"),
    ]
    legacy(warehouse, rows)
    assert found(nights.detect()) == ["account.region column_missing"]
    assert nights.profile(tables=warehouse.relation("account")).new_tables == ()
    [change] = nights.detect().changes
    assert (change.relation.schema, change.column) == (warehouse.schema, "region")
    assert nights.count() == len(rows)
    assert nights.columns("current", "account") == ["id", "name", "ok"]


@one_warehouse
def test_five_columns_are_enough_and_accepting_keeps_the_old_base(warehouse, nights):
    warehouse.create_table("t", "a bigint")
    legacy(
        warehouse,
        [*both("t", "a"), ("base", "t", "b", "date", "date"), ("base", "u", "a", "date", "date")],
        timed=False,
    )
    with pytest.raises(InputError, match="has no time"):
        nights.detect(max_profile_age=60)
    assert found(nights.detect(live=True, tables="t")) == ["t.b column_missing"]
    assert found(nights.accept()) == ["t.b column_missing", "u table_missing"]
    assert nights.night() == []
    assert nights.columns("base", "t") == ["a", "b"]
    assert [base.event for base in nights.history(tables="t").bases][:2] == ["adopted", "accepted"]


@pytest.mark.warehouses("postgres")
def test_types_as_information_schema_spells_them_are_not_drift_but_real_changes_are(warehouse, nights):
    warehouse.create_table("t", "tags text[], place struct(x int), price decimal(8,2), code text, n bigint")
    types = {"tags": "ARRAY", "place": "USER-DEFINED", "price": "numeric", "code": "integer", "n": "integer"}
    legacy(warehouse, [("base", "t", column, data_type, "other") for column, data_type in types.items()])
    assert nights.night() == ["t.code type_changed", "t.n type_widened"]
    nights.accept()
    warehouse.run("ALTER TABLE t ALTER price TYPE numeric(6,2)")
    assert nights.night() == ["t.price type_narrowed"]


@one_warehouse
def test_rows_that_fit_several_tables_are_an_error_until_one_is_named(warehouse, nights):
    other = warehouse.new_schema()
    warehouse.create_table("t", "a bigint")
    warehouse.create_table("t", "z date", schema=other)
    legacy(warehouse, both("t", "a"))
    with pytest.raises(InputError, match="fit several tables"):
        nights.profile(schemas=[warehouse.schema, other])
    assert len(warehouse.rows(f"SELECT * FROM {nights.table}")[0]) == 6
    nights.profile(tables=warehouse.relation("t"))
    assert nights.night(schemas=[warehouse.schema, other]) == []


@one_warehouse
def test_a_table_dropped_before_adoption_is_pointed_out_and_missing_once_named(warehouse, nights):
    warehouse.create_table("t", "a bigint")
    legacy(warehouse, both("t", "a") + both("dropped", "a"))
    assert "profiled dropped, which no table here fits" in nights.profile().warnings[0]
    assert nights.night(tables=warehouse.relation("dropped")) == ["dropped table_missing"]

"""Accepted renames, which the safe select and the macros then read."""

import pytest

from airflow_dbt_audit.errors import InputError
from tests.drift.nights import found

pytestmark = pytest.mark.warehouses("duckdb")


def becomes(nights, columns, *row, table="customers"):
    nights.warehouse.create_table(table, columns, [row] if row else [])
    nights.profile()


def test_a_plain_accept_offers_the_rename_which_can_still_be_accepted(warehouse, nights):
    becomes(nights, "id int, name text")
    becomes(nights, "id int, full_name text", 1, "Ann")
    renames = {f"{warehouse.schema}.customers.name": "full_name"}
    assert f'renames={{"{warehouse.schema}.customers.name": "full_name"}}' in nights.accept().warnings[0]
    assert nights.select("customers", "name") == [("__MISSING__",)]
    for _ in range(2):
        accepted = nights.accept(renames=renames)
        assert accepted.summary.startswith("Accepted 1 rename")
        assert nights.select("customers", "name") == [("Ann",)]
    assert "full_name" in accepted.to_text()
    assert nights.night() == []


def test_renames_outlast_later_accepts_follow_each_other_and_end_in_a_default(nights):
    becomes(nights, "id int, name text")
    becomes(nights, "id int, full_name text")
    nights.accept(renames={" Customers.NAME": "Full_Name "})
    becomes(nights, "id int, title text, extra int", 1, "Ann", 2)
    assert found(nights.accept(columns="id", renames={"full_name": "title"})) == [
        "customers.full_name column_missing",
        "customers.title column_added",
    ]
    assert nights.select("customers", "name", "full_name") == [("Ann", "Ann")]
    becomes(nights, "id int", 1)
    assert nights.select("customers", "name") == [("__MISSING__",)]


def test_a_renamed_struct_takes_its_fields_along_and_names_may_hold_dots(nights):
    becomes(nights, 'addr struct(zip int, town text), "a.b" int', table="x.y")
    becomes(nights, 'address struct(zip int), "c d" int', {"zip": 7}, 8, table="x.y")
    nights.accept(renames={'"x.y".addr': "address", '"x.y".a.b': "c d"})
    assert nights.select('"x.y"', "addr.zip", "addr.town", "a.b") == [(7, "__MISSING__", 8)]


@pytest.mark.parametrize(
    ("renames", "message"),
    [
        ({"customers.nmae": "full_name"}, r"no missing or retired column.*customers\.name"),
        ({"customers.id": "full_name"}, "no missing or retired column"),
        ({"customers.name": "fullname"}, "no column 'fullname'.*Nearest: full_name"),
        ({"name": "full_name"}, "could mean several"),
        ({"customers.name": None}, "Each value of renames"),
        (["name"], "must be a dictionary"),
    ],
)
def test_a_rename_that_does_not_fit_accepts_nothing(warehouse, nights, renames, message):
    for columns in ("id int, name text", "id int, full_name text"):
        warehouse.create_table("staff", columns)
        becomes(nights, columns)
    with pytest.raises(InputError, match=message):
        nights.accept(renames=renames)
    assert len(nights.detect().changes) == 4

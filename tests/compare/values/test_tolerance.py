"""Values that are near enough count as matches, and the bound itself passes."""

import pytest

from tests.compare.comparing import ENGINES, Tables, changes, columns, conflicts, statuses

# The type or types, the tolerance, two values within it, and two beyond it.
CASES = {
    "noise": ("double", 1e-9, (0.3, 0.30000000000000004), (5.0, 5.1)),
    "float_at_the_bound": ("double", 0.1, (1.0, 1.1), (1.0, 1.1000001)),
    "price": ("decimal(8, 2)", "0.02", ("10.00", "10.02"), ("10.00", "9.97")),
    "finer_than_the_type": ("bigint", 1.5, (2**60, 2**60 + 1), (2**60, 2**60 + 2)),
    "wider_than_the_type": ("decimal(38, 30)", 1e9, (1, 2), (1, None)),
    "share": ("decimal(8, 2)", {"relative": 0.29}, (100, 129), (100, "129.01")),
    "share_of_a": ("double", {"relative": 0.1}, (100, 90), (90, 100)),
    "infinite": ("double", {"relative": 0.1}, ("NaN", "NaN"), ("Infinity", 1)),
    "null_is_near_nothing": ("int", 5, (None, None), (0, None)),
    "rounding_hides_nothing": ("bigint/double", 0.5, (1, 1.5), (2**53 + 1, 2**53)),
    "seconds": (
        "timestamp",
        0.001,
        ("2025-01-01 00:00:00.123600", "2025-01-01 00:00:00.124"),
        ("2025-01-01 00:00:00", "2025-01-01 00:00:00.001001"),
    ),
    "days": (
        "date/timestamptz",
        86400,
        ("2025-01-01", "2025-01-02 00:00:00+00:00"),
        ("2025-01-01", "2025-01-02 00:00:01+00:00"),
    ),
    "time_of_day": ("time", 1, ("10:00:00", "10:00:01"), ("10:00:00", "10:00:01.5")),
    "exact": ("int", None, (3, 3), (3, 4)),
}


def tables_of(warehouse):
    a_types, b_types = (", ".join(f"{name} {case[0].split('/')[at]}" for name, case in CASES.items()) for at in (0, -1))
    a, b = ([(key, *(case[1 + key][side] for case in CASES.values())) for key in (1, 2)] for side in (0, 1))
    return Tables(warehouse, f"id int, {a_types}", a, b, f"id int, {b_types}")


TOLERANCE = {name: case[1] for name, case in CASES.items() if case[1]}


def test_a_report_of_equal_tables_tells_what_equal_meant(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, "id int, x int, y int", [(1, 10, 10), (2, 0, 0)], [(1, 11, 11)])
    given = {"where": "id\n= 1", "tolerance": {"x": 1, "y": {"relative": 0.25}}}
    result = tables.result(**given)

    assert result.equal
    for report in (result.to_text(), result.to_html()):
        assert "id = 1" in report
        assert "y within 25%" in report
    assert result.to_dict()["tolerance"] == given["tolerance"]
    assert tables.compare(**given, mask_columns="x")["where"] == "***"


def test_each_column_has_its_own_tolerance(warehouse):
    result = tables_of(warehouse).compare(tolerance=TOLERANCE)

    assert {key: list(changed) for key, changed in changes(result).items()} == {2: list(CASES)}
    assert columns(result)["price"]["values"]["perfect_match"]["count"] == 1


@pytest.mark.warehouses(*ENGINES)
def test_tolerance_holds_beside_a_null_key_and_only_where_it_is_given(warehouse):
    tables = tables_of(warehouse)

    assert statuses(tables.compare(tolerance=TOLERANCE, primary_key="nullif(id, 1)")) == {"identical": 1, "modified": 1}
    assert conflicts(tables.compare(columns=["noise", "seconds"])) == {"noise": 2, "seconds": 2}


@pytest.mark.warehouses(*ENGINES)
def test_values_too_far_apart_to_subtract_in_their_own_type_just_differ(warehouse):
    tables = Tables(warehouse, "id int, n bigint, x double", [(1, -(2**62) - 5, -1e308)], [(1, 2**62 + 5, 1e308)])

    assert conflicts(tables.compare(tolerance={"n": 1, "x": 1})) == {"n": 1, "x": 1}

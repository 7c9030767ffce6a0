"""Accepting drift, and the history that it leaves."""

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.tables import first_sightings
from airflow_dbt_audit.warehouse.catalog import Catalog
from tests.drift.nights import bare, found, subject

one_warehouse = pytest.mark.warehouses("duckdb")


def bases(history):
    return [
        (bare(base.table), base.event, [each.column.lower() + "*" * each.retired for each in base.columns])
        for base in history.bases
    ]


def test_accepting_retires_missing_columns_forgets_missing_tables_and_keeps_the_old_base(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    warehouse.create_table("u", "a int")
    first = nights.profile()
    warehouse.create_table("t", "a int, c text")
    warehouse.drop_table("u")
    nights.profile()
    drift = nights.detect()
    assert found(nights.accept(fingerprint=drift.fingerprint)) == found(drift) != []
    assert found(nights.detect()) == []
    assert (nights.columns("base", "t"), nights.count()) == (["a", "b", "c"], 5)
    assert bases(nights.history()) == [
        ("t", "baselined", ["a", "b"]),
        ("u", "baselined", ["a"]),
        ("t", "accepted", ["a", "b*", "c"]),
        ("u", "accepted", []),
    ]
    assert list(first_sightings(Catalog(warehouse.hook), nights.table).values()) == [first.profiled_at] * 2


@one_warehouse
def test_a_retired_column_that_returns_is_an_addition_and_is_guarded_again_once_accepted(warehouse, nights):
    for columns, drift in (
        ("a int, b int", []),
        ("a int", ["t.b column_missing"]),
        ("a int, c int", ["t.c column_added"]),
        ("a int, b int, c int", ["t.b column_added"]),
        ("a int, c int", ["t.b column_missing"]),
    ):
        warehouse.create_table("t", columns)
        assert nights.night() == drift
        assert found(nights.accept()) == drift


@one_warehouse
def test_a_retired_column_that_returns_with_another_type_is_breaking(warehouse, nights):
    for columns in ("a int, b int", "a int"):
        warehouse.create_table("t", columns)
        nights.profile()
    nights.accept()
    warehouse.create_table("t", "a int, b text")
    assert nights.night() == ["t.b column_added", "t.b type_changed"]
    nights.accept()
    assert nights.night() == []


@one_warehouse
@pytest.mark.parametrize("null_rates", [False, True])
def test_accepting_a_snapshot_that_counted_no_rows_hides_no_emptied_column(warehouse, nights, null_rates):
    warehouse.create_table("t", "a int", [(1,)])
    nights.profile(null_rates=True)
    warehouse.create_table("t", "a int, b int")
    nights.profile(null_rates=null_rates)
    nights.accept()
    warehouse.create_table("t", "a int, b int", [(None, 1)])
    assert nights.night(null_rates=True) == ["t.a column_emptied"]


@one_warehouse
def test_without_auto_baseline_the_first_base_is_made_by_accepting(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    assert nights.night(auto_baseline=False) == ["t table_added"]
    assert "every table counts as added" in nights.detect().warnings[0]
    assert found(nights.accept()) == ["t table_added"]
    warehouse.create_table("t", "a int")
    assert nights.night(auto_baseline=False) == ["t.b column_missing"]


@one_warehouse
def test_forgetting_the_only_table_leaves_a_clean_check(warehouse, nights):
    warehouse.create_table("t", "a int")
    nights.profile()
    warehouse.drop_table("t")
    assert nights.night(tables="t") == ["t table_missing"]
    nights.accept()
    assert nights.detect().summary == "No schema drift in 0 tables."


@one_warehouse
def test_only_the_named_tables_and_columns_are_accepted(warehouse, nights):
    for name in "tu":
        warehouse.create_table(name, "a int, b int, s struct(x int, y int)")
    nights.profile()
    for name in "tu":
        warehouse.create_table(name, "a text, s struct(x int), c date")
    nights.profile()
    reviewed = nights.detect()
    accepted = nights.accept(tables="t", columns=["B", "s"], fingerprint=reviewed.fingerprint)
    assert found(accepted) == ["t.b column_missing", "t.s.y column_missing"]
    assert found(nights.detect()) == sorted(set(found(reviewed)) - set(found(accepted)))
    assert found(nights.accept(tables="t", columns="b")) == []
    with pytest.raises(InputError, match=r"no column 'cc'.*Nearest: c"):
        nights.accept(columns="cc")
    nights.accept(exclude_tables="t", fingerprint=nights.detect(tables="u").fingerprint)
    assert found(nights.detect()) == ["t.a type_changed", "t.c column_added"]


@one_warehouse
def test_drift_that_changed_since_the_review_is_not_accepted(warehouse, nights):
    for columns in ("a int, b int, c int", "a int, b int"):
        warehouse.create_table("t", columns)
        nights.profile()
    reviewed = nights.detect().fingerprint
    warehouse.create_table("t", "a int")
    drift = nights.night()
    with pytest.raises(InputError, match="no longer the one that was reviewed"):
        nights.accept(fingerprint=reviewed)
    assert found(nights.detect()) == drift


@one_warehouse
@pytest.mark.parametrize("part", [{}, {"tables": "t"}])
def test_harmless_changes_after_the_review_stay_unaccepted_and_block_nothing(warehouse, nights, part):
    def night(columns):
        warehouse.create_table("t", columns)
        nights.profile(auto_baseline=columns == "a int, b int")

    night("a int, b int")
    night("a int, c int")
    reviewed = nights.detect().fingerprint
    night("a int, c int, s struct(x int)")
    warehouse.create_table("u", "a int")
    night("a bigint, c int, s struct(x int)")
    accepted = nights.accept(fingerprint=reviewed, **part)
    assert found(accepted) == ["t.b column_missing", "t.c column_added"]
    assert "came after the review" in accepted.warnings[-1]
    assert found(nights.detect()) == ["t.a type_widened", "t.s column_added", "u table_added"]


@one_warehouse
def test_a_review_of_the_live_catalog_outlasts_an_addition_and_may_be_approved_twice(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int, c int")
    reviewed = nights.detect(live=True).fingerprint
    warehouse.create_table("t", "a int, c int, d date")
    nights.profile()
    assert found(nights.accept(fingerprint=reviewed)) == ["t.b column_missing", "t.c column_added"]
    nights.accept()
    assert nights.accept(fingerprint=reviewed).summary.startswith("Nothing to accept")


def test_a_review_of_the_live_catalog_needs_no_snapshot_and_leaves_drift_in_the_rows_open(warehouse, nights):
    warehouse.create_table("t", "a int, b int", [(1, 1)])
    nights.profile(null_rates=True)
    warehouse.create_table("t", "a int, b int", [(None, 1)])
    nights.profile(null_rates=True)
    warehouse.create_table("t", "a int", [(None,)])
    assert found(nights.accept(fingerprint=nights.detect(live=True).fingerprint)) == ["t.b column_missing"]
    assert found(nights.detect()) == ["t.a column_emptied"]


@one_warehouse
def test_a_catalog_that_changed_since_its_review_is_not_accepted(warehouse, nights):
    warehouse.create_table("t", "a int, b int, c int")
    nights.profile()
    warehouse.create_table("t", "a int, b int")
    reviewed = nights.detect(live=True).fingerprint
    warehouse.create_table("t", "a int")
    with pytest.raises(InputError, match="no longer the one that was reviewed"):
        nights.accept(fingerprint=reviewed)
    assert nights.columns("base", "t") == nights.columns("current", "t") == ["a", "b", "c"]


@one_warehouse
def test_two_changes_on_one_day_are_both_in_the_history(warehouse, nights):
    times = []
    for columns in ("a int", "a int, b int", "a int"):
        warehouse.create_table("t", columns)
        times.append(nights.profile().profiled_at)
    history = nights.history()
    assert [snapshot.at for snapshot in history.snapshots] == times
    assert [(event.at, event.change) for event in history.changes] == [
        (times[1], "column_added"),
        (times[2], "column_missing"),
    ]
    assert [(subject(stay), stay.first_seen, stay.gone_at) for stay in history.columns] == [
        ("t.a", times[0], None),
        ("t.b", times[1], times[2]),
    ]
    assert [stay.column for stay in nights.history(tables="t", columns="B").columns] == ["b"]
    assert "column_missing" in history.to_text()


@one_warehouse
def test_a_table_that_comes_back_is_compared_with_its_last_shape(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.drop_table("t")
    nights.profile()
    warehouse.create_table("t", "a int")
    back = nights.profile().profiled_at
    nights.profile()
    result = nights.detect()
    assert [event.change for event in result.history] == ["table_missing", "table_added", "column_missing"]
    assert [change.since for change in result.changes] == [back]

"""A profile that is lost, written over or old never gives "no drift"."""

from datetime import UTC, datetime

import pytest

from airflow_dbt_audit.errors import InputError
from tests.drift.nights import found
from tests.profiles.test_adoption import both, legacy

one_warehouse = pytest.mark.warehouses("duckdb")


def test_the_base_comes_back_from_the_history_when_the_profile_table_is_dropped(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    warehouse.create_table("u", "a int")
    nights.profile()
    warehouse.drop_table("profiles")
    warehouse.create_table("t", "a int")
    warehouse.drop_table("u")
    profile = nights.profile(tables=[warehouse.relation("t"), warehouse.relation("u")])
    assert (profile.new_tables, "restored from its history" in profile.warnings[0]) == ((), True)
    assert found(nights.detect()) == ["t.b column_missing", "u table_missing"]


@one_warehouse
def test_what_was_accepted_stays_accepted_in_a_restored_base(warehouse, nights):
    warehouse.create_table("t", "a int, old int, gone int")
    warehouse.create_table("u", "a int")
    nights.profile()
    warehouse.create_table("t", "a int, new int", [(1, 2)])
    warehouse.drop_table("u")
    nights.profile()
    nights.accept(renames={"t.old": "new"})
    warehouse.run(f"DELETE FROM {nights.table}")
    assert nights.night() == []
    assert nights.select("t", "old", "gone") == [(2, 0)]
    assert nights.profile().warnings == ()


@one_warehouse
def test_a_check_finds_drift_against_base_rows_that_were_deleted(warehouse, nights):
    for columns in ("a int, b int", "a int"):
        warehouse.create_table("t", columns)
        nights.profile()
    warehouse.run(f"DELETE FROM {nights.table} WHERE profile_name = 'base'")
    assert found(nights.detect()) == found(nights.detect(live=True)) == ["t.b column_missing"]
    assert found(nights.accept(columns="b")) == ["t.b column_missing"]
    assert nights.columns("base", "t") == ["a", "b"]


@one_warehouse
@pytest.mark.parametrize(
    "names", [{"profile_name": "base"}, {"profile_name": " base"}, {"profile_name": "base", "base_profile": "other"}]
)
def test_a_snapshot_over_a_base_is_refused(warehouse, nights, names):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int")
    with pytest.raises(InputError, match=r"would erase their drift.*accept_profile"):
        nights.profile(**names)
    assert nights.night() == ["t.b column_missing"]


def test_an_old_profile_gives_way_to_the_live_catalog(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    nights.age(200)
    warehouse.create_table("t", "a int")
    started = datetime.now(UTC)
    result = nights.detect()
    assert (found(result), result.live, result.passed) == (["t.b column_missing"], True, False)
    assert result.profiled_at >= started
    assert f"the live catalog was read at {result.profiled_at:%Y-%m-%d %H:%M:%S} UTC" in result.warnings[0]


@one_warehouse
def test_only_stale_tables_are_read_live_and_a_healthy_one_stays_green(warehouse, nights):
    for name in ("fresh", "healthy", "dropped", "lost"):
        warehouse.create_table(name, "a int, b int")
    nights.profile()
    nights.age(1.1, "%e%")
    nights.age(0.9, "fresh")
    warehouse.run(f"DELETE FROM {nights.table} WHERE profile_name = 'current' AND table_name = 'lost'")
    assert (found(nights.detect()), nights.detect().tables_checked) == ([], 4)
    warehouse.drop_table("dropped")
    for name in ("fresh", "lost"):
        warehouse.create_table(name, "a int")
    result = nights.detect()
    assert (found(result), result.live) == (["dropped table_missing", "lost.b column_missing"], False)


@one_warehouse
def test_a_profile_from_the_future_is_not_trusted_and_does_not_block_the_next(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    nights.age(-30)
    warehouse.create_table("t", "a int")
    assert found(nights.detect()) == found(nights.detect(max_profile_age=60)) == ["t.b column_missing"]
    assert nights.profile().warnings == ()
    assert nights.columns("current", "t") == ["a"]


@one_warehouse
def test_drift_that_was_found_live_can_be_accepted_by_its_fingerprint(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    nights.age(3)
    warehouse.create_table("t", "a int", [(1,)])
    assert found(nights.accept(fingerprint=nights.detect().fingerprint)) == ["t.b column_missing"]
    assert found(nights.detect()) == []
    assert nights.select("t", "a", "b") == [(1, 0)]


@one_warehouse
def test_old_rows_of_dbt_schema_drift_are_checked_live_or_not_counted_as_checked(warehouse, nights):
    warehouse.create_table("t", "a bigint")
    legacy(warehouse, both("t", "a") + both("t", "b") + both("elsewhere", "a"))
    result = nights.detect()
    assert (found(result), result.tables_checked) == (["t.b column_missing"], 1)
    assert "How elsewhere looks now is not known" in result.warnings[1]


@one_warehouse
def test_an_emptied_column_is_reported_until_it_is_counted_again(warehouse, nights):
    for value in (1, None):
        warehouse.create_table("t", "a int", [(value,)])
        nights.profile(null_rates=True)
    assert nights.night() == nights.night() == ["t.a column_emptied"]
    warehouse.run("INSERT INTO t VALUES (1)")
    assert nights.night(null_rates=True) == nights.night() == []

"""Reading needs read rights only, and a write that is refused says so and leaves nothing."""

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.drift import detect_drift, safe_select, take_profile
from airflow_dbt_audit.errors import AccessDeniedError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.faults import scenes
from tests.faults.server import contents

READER = "reader"


def read_only_hook(postgres):
    """The role may only select, and its transactions are read-only, as on a standby."""
    hook = get_audit_hook(postgres.connect_as(READER))
    postgres.run(
        f"GRANT USAGE ON SCHEMA {postgres.schema} TO {READER}",
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {postgres.schema} TO {READER}",
        f"GRANT pg_read_all_stats TO {READER}",
        f"ALTER ROLE {READER} SET default_transaction_read_only = on",
    )
    return hook


@pytest.mark.parametrize("set_up", [scenes.detecting, scenes.checking_usage])
def test_a_check_runs(postgres, set_up):
    scene = set_up(postgres)
    assert scene.run(read_only_hook(postgres)) == scene.expected


def test_a_comparison_runs(postgres):
    scenes.comparing(postgres)
    result = compare(read_only_hook(postgres), a_relation="a", b_relation="b", primary_key="id")
    assert result.to_dict()["rows"]["modified"] == 2


def test_the_safe_select_runs(postgres):
    scenes.detecting(postgres)
    result = safe_select(
        read_only_hook(postgres), profile_table="profiles", table_name="a", alias="a", used_columns=["n"]
    )
    assert list(result.missing_defaults) == ["n"]


@pytest.mark.parametrize("set_up", [scenes.comparing, scenes.profiling, scenes.accepting, scenes.snapshotting_the_log])
def test_a_write_is_refused_and_changes_nothing(postgres, set_up):
    scene, before = set_up(postgres), contents(postgres)
    with pytest.raises(AccessDeniedError, match=r"read-only|permission denied"):
        scene.run(read_only_hook(postgres))
    assert contents(postgres) == before


def test_a_first_profile_says_which_right_it_needs(postgres):
    postgres.create_table("a", "id int")
    with pytest.raises(AccessDeniedError, match="create tables in that schema"):
        take_profile(read_only_hook(postgres), profile_table="profiles", tables=["a"])
    assert list(contents(postgres)) == ["a"]


def test_a_source_that_is_closed_to_the_role_is_not_reported_as_dropped(postgres):
    raw = postgres.new_schema()
    table = postgres.create_table("a", "id int", schema=raw)
    take_profile(postgres.hook, profile_table="profiles", tables=[table])
    with pytest.raises(AccessDeniedError, match=f"{raw}.*USAGE"):
        detect_drift(read_only_hook(postgres), profile_table="profiles", live=True)

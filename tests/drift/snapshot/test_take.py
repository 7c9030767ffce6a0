"""What a snapshot covers and stores."""

import pytest

from airflow_dbt_audit.arguments.drift import AcceptArguments, AlertArguments, DriftArguments, ProfileArguments
from airflow_dbt_audit.errors import InputError
from tests.drift.nights import Nights, bare, found

one_warehouse = pytest.mark.warehouses("duckdb")


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_the_stored_rows_are_readable_as_dbt_schema_drift_reads_them(warehouse, nights):
    warehouse.create_table("Account", "name text, amount decimal(8,2), seen timestamp, gone boolean, extra json")
    result = nights.profile()
    assert (result.table_count, result.column_count, list(map(bare, result.new_tables))) == (1, 5, ["account"])
    rows = warehouse.rows(
        f"SELECT LOWER(column_name), data_type_category FROM {nights.table} "
        "WHERE profile_name = 'base' AND table_name = 'account' ORDER BY ordinal_position"
    )
    assert rows == [
        ("name", "varchar"),
        ("amount", "numeric"),
        ("seen", "date"),
        ("gone", "boolean"),
        ("extra", "other"),
    ]
    warehouse.drop_table("Account")
    assert list(map(bare, nights.profile().missing_tables)) == ["account"]
    assert nights.columns("current", "account") == []


@one_warehouse
def test_patterns_and_exclusions_set_the_scope_and_other_tables_are_left_alone(warehouse, nights):
    for name in ("sf_a", "sf_b", "sf_tmp", "sfx", "other"):
        warehouse.create_table(name, "a int, b int")
    assert len(nights.profile(exclude_tables="*_tmp").tables) == 4
    for name in ("sf_a", "sfx", "other"):
        warehouse.create_table(name, "a int")
    warehouse.drop_table("sf_b")
    result = nights.profile(tables=f" {warehouse.schema.upper()}.SF_* ", exclude_tables=["sf_tmp", "typo"])
    assert result.warnings == ("In exclude_tables, typo matched no table.",)
    assert found(nights.detect()) == ["sf_a.b column_missing", "sf_b table_missing"]
    assert found(nights.detect(exclude_tables=warehouse.relation("sf_b"))) == ["sf_a.b column_missing"]
    with pytest.raises(InputError, match="leaves no table"):
        nights.profile(exclude_tables="*")


@pytest.mark.parametrize("scope", [{"tables": "acount"}, {"tables": "sf_*"}, {"schemas": "nowhere"}])
def test_a_name_that_matches_nothing_is_an_error_and_creates_nothing(duckdb_warehouse, scope):
    duckdb_warehouse.create_table("account", "a int")
    with pytest.raises(InputError, match="matches nothing"):
        Nights(duckdb_warehouse).profile(**scope)
    assert duckdb_warehouse.rows("SELECT table_name FROM duckdb_tables()") == [("account",)]


@one_warehouse
def test_a_new_table_is_guarded_from_its_first_night_unless_auto_baseline_is_off(warehouse, nights):
    warehouse.create_table("old", "a int")
    nights.profile()
    warehouse.create_table("fresh", "a int, b int")
    assert nights.profile(auto_baseline="False").new_tables == ()
    assert found(nights.detect()) == ["fresh table_added"]
    assert list(map(bare, nights.profile().new_tables)) == ["fresh"]
    warehouse.create_table("fresh", "a int")
    assert nights.night() == nights.night() == ["fresh.b column_missing"]


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_quiet_night_renews_the_time_and_adds_one_row_of_history(warehouse, nights):
    for number in range(3):
        warehouse.create_table(f"t{number}", "a int, b text, c struct(d int)")
    first = nights.profile()
    history = nights.count("__history")
    warehouse.statements.clear()
    second = nights.profile()
    assert (nights.count(), nights.count("__history")) == (24, history + 1)
    assert first.profiled_at < second.profiled_at == nights.detect().profiled_at
    assert not any("DELETE" in sql for sql in warehouse.statements)


@one_warehouse
def test_rows_that_were_edited_by_hand_count_in_the_base_and_are_replaced_in_current(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.run(f"UPDATE {nights.table} SET data_type = 'DATE' WHERE column_name = 'b'")
    assert nights.night() == ["t.b type_changed"]


@pytest.mark.warehouses("postgres", "snowflake")
def test_the_number_of_statements_does_not_grow_with_the_tables(warehouse, nights):
    def statements_for(count):
        schema = warehouse.new_schema()
        warehouse.run(*(f"CREATE TABLE {schema}.t{number} (a int)" for number in range(count)))
        warehouse.statements.clear()
        nights.night(schemas=schema)
        return len(warehouse.statements)

    statements_for(1)
    assert statements_for(2) == statements_for(12)


@pytest.mark.warehouses("postgres")
def test_a_table_that_another_hides_on_the_search_path_is_not_missing(warehouse, nights):
    name = f"{warehouse.schema}_t"
    warehouse.create_table(name, "a int", schema="public")
    warehouse.cleanup.callback(warehouse.drop_table, name, "public")
    nights.profile(tables=name)
    warehouse.create_table(name, "a int")
    assert nights.night(tables=name) == []


@one_warehouse
def test_a_later_format_is_refused(warehouse, nights):
    warehouse.create_table("t", "a int")
    nights.profile()
    warehouse.run(f"UPDATE {nights.table} SET format_version = 2")
    for job in (nights.profile, nights.detect, nights.accept):
        with pytest.raises(InputError, match="format version 2"):
            job()


@one_warehouse
def test_a_huge_drift_fits_an_xcom_with_its_verdict_and_fingerprint(warehouse, nights):
    warehouse.create_table("t", ", ".join(f"column_{number} int" for number in range(1500)))
    nights.profile()
    warehouse.create_table("t", "other text")
    nights.profile()
    result = nights.detect()
    small = result.abridged(50_000).to_dict()
    assert (small["passed"], small["fingerprint"], small["counts"]["breaking"]) == (False, result.fingerprint, 1500)
    assert small["truncated"]
    assert len(result.summary) < 2000


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"tables": "a", "schemas": "b"}, "not both"),
        ({"tables": []}, "tables is empty"),
        ({"fail_on": "error"}, "breaking, warning, info, never"),
        ({"severities": {"column_gone": "info"}}, "must be one of table_missing"),
        ({"severities": {"column_added": "high"}}, "must be one of breaking"),
        ({"current_profile": "base"}, "both 'base'"),
        ({"profile_name": "x:missing"}, "must not end in"),
        ({"tables": "source('a', 'b')"}, "needs manifest"),
        ({"usage": {}}, "needs manifest"),
        ({"fingerprint": ""}, "not empty"),
        ({"max_profile_age": "a day"}, "timedelta, or seconds"),
    ],
)
def test_bad_arguments_are_refused_before_any_connection(known, message):
    models = (DriftArguments, ProfileArguments, AcceptArguments, AlertArguments)
    model = next(model for model in models if known.keys() <= model.model_fields.keys())
    with pytest.raises(InputError, match=message):
        model.check({"profile_table": "p", **known})


def test_a_profile_needs_a_scope_which_may_still_be_a_template():
    ProfileArguments.check({"profile_table": "p"}, pending=["schemas"])
    with pytest.raises(InputError, match="Say what to profile"):
        ProfileArguments.check({"profile_table": "p"})

"""Drift that a column's name and the name of its type do not show."""

from pathlib import Path

import pytest

from airflow_dbt_audit.drift import accept_profile, detect_drift, safe_select, take_profile
from airflow_dbt_audit.hooks import get_audit_hook
from tests.drift.nights import Nights, found, subject
from tests.support.sandboxes.base import unique_name
from tests.warehouse.test_views import can_read

postgres_only = pytest.mark.warehouses("postgres")
# A server that was built without ICU has no case-blind collation, and gets another one.
CASE_BLIND = """
DO $$ BEGIN CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION blind FROM "C"; END $$
"""
TYPES = """
CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE TYPE size AS ENUM ('s'); CREATE DOMAIN code AS text;
CREATE SCHEMA {other}; CREATE TABLE {other}.address (zip int, town text); CREATE TYPE pair AS (m mood, c code);
CREATE TYPE span AS RANGE (subtype = int);
CREATE TABLE t (m mood, ms mood[], s size, codes code[], home {other}.address, p pair, i interval, name text, r span)
"""
CHANGES = f"""
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TYPE size ADD VALUE 'xl';
ALTER TABLE {{other}}.address DROP town; ALTER TABLE t DROP codes, DROP r; DROP DOMAIN code CASCADE; DROP TYPE span;
CREATE DOMAIN code AS int; CREATE TYPE span AS RANGE (subtype = date); ALTER TYPE pair ADD ATTRIBUTE c code;
{CASE_BLIND};
ALTER TABLE t ADD codes code[], ADD r span, ALTER i TYPE interval year, ALTER name TYPE text COLLATE blind
"""
GRADED = [
    "t.codes type_changed",
    "t.home.town column_missing",
    "t.i type_narrowed",
    "t.m type_narrowed",
    "t.ms type_narrowed",
    "t.name collation_changed",
    "t.p.c type_changed",
    "t.p.m type_narrowed",
    "t.r type_changed",
    "t.s type_widened",
]


@pytest.fixture
def user_types(warehouse):
    """Makes the table, and gives the statements that change each of its types."""
    other = unique_name()
    warehouse.cleanup.callback(warehouse.run, f"DROP SCHEMA {other} CASCADE")
    warehouse.run(TYPES.format(other=other))
    return CHANGES.format(other=other)


@postgres_only
def test_a_change_inside_a_type_that_keeps_its_name_is_graded(warehouse, nights, user_types):
    assert nights.night() == []
    warehouse.run(user_types)
    assert found(nights.detect(live=True)) == nights.night() == GRADED
    details = {subject(change): change.detail for change in nights.detect().changes}
    assert "from mood enum('sad', 'it''s ok') to mood enum('blue', 'it''s ok')" in details["t.m"]
    assert details["t.name"].endswith(("default to blind (und-u-ks-level2, nondeterministic)", "default to blind (C)"))
    nights.accept()
    assert nights.night() == []


@pytest.mark.warehouses("duckdb")
def test_a_duckdb_column_that_turns_case_blind_is_reported(warehouse, nights):
    columns = "n decimal(4,1), s struct(a int, b int), name text {}, note text default 'a, COLLATE b'"
    warehouse.run(f"CREATE TABLE t ({columns.format('')})")
    nights.profile()
    warehouse.run(f"CREATE OR REPLACE TABLE t ({columns.format('COLLATE nocase.noaccent')})")
    assert nights.night() == ["t.name collation_changed"]
    assert nights.detect().changes[0].after == "nocase.noaccent"


@pytest.mark.warehouses("duckdb")
def test_a_view_over_a_file_follows_the_file(warehouse, nights, tmp_path):
    path = tmp_path / "orders.parquet"
    warehouse.run(f"COPY (SELECT 1 AS a, 2 AS b) TO '{path}'", f"CREATE VIEW v AS SELECT * FROM '{path}'")
    nights.profile()
    warehouse.run(f"COPY (SELECT 1 AS a) TO '{path}'")
    if can_read(warehouse, "v"):
        assert nights.night() == ["v.b column_missing"]
        query = safe_select(warehouse.hook, profile_table=nights.table, table_name="v", used_columns=["a", "b"]).query
        assert warehouse.rows(query) == [(1, 0)]
    else:
        # Older versions of DuckDB refuse a view whose columns have changed.
        assert nights.night() == ["v table_unreadable"]
    path.unlink()
    assert found(nights.detect(live=True)) == nights.night(null_rates=True) == ["v table_unreadable"]
    [change] = nights.detect().changes
    assert (change.severity, "orders.parquet" in change.detail) == ("breaking", True)


@pytest.mark.warehouses("duckdb", "snowflake", "bigquery")
def test_a_view_whose_table_is_gone_is_unreadable_until_that_is_back(warehouse, nights):
    view = warehouse.create_view("v", f"SELECT id FROM {warehouse.create_table('t', 'id int')}")
    nights.profile(tables=view)
    warehouse.drop_table("t")
    assert nights.night(tables=view) == ["v table_unreadable"]
    warehouse.create_table("t", "id int")
    assert nights.night(tables=view) == []


@postgres_only
def test_an_unpopulated_materialized_view_and_the_views_over_it_are_unreadable(warehouse, nights):
    warehouse.run("CREATE MATERIALIZED VIEW m AS SELECT 1 AS id; CREATE VIEW v AS SELECT * FROM m")
    nights.profile()
    warehouse.run("REFRESH MATERIALIZED VIEW m WITH NO DATA; CREATE VIEW late AS SELECT * FROM m")
    assert found(nights.detect(live=True)) == ["m table_unreadable", "v table_unreadable"]
    [warning] = nights.profile().warnings
    assert "late cannot be read" in warning
    nights.accept()
    warehouse.run("REFRESH MATERIALIZED VIEW m")
    assert nights.night() == ["late became_readable", "m became_readable", "v became_readable"]


@postgres_only
def test_a_foreign_table_whose_file_is_gone_and_the_views_over_it_are_unreadable(warehouse, nights):
    server = unique_name()
    warehouse.run(
        f"CREATE EXTENSION IF NOT EXISTS file_fdw; CREATE SERVER {server} FOREIGN DATA WRAPPER file_fdw",
        f"CREATE FOREIGN TABLE f (n text) SERVER {server} OPTIONS (filename 'PG_VERSION')",
        "CREATE VIEW v AS SELECT * FROM f",
    )
    assert nights.night() == []
    warehouse.run("ALTER FOREIGN TABLE f OPTIONS (SET filename 'no_such_file')")
    assert nights.night() == ["f table_unreadable", "v table_unreadable"]


@postgres_only
def test_a_foreign_server_that_is_down_is_drift_and_a_missing_user_mapping_is_not(warehouse, released, tmp_path):
    server = unique_name()
    warehouse.run(
        "CREATE EXTENSION IF NOT EXISTS postgres_fdw",
        f"CREATE SERVER {server} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{tmp_path}')",
        f"CREATE FOREIGN TABLE ev_archive (day int, note text) SERVER {server}",
    )
    assert found(released.detect(live=True, tables="ev_archive")) == ["ev_archive kind_changed"]
    warehouse.run(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server}")
    assert "ev_archive table_unreadable" in found(released.detect(live=True, tables="ev_archive"))


@postgres_only
def test_a_revoked_grant_is_reported_but_one_that_was_never_given_is_not(warehouse):
    role = unique_name()
    hook = get_audit_hook(warehouse.connect_as(role))
    warehouse.run(
        f"""CREATE TABLE t (a int, b int); CREATE TABLE whole (a int); CREATE TABLE never (a int);
        CREATE VIEW v AS SELECT * FROM t; GRANT USAGE, CREATE ON SCHEMA {warehouse.schema} TO {role};
        GRANT SELECT (a, b) ON t, v TO {role}; GRANT SELECT ON whole TO {role}"""
    )
    arguments = {"profile_table": warehouse.relation("profiles")}
    take_profile(hook, schemas=warehouse.schema, **arguments)
    warehouse.run(f"REVOKE SELECT (b) ON t, v FROM {role}; REVOKE SELECT ON whole FROM {role}")
    assert len(detect_drift(hook, live=True, **arguments).changes) == 3
    take_profile(hook, schemas=warehouse.schema, **arguments)
    take_profile(hook, tables=warehouse.relation("t"), null_rates=True, **arguments)
    drift = detect_drift(hook, **arguments)
    assert found(drift) == ["t.b column_unreadable", "v.b column_unreadable", "whole table_unreadable"]
    assert not drift.passed
    accept_profile(hook, **arguments)
    assert detect_drift(hook, **arguments).changes == ()


def partition(name, number, parent="ev"):
    return f"CREATE TABLE {name} PARTITION OF {parent} FOR VALUES IN ({number})"


PARTITIONED = f"""
CREATE TABLE ev (day int, note text) PARTITION BY LIST (day); CREATE TABLE ev_archive (day int, note text);
{partition("ev_1", 1)}; {partition("ev_2", 2)} PARTITION BY LIST (day); {partition("ev_2_a", 2, "ev_2")}
"""


@postgres_only
def test_partitions_are_watched_through_their_parent(warehouse, nights):
    warehouse.run(PARTITIONED)
    assert nights.profile().table_count == 2
    warehouse.run(f"DROP TABLE ev_1; {partition('ev_3', 3)}")
    assert found(nights.detect(live=True, tables=f"{warehouse.schema}.*")) == nights.night() == []
    warehouse.run("ALTER TABLE ev DROP note")
    assert nights.night() == ["ev.note column_missing"]


@postgres_only
def test_a_pattern_that_matches_only_partitions_watches_their_parent_and_a_name_the_partition(warehouse, nights):
    warehouse.run(PARTITIONED)
    assert nights.profile(tables=f"{warehouse.schema}.ev_?").tables == (warehouse.relation("ev"),)
    assert nights.profile(exclude_tables="ev_?").warnings == ()
    nights.profile(tables="ev_1")
    warehouse.run("DROP TABLE ev_1")
    assert nights.night() == ["ev_1 table_missing"]


@pytest.fixture
def released(warehouse):
    """The profiles that the released version stored of `user_types` and `PARTITIONED`, as if in this schema."""
    frozen = (Path(__file__).with_name("format_1_postgres.sql")).read_text()
    warehouse.run(frozen.replace("frozen_schema", warehouse.schema).replace("frozen_database", warehouse.database))
    return Nights(warehouse)


@postgres_only
def test_the_first_night_after_an_upgrade_is_quiet_and_the_next_watches_the_details(warehouse, released):
    warehouse.run(TYPES.format(other=f"{warehouse.schema}_other"), PARTITIONED, "DROP TABLE ev_1")
    warehouse.cleanup.callback(warehouse.run, f"DROP SCHEMA {warehouse.schema}_other CASCADE")
    assert found(released.detect(live=True)) == released.night() == []
    assert released.columns("base", "ev_2") == released.columns("current", "ev_1") == []
    warehouse.run(CHANGES.format(other=f"{warehouse.schema}_other"), "DROP TABLE ev_2")
    assert released.night() == GRADED


@postgres_only
def test_the_first_night_after_an_upgrade_still_finds_what_did_change(warehouse, released):
    warehouse.run(TYPES.format(other=f"{warehouse.schema}_other"), PARTITIONED)
    warehouse.cleanup.callback(warehouse.run, f"DROP SCHEMA {warehouse.schema}_other CASCADE")
    warehouse.run("DROP TABLE ev_archive, ev_1; ALTER TABLE ev DROP note; ALTER TABLE t ALTER s TYPE text")
    expected = ["ev.note column_missing", "ev_archive table_missing", "t.s type_changed"]
    assert found(released.detect(live=True)) == released.night() == expected


@pytest.mark.warehouses("duckdb")
def test_a_view_that_only_dbts_session_can_read_is_not_checked_and_is_no_drift(
    warehouse, nights, tmp_path, monkeypatch
):
    (dbt_folder := tmp_path / "dbt").mkdir()
    monkeypatch.chdir(dbt_folder)
    warehouse.run(
        """COPY (SELECT 1 AS a) TO 'f.parquet'; CREATE VIEW relative AS FROM 'f.parquet'; CREATE TABLE t (a int);
        ATTACH ':memory:' AS other; CREATE SCHEMA other.raw; CREATE TABLE other.raw.t (a int);
        CREATE VIEW attached AS FROM other.raw.t; DETACH other;
        CREATE MACRO plugin() AS 1; CREATE VIEW computed AS SELECT plugin() AS a; DROP MACRO plugin"""
    )
    nights.profile()
    monkeypatch.chdir(tmp_path)
    assert nights.night() == ["relative table_unreadable"]
    # The first release stored no details.
    warehouse.run(f"UPDATE {nights.table} SET column_details = NULL")
    assert found(nights.detect(live=True)) == nights.night() == []
    for result in (nights.detect(), nights.detect(live=True)):
        assert (result.tables_checked, result.warnings[0].count(f"{warehouse.schema}.")) == (1, 3)


@postgres_only
def test_a_role_that_only_checks_needs_no_grant_on_the_sources(warehouse, nights):
    role = unique_name()
    hook = get_audit_hook(warehouse.connect_as(role))
    warehouse.run("CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT a FROM t")
    nights.profile()
    warehouse.run(
        f"GRANT USAGE ON SCHEMA {warehouse.schema} TO {role}; GRANT SELECT ON profiles, profiles__history TO {role}",
        "ALTER TABLE t DROP b",
    )
    result = detect_drift(hook, profile_table=nights.table, live=True)
    assert found(result) == ["t.b column_missing"]
    assert "has taken none of them" in result.warnings[0]

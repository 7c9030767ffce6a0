"""Snapshots of the real pg_stat_statements, with real queries from several roles."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.warehouses.postgres.logs import snapshot_log
from tests.support import wait_until
from tests.support.postgres_server import PostgresServer
from tests.usage.logs.sites import RESET, site_on
from tests.usage.query_logs import DBT, by_name, check, create_models, pick

REPORTS_WITHIN = snapshot_log._REPORTS_WITHIN


@pytest.fixture(scope="module")
def small_server(server_of):
    """A server of its own, since these tests reset its counters, and one overflows them."""
    server_of("postgres")
    with PostgresServer(**{"pg_stat_statements.max": 250}) as server:
        yield server


@pytest.fixture
def site(postgres_warehouse, small_server, monkeypatch):
    # The sandbox's own session stays open, and has no scan to report.
    monkeypatch.setattr(snapshot_log, "_REPORTS_WITHIN", 0)
    with site_on(small_server) as site:
        yield site


def test_calls_between_snapshots_are_counted_by_role(site):
    site.run("ana", f"select id from {site.items}")
    first = site.begin()
    site.run("ana", *(f"select id from {site.orders} where note in ('private', 'x{n}') limit {n}" for n in range(3)))
    site.run("bo", "begin", f"declare rows cursor for select amt from {site.orders} where now() > date '2020-01-01'")
    site.run("dbt", f"select id from {site.users}")
    compare(site.warehouse.hook, a_relation=site.users, b_relation=site.items, primary_key="id")
    second = site.snapshot()

    result = site.check(exclude_users="dbt", columns="all")

    assert pick(by_name(result), "verdict", "user_queries", "users") == {
        "orders": ("used", 4, ["ana", "bo"]),
        "users": ("unused", 0, []),
        "items": ("unused", 0, []),
    }
    assert pick(by_name(result)["orders"]["columns"], "named") == {"id": 3, "amt": 1, "note": 3}
    assert (first.calls, first.previous_at, second.gaps) == (0, None, ())
    assert "first snapshot" in first.to_text()
    assert second.summary.startswith(f"Stored {second.calls} calls of {second.statements} statements since")


def test_after_a_reset_the_calls_are_a_lower_bound_and_nothing_is_unused(site):
    read = f"select id from {site.orders}"
    site.run("ana", *[read] * 40)
    site.begin()
    site.snapshot()
    site.run("ana", *[read] * 3)
    site.snapshot()
    site.warehouse.run(RESET)
    site.run("ana", *[read] * 2)
    last = site.snapshot()

    result = site.check()

    assert [(model.verdict, model.user_queries) for model in result.models] == [("used", 5), *[("unknown", 0)] * 2]
    assert result.log.gaps == last.gaps
    assert last.has_findings
    assert "were reset" in result.models[1].reason
    assert site.verdicts(as_of=last.previous_at)["users"] == "unused"


def test_eviction_gives_unknown(site):
    site.begin()
    site.run("ana", f"select id from {site.users}")
    site.run("bo", *(f"select {', '.join(['1'] * width)}" for width in range(1, 260)))
    site.snapshot()

    [model] = site.check(models=site.items).models

    assert (model.verdict, "Raise pg_stat_statements.max" in model.reason) == ("unknown", True)


def test_losing_one_roles_counters_matters_only_if_it_is_not_excluded(site):
    site.run("dbt", f"select id from {site.users}")
    site.begin()
    site.warehouse.run("SELECT pg_stat_statements_reset(CAST(CAST('dbt' AS regrole) AS oid))")
    site.snapshot()

    assert set(site.verdicts().values()) == {"unknown"}
    assert set(site.verdicts(exclude_users="DBT").values()) == {"unused"}


def test_dbts_comment_may_hide_a_person_with_the_same_role(site):
    site.begin()
    # Postgres 18 keeps only a comment at the end.
    site.run("dbt", f"{DBT} select id from {site.orders} {DBT}", f"select id from {site.orders}")
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}
    assert site.verdicts(query_comment_pattern="dbt_version")["orders"] == "unknown"
    assert site.verdicts(query_comment_pattern="")["orders"] == "used"
    assert site.verdicts(exclude_users="dbt")["orders"] == "unused"
    assert "exclude_users" in site.check().models[0].reason


def test_dbts_builds_and_tests_are_no_reads_of_people_even_without_their_comment(site):
    site.begin()
    site.run("dbt", f"create table {site.items}__dbt_tmp as select id from {site.users}")
    site.run("dbt", f"select count(*) from (select id from {site.orders}) dbt_internal_test")
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}


def test_a_bare_name_is_uncertain(site):
    site.begin()
    site.run("ana", f"set search_path = {site.warehouse.schema}", "select id from orders")
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}


def test_tables_that_share_an_alias_or_a_name_are_told_apart_by_their_scans(site):
    """Postgres 18 keeps one entry for each pair, with the first text."""
    dev = site.warehouse.new_schema("dev")
    namesake, idle = site.warehouse.create_table("items", "id int", schema=dev), *create_models(site.warehouse, "idle")
    site.warehouse.run(f"grant usage on schema {dev} to ana", f"grant select on {namesake} to ana")
    site.begin()
    site.run("ana", *(f"select id from {table} o" for table in (site.orders, site.users)))
    site.run("ana", *(f"select id from {table}" for table in (namesake, site.items)))
    site.wait_for_scan(site.users, site.items)
    site.snapshot()

    hidden = dict.fromkeys(["users", "items"], "unknown" if site.version >= 18 else "used")
    assert site.verdicts(models=[*site.models, idle]) == {"orders": "used", **hidden, "idle": "unused"}


def test_where_entries_merge_a_rebuilt_table_has_no_proof(site):
    site.begin()
    site.run("ana", f"select id from {site.orders} o")
    site.warehouse.run(f"drop table {site.users}")
    create_models(site.warehouse, "users")
    site.snapshot()
    site.warehouse.run(f"UPDATE {site.log_table}__snapshots SET merges_schemas = true")

    assert site.verdicts() == {"orders": "used", "users": "unknown", "items": "unused"}
    assert "log_files" in site.check().models[1].reason
    site.warehouse.run(f"UPDATE {site.log_table}__snapshots SET table_scans = NULL")
    assert site.verdicts()["items"] == "unknown"


@pytest.mark.parametrize(
    ("setting", "read"),
    [("track = 'none'", "select id from {}"), ("track_utility = off", "create temp table t as table {}")],
)
def test_where_a_role_is_not_counted_only_the_tables_without_scans_are_unused(site, setting, read):
    view = site.warehouse.create_view("v", f"select id from {site.orders}")
    idle_view = site.warehouse.create_view("idle_view", f"select id from {site.items}")
    site.warehouse.run(f"ALTER ROLE bo SET pg_stat_statements.{setting}")
    site.begin()
    site.run("bo", read.format(view))
    site.wait_for_scan(site.orders)
    site.warehouse.run("ALTER ROLE bo RESET ALL")
    last = site.snapshot()

    given = {"models": [site.orders, view, idle_view]}
    assert site.verdicts(**given) == {"orders": "unknown", "v": "unknown", "idle_view": "unused"}
    assert "turned off for the role bo" in last.gaps[0].reason
    assert site.verdicts(**given, exclude_users="bo")["v"] == "unused"


def test_scans_prove_nothing_after_their_counters_were_reset(site):
    site.warehouse.run("ALTER ROLE bo SET pg_stat_statements.track = 'none'")
    site.begin()
    site.run("bo", f"select id from {site.orders}")
    site.wait_for_scan(site.orders)
    site.warehouse.run("SELECT pg_stat_reset()")
    wait_until(lambda: not site.warehouse.rows(f"SELECT pg_stat_get_numscans('{site.orders}'::regclass)")[0][0])
    site.snapshot()

    assert set(site.verdicts().values()) == {"unknown"}


def test_a_query_that_might_read_anything_leaves_the_tables_without_scans_unused(site):
    site.begin()
    site.run("ana", f"select query_to_xml('select id from {site.orders}', true, true, '')")
    site.wait_for_scan(site.orders)
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}


def test_scans_that_an_open_session_has_yet_to_report_are_waited_for(site, monkeypatch):
    if site.version < 15:
        pytest.skip("Before version 15 an idle session reports only with its next statement.")
    monkeypatch.setattr(snapshot_log, "_REPORTS_WITHIN", REPORTS_WITHIN)
    site.begin()
    with closing(PostgresHook(postgres_conn_id=site.roles["ana"]).get_conn()) as connection:
        connection.autocommit = True
        for table in (site.orders, site.users):
            connection.cursor().execute(f"select query_to_xml('select id from {table}', true, true, '')")
        site.snapshot()

        assert site.verdicts() == {"orders": "unknown", "users": "unknown", "items": "unused"}


def test_a_scan_that_no_statement_accounts_for_is_a_doubt(site):
    site.begin()
    with pytest.raises(Exception, match="division by zero"):
        site.run("ana", f"select 1 / count(*) from {site.orders}")
    site.wait_for_scan(site.orders)
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}
    assert "no statement in pg_stat_statements accounts for" in site.check().models[0].reason


def test_after_a_swap_the_kept_text_names_the_wrong_table(site):
    site.run("ana", f"select id from {site.orders}")
    site.begin()
    renames = {site.orders: "spare", site.users: "orders", site.warehouse.relation("spare"): "users"}
    site.warehouse.run(*(f"alter table {old} rename to {new}" for old, new in renames.items()))
    site.run("ana", f"select id from {site.users}")
    site.snapshot()
    # The tables' ids tell of the swap even without its statements.
    site.warehouse.run(f"UPDATE {site.log_table} SET query_text = 'select 1' WHERE query_text LIKE '%rename%'")

    verdicts = site.verdicts()
    assert (verdicts["users"], verdicts["items"]) == ("used" if site.version >= 18 else "unknown", "unused")


def test_a_list_of_all_columns_hides_behind_an_earlier_star(site):
    site.begin()
    site.run("ana", f"select * from {site.orders}", f"select id, amt, note from {site.orders}")
    site.snapshot()

    for count_star in (None, False):
        [model] = site.check(models=site.orders, columns="all", count_star=count_star).models
        assert {column.verdict for column in model.columns} == {"unknown"}


@pytest.mark.parametrize(("options", "copied"), [([], []), (["--table", "*.orders"], ["orders"])])
def test_pg_dump_of_the_database_is_set_aside_and_that_of_a_table_is_an_export(site, options, copied):
    site.begin()
    site.dump("--data-only", *options)
    site.snapshot()

    found = by_name(site.check())
    assert [name for name, model in found.items() if model["verdict"] != "unused"] == copied
    assert [name for name, model in found.items() if model["other_reads"]] == copied


@pytest.mark.parametrize("tables", [[""], ["", "__snapshots"]])
def test_rows_that_were_deleted_in_the_middle_are_a_gap(site, tables):
    site.begin()
    site.run("ana", f"select id from {site.orders}")
    at = site.snapshot().snapshot_at
    site.snapshot()
    for table, time in zip(tables, ["start_time", "snapshot_at"], strict=False):
        site.warehouse.run(f"DELETE FROM {site.log_table}{table} WHERE {time} = '{at}'")

    assert "were deleted" in site.check().models[0].reason


def test_hidden_text_is_an_error_that_names_the_grant_and_loses_nothing(site):
    site.begin()
    site.run("bo", f"select id from {site.orders}")

    with pytest.raises(AccessDeniedError, match="pg_read_all_stats"):
        site.snapshot(site.roles["ana"])
    site.snapshot()
    assert site.check().models[0].user_queries == 1


def test_snapshots_at_the_same_time_store_each_call_once_and_no_password(site):
    site.begin()
    site.run("ana", f"select id from {site.orders}")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: site.snapshot(), range(3)))

    assert site.check().models[0].user_queries == 1
    assert not site.warehouse.rows(f"SELECT 1 FROM {site.log_table} WHERE query_text LIKE '%LOGIN PASSWORD%'")


@pytest.mark.parametrize("lost", ["", "__snapshots"])
def test_a_table_that_was_dropped_alone_takes_its_time_out_of_the_log(site, lost):
    site.begin()
    site.run("ana", f"select id from {site.orders}")
    site.warehouse.run(f"DROP TABLE {site.log_table}{lost}")
    site.snapshot()

    assert not site.check().log.covers_window


def test_a_later_format_is_refused(site):
    site.begin()
    site.warehouse.run(f"UPDATE {site.log_table}__snapshots SET format_version = 2")

    for job in (site.snapshot, site.check):
        with pytest.raises(InputError, match="format version 2"):
            job()


def test_without_the_extension_the_error_says_how_to_get_it(site):
    site.warehouse.run("DROP EXTENSION pg_stat_statements")
    site.warehouse.cleanup.callback(site.warehouse.run, "CREATE EXTENSION pg_stat_statements SCHEMA public")

    with pytest.raises(InputError, match="CREATE EXTENSION pg_stat_statements"):
        site.snapshot()


def test_a_log_table_that_the_role_may_not_read_is_an_error(postgres_warehouse):
    models = create_models(postgres_warehouse, "orders")
    log_table = postgres_warehouse.create_table("log", "query_text text, start_time timestamptz")
    postgres_warehouse.hook = get_audit_hook(postgres_warehouse.connect_as("no_rights"))

    with pytest.raises(AccessDeniedError, match="needs SELECT on it"):
        check(postgres_warehouse, models=models, log_table=log_table)

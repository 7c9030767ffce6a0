"""Snapshots of the real pg_stat_statements, with real queries from several roles."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.usage import snapshot_query_log
from tests.support.postgres_server import PostgresServer
from tests.support.sandboxes.postgres import PostgresSandbox
from tests.usage.logs import DBT, by_name, check, create_models, pick

RESET = "SELECT pg_stat_statements_reset()"


@pytest.fixture(scope="module")
def small_server(server_of):
    """A server of its own, since these tests reset its counters, and one overflows them."""
    server_of("postgres")
    with PostgresServer(**{"pg_stat_statements.max": 150}) as server:
        yield server


class Site:
    """Three models, an analyst, a second one, dbt's role, and a log that began 40 days ago."""

    def __init__(self, warehouse):
        self.warehouse, self.log_table = warehouse, warehouse.relation("query_log")
        warehouse.run(RESET)
        self.models = self.orders, self.users, self.items = create_models(warehouse, "orders", "users", "items")
        self.roles = {role: warehouse.connect_as(role) for role in ("ana", "bo", "dbt")}
        warehouse.run("GRANT pg_read_all_data TO ana, bo, dbt")

    def begin(self):
        first = self.snapshot()
        self.warehouse.run(
            f"UPDATE {self.log_table} SET start_time = start_time - interval '40 days'",
            f"UPDATE {self.log_table}__snapshots SET snapshot_at = snapshot_at - interval '40 days'",
        )
        return first

    def run(self, role, *statements):
        with closing(PostgresHook(postgres_conn_id=self.roles[role]).get_conn()) as connection:
            for sql in statements:
                connection.cursor().execute(sql)

    def snapshot(self, conn_id=None):
        return snapshot_query_log(get_audit_hook(conn_id or self.warehouse.conn_id), log_table=self.log_table)

    def check(self, **arguments):
        return check(self.warehouse, **{"models": self.models, "log_table": self.log_table, "as_of": None, **arguments})

    def verdicts(self, **arguments):
        return pick(by_name(self.check(**arguments)), "verdict")


@pytest.fixture
def site(postgres_warehouse, small_server):
    warehouse = PostgresSandbox(small_server)
    with warehouse.cleanup:
        warehouse.open()
        yield Site(warehouse)


def test_calls_between_snapshots_are_counted_by_role(site):
    site.run("ana", f"select id from {site.items}")
    first = site.begin()
    site.run("ana", *(f"select id from {site.orders} where note in ('private', 'x{n}') limit {n}" for n in range(3)))
    site.run("bo", f"declare rows cursor for select amt from {site.orders} where now() > date '2020-01-01'")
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
    site.run("bo", *(f"select {', '.join(['1'] * width)}" for width in range(1, 160)))
    site.snapshot()

    [model] = site.check(models=site.items).models

    assert (model.verdict, "Raise pg_stat_statements.max" in model.reason) == ("unknown", True)


@pytest.mark.parametrize(
    "loss",
    [
        "SELECT pg_stat_statements_reset(CAST(CAST('dbt' AS regrole) AS oid))",
        "ALTER ROLE dbt SET pg_stat_statements.track = 'none'",
    ],
)
def test_losing_one_roles_counters_matters_only_if_it_is_not_excluded(site, loss):
    site.run("dbt", f"select id from {site.users}")
    site.begin()
    site.warehouse.run(loss)
    site.snapshot()

    assert set(site.verdicts().values()) == {"unknown"}
    assert set(site.verdicts(exclude_users="DBT").values()) == {"unused"}


def test_dbts_comment_may_hide_a_person_with_the_same_role(site):
    site.begin()
    site.run("dbt", f"{DBT} select id from {site.orders}", f"select id from {site.orders}")
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}
    assert site.verdicts(query_comment_pattern="dbt_version")["orders"] == "unknown"
    assert site.verdicts(query_comment_pattern="")["orders"] == "used"
    assert site.verdicts(exclude_users="dbt")["orders"] == "unused"
    assert "exclude_users" in site.check().models[0].reason


def test_a_bare_name_is_uncertain_and_so_is_a_namesake_where_the_server_merges_schemas(site):
    dev_users = site.warehouse.create_table("users", "id int", schema=site.warehouse.new_schema("dev"))
    site.begin()
    site.run("ana", "select id from orders", f"select id from {dev_users}")
    site.snapshot()

    assert site.verdicts() == {"orders": "unknown", "users": "unused", "items": "unused"}
    site.warehouse.run(f"UPDATE {site.log_table}__snapshots SET merges_schemas = true")
    assert site.verdicts() == {"orders": "unknown", "users": "unknown", "items": "unused"}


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

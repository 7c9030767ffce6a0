"""What is particular to Postgres."""

import pytest

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook


@pytest.fixture
def postgres(postgres_warehouse):
    return postgres_warehouse


def test_sessions_carry_our_application_name(postgres):
    query = "SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()"
    assert postgres.hook.fetch(query) == [(TAG,)]


def test_a_connections_own_settings_change_neither_rows_nor_literals(postgres):
    options = "-c standard_conforming_strings=off -c extra_float_digits=-5"
    hook = get_audit_hook(postgres.add_connection(cursor="dictcursor", options=options))
    query = hook.dialect.sql("SELECT {text}, CAST(0.1234567890123456 AS float8)", text="a\\b\\")
    assert hook.fetch(query) == [("a\\b\\", 0.1234567890123456)]


def test_describe_keeps_lengths_and_precisions(postgres):
    table = postgres.create_table("t", "a varchar(7), b char(3), c decimal(8,2), d int[]")
    [stored] = postgres.hook.tables(postgres.database, [postgres.schema])
    described = postgres.hook.describe(f"SELECT * FROM {table}")
    assert [column.type for column in described] == [column.type for column in stored.columns]


def test_a_session_follows_a_table_that_changes_shape(postgres):
    table = postgres.create_table("t", "a int")
    with postgres.hook.session():
        for _ in range(8):  # Often enough for psycopg 3 to prepare the statement, if it is let.
            postgres.hook.describe(f"SELECT * FROM {table}")
        postgres.run(f"ALTER TABLE {table} ADD b int")
        assert len(postgres.hook.describe(f"SELECT * FROM {table}")) == 2


def test_materialized_views_and_tables_without_a_grant_are_in_the_catalog(postgres):
    postgres.run(f"CREATE MATERIALIZED VIEW {postgres.relation('m')} AS SELECT 1 AS id")
    [table] = get_audit_hook(postgres.connect_as("stranger")).tables(postgres.database, [postgres.schema])
    assert (table.kind, table.schema_readable, len(table.columns)) == ("materialized view", False, 1)


def test_a_snapshot_hides_later_changes_and_cannot_write(postgres):
    table = postgres.create_table("t", "id int", [(1,)])
    with postgres.hook.snapshot():
        before = postgres.hook.fetch(f"SELECT id FROM {table}")
        postgres.run(f"INSERT INTO {table} VALUES (2)")
        assert postgres.hook.fetch(f"SELECT id FROM {table}") == before == [(1,)]
    with pytest.raises(WarehouseError, match="read-only"), postgres.hook.snapshot():
        postgres.hook.execute(f"DELETE FROM {table}")


@pytest.mark.parametrize(
    "rebuild", ["TRUNCATE {0}; INSERT INTO {0} VALUES (1)", "DROP TABLE {0}; CREATE TABLE {0} AS SELECT 1 AS id"]
)
def test_a_table_that_a_snapshot_wrongly_shows_as_empty_is_an_error(postgres, rebuild):
    table = postgres.create_table("t", "id int", [(1,)])

    def read():
        with postgres.hook.snapshot():
            postgres.hook.fetch("SELECT 1")
            postgres.run(rebuild.format(table))
            assert postgres.hook.fetch(f"SELECT id FROM {table}") == []

    with pytest.raises(ConnectionLostError, match="t was rebuilt while it was read"):
        read()


def test_a_new_index_or_an_unread_table_does_not_spoil_a_snapshot(postgres):
    table = postgres.create_table("t", "id int", [(1,)])
    view = postgres.create_view("v", f"SELECT id FROM {table}")
    with postgres.hook.snapshot():
        postgres.hook.tables(postgres.database, [postgres.schema])
        postgres.run(f"CREATE INDEX ON {table} (id)")
        postgres.create_table("other", "id int")
        assert postgres.hook.fetch(f"SELECT id FROM {view}") == [(1,)]


def test_exclusive_holds_a_lock_for_the_block_only(postgres):
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    with postgres.hook.session():
        with postgres.hook.write_lock(Relation(postgres.database, postgres.schema, "t")):
            assert postgres.rows(locks) == [(1,)]
        assert postgres.rows(locks) == [(0,)]


def test_another_database_is_refused_with_the_reason(postgres):
    with pytest.raises(InputError, match="Use a connection to that database"):
        postgres.hook.database("elsewhere")

"""Snowflake's names, sessions and types, as its documentation has them."""

from unittest import mock

import pytest
from snowflake.connector import errors

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.warehouse.catalog import Catalog
from tests.drift.nights import Nights
from tests.support.sandboxes.base import unique_name

TYPE = "data_type text, dtd_identifier text, character_maximum_length int, numeric_precision int, numeric_scale int"
#: https://docs.snowflake.com/en/sql-reference/info-schema/columns, and the pages fields and element_types beside it.
VIEWS = {
    "COLUMNS": f"table_schema text, table_name text, column_name text, ordinal_position int, {TYPE}, is_nullable text, "
    "collation_name text, datetime_precision int",
    "FIELDS": "object_schema text, object_name text, row_identifier text, field_name text, ordinal_position int, "
    + TYPE,
    "ELEMENT_TYPES": f"object_schema text, object_name text, collection_type_identifier text, {TYPE}",
}


@pytest.fixture
def snowflake(snowflake_warehouse):
    return snowflake_warehouse


def test_a_quoted_name_finds_the_table_that_a_session_which_ignores_case_has_created(snowflake):
    snowflake.create_table("orders", "id int")
    as_dbt_quotes_it = f'"{snowflake.database}"."{snowflake.schema}"."orders"'.lower()
    assert Catalog(snowflake.hook).table(as_dbt_quotes_it).relation == (snowflake.database, snowflake.schema, "ORDERS")
    with pytest.raises(InputError, match="no table or view"):
        Catalog(snowflake.hook).table('"items"')


@pytest.mark.parametrize(("own", "meant"), [({}, "orders"), ({"quoted_identifiers_ignore_case": True}, "ORDERS")])
def test_the_users_setting_decides_between_two_tables_that_differ_in_case(snowflake, own, meant):
    catalog = Catalog(get_audit_hook(snowflake.add_connection(session_parameters=own)))
    # The emulator cannot hold both tables.
    both = [(snowflake.database, snowflake.schema, name) for name in ("orders", "ORDERS")]
    [[relation]] = catalog.select([catalog.parse('"orders"')], map(Relation._make, both))
    assert relation.name == meant
    assert ("QUOTED_IDENTIFIERS_IGNORE_CASE" in snowflake.server.logins[-1]["session_parameters"]) == bool(own)


def test_creating_a_schema_does_not_change_what_a_bare_name_means(snowflake):
    hook, schema = snowflake.hook, unique_name().upper()
    snowflake.cleanup.callback(snowflake.run, f"DROP SCHEMA IF EXISTS {schema}")
    with hook.session():
        hook.execute(hook.dialect.storage.create_schema(snowflake.database, schema))
        assert schema in hook.schemas(snowflake.database)
        assert hook.namespace().schemas == (snowflake.schema,)
        # Sent on the session itself, the same statement moves it.
        hook.fetch(f"CREATE OR REPLACE SCHEMA {schema}")
        assert hook.namespace().schemas == (schema,)


@pytest.mark.parametrize(
    ("kind", "message", "expected"),
    [
        (errors.DatabaseError, "Incorrect username or password was specified.", AccessDeniedError),
        (errors.DatabaseError, "JWT token is invalid.", AccessDeniedError),
        (errors.DatabaseError, "User temporarily locked.", AccessDeniedError),
        (errors.ServiceUnavailableError, "Service is unavailable.", ConnectionLostError),
    ],
)
def test_a_login_that_an_old_connector_reports_as_a_failed_connection(snowflake, kind, message, expected):
    def connect(**_):
        raise kind(msg=f"Failed to connect to DB: account:443. {message}", errno=250001, sqlstate="08001")

    with mock.patch("snowflake.connector.connect", connect), pytest.raises(expected):
        snowflake.hook.fetch("SELECT 1")


class DocumentedCatalog:
    """Answers for the table T of a schema of its own with rows in the documented shape, which the emulator lacks."""

    def __init__(self, snowflake, monkeypatch):
        self.snowflake, self.schema, self.vector = snowflake, snowflake.new_schema(), None
        send = snowflake.hook._send

        def redirected(sql):
            if "DESCRIBE TABLE" in sql:
                return send(f"SELECT 'V' AS name, '{self.vector}' AS type")
            for view in VIEWS if self.schema in sql else ():
                sql = sql.replace(f"INFORMATION_SCHEMA.{view}", f"{snowflake.schema}.DOCUMENTED_{view}")
            return send(sql)

        describe = snowflake.hook.describe
        monkeypatch.setattr(snowflake.hook, "_send", redirected)
        monkeypatch.setattr(
            snowflake.hook,
            "describe",
            lambda sql: describe(sql.replace("INFORMATION_SCHEMA.COLUMNS", f"{snowflake.schema}.DOCUMENTED_COLUMNS")),
        )
        snowflake.create_table("t", "id int", schema=self.schema)

    def show(self, *, town, item, value, digits, dimension, collation):
        def typed(word, identifier=None):
            return word, identifier, None, *((38, 0) if word == "NUMBER" else (None, None))

        self.vector = f"VECTOR(FLOAT, {dimension})"
        types = {
            "O": "OBJECT",
            "A": "ARRAY",
            "M": "MAP",
            "LOOSE": "OBJECT",
            "AT": "TIMESTAMP_NTZ",
            "V": "VECTOR",
            "S": "TEXT",
        }
        rows = {
            "COLUMNS": [
                (
                    name,
                    place,
                    *typed(word, name),
                    "YES",
                    collation if name == "S" else None,
                    digits if name == "AT" else None,
                )
                for place, (name, word) in enumerate(types.items())
            ],
            "FIELDS": [
                ("O", "addr", 1, *typed("OBJECT", "O1")),
                ("O1", "zip", 1, *typed("NUMBER")),
                ("O1", town, 2, *typed("TEXT")),
                ("M", "VALUE", 2, *typed(value)),
                ("M", "KEY", 1, *typed("TEXT")),
            ],
            "ELEMENT_TYPES": [("A", *typed(item))],
        }
        for view, columns in VIEWS.items():
            self.snowflake.create_table(f"documented_{view}", columns, [(self.schema, "T", *row) for row in rows[view]])


def test_a_change_inside_a_structured_type_is_drift_from_the_night_after_an_upgrade(snowflake, monkeypatch):
    catalog, nights = DocumentedCatalog(snowflake, monkeypatch), Nights(snowflake)
    catalog.show(town="town", item="NUMBER", value="TEXT", digits=6, dimension=3, collation=None)
    with monkeypatch.context() as first_release:
        first_release.setattr(snowflake.hook.dialect.catalog, "detailed", lambda tables, _: tables)
        nights.profile(schemas=catalog.schema)
    snowflake.run(f"UPDATE {nights.table} SET column_details = NULL")
    assert nights.night(schemas=catalog.schema) == []
    stored = snowflake.rows(f"SELECT data_type FROM {nights.table} WHERE profile_name = 'base' AND column_name = 'O'")
    assert stored == [("OBJECT(addr OBJECT(zip NUMBER(38,0), town VARCHAR))",)]
    catalog.show(town="city", item="TEXT", value="NUMBER", digits=0, dimension=4, collation="en-ci")
    assert nights.night(schemas=catalog.schema) == [
        "t.a type_changed",
        "t.at type_narrowed",
        "t.m type_changed",
        "t.o.addr.city column_added",
        "t.o.addr.town column_missing",
        "t.s collation_changed",
        "t.v type_changed",
    ]


def test_profiles_and_defaults_do_not_depend_on_the_accounts_input_formats(snowflake):
    snowflake.create_table("t", "id int, d date, ts timestamp, tz timestamptz", [(1, None, None, None)])
    formats = {"TIMESTAMP_INPUT_FORMAT": "DD.MM.YYYY HH24:MI", "DATE_INPUT_FORMAT": "DD.MM.YYYY"}
    snowflake.hook = get_audit_hook(snowflake.add_connection(session_parameters=formats))
    nights = Nights(snowflake)
    nights.profile()
    nights.profile()
    snowflake.create_table("t", "id int", [(1,)])
    nights.profile()
    assert len(nights.accept().changes) == 3
    assert [value.year for value in nights.select("t", "d", "ts", "tz")[0]] == [1900] * 3

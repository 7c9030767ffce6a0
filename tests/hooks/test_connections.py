"""From a connection id to a hook, and what is said when that goes wrong."""

import logging
import sys
import traceback

import pytest

from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.hooks import get_audit_hook


def test_an_unknown_connection_says_how_to_add_it():
    with pytest.raises(InputError, match=r"no connection 'nowhere'.*AIRFLOW_CONN_NOWHERE"):
        get_audit_hook("nowhere")


@pytest.mark.parametrize("value", ['{"conn_type": "postgres", "password": "hunter2",}', "postgres://u:hunter2/@h/db"])
def test_a_connection_that_is_garbled_or_given_for_its_id_is_explained_but_not_shown(monkeypatch, value):
    monkeypatch.setenv("AIRFLOW_CONN_GARBLED", value)
    for conn_id, cause in (("garbled", "is set, but Airflow cannot read it"), (value, "id, not its URI")):
        with pytest.raises(InputError, match=cause) as raised:
            get_audit_hook(conn_id)
        assert "hunter2" not in str(raised.value).lower()


def test_a_connection_of_another_type_lists_the_supported_ones(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", '{"conn_type": "mysql"}')
    with pytest.raises(InputError, match=r"'mysql'.*postgres, snowflake"):
        get_audit_hook("other")


@pytest.mark.parametrize(
    ("conn_type", "module", "provider", "extra"),
    [
        ("postgres", "postgres", "postgres.hooks.postgres", "postgres"),
        ("snowflake", "snowflake", "snowflake.hooks.snowflake", "snowflake"),
        ("google_cloud_platform", "bigquery", "google.cloud.hooks.bigquery", "google"),
    ],
)
def test_a_missing_extra_names_the_install_command(monkeypatch, conn_type, module, provider, extra):
    monkeypatch.setenv("AIRFLOW_CONN_BARE", f'{{"conn_type": "{conn_type}"}}')
    monkeypatch.delitem(sys.modules, f"airflow_dbt_audit.warehouses.{module}.hook", raising=False)
    monkeypatch.setitem(sys.modules, f"airflow.providers.{provider}", None)
    with pytest.raises(InputError, match=rf'pip install "airflow-provider-dbt-audit\[{extra}\]"'):
        get_audit_hook("bare")


def test_another_warehouses_parameter_is_refused(duckdb_warehouse):
    with pytest.raises(InputError, match=r"does not take role\. It takes: lock_timeout"):
        get_audit_hook(duckdb_warehouse.conn_id, role="reader")


def test_a_refused_password_appears_in_no_log_or_error(postgres_warehouse, caplog, capfd):
    password = "not the secret word"
    conn_id = postgres_warehouse.add_connection({**postgres_warehouse.connection, "password": password})
    caplog.set_level(logging.DEBUG)
    with pytest.raises(AccessDeniedError, match="password authentication failed") as raised:
        get_audit_hook(conn_id).fetch("SELECT 1")
    assert password not in "".join([*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()])


@pytest.mark.warehouses("snowflake", "bigquery")
@pytest.mark.parametrize("key", ['{"private_key": "SECRETSECRET"}', "-----BEGIN PRIVATE KEY----- SECRETSECRET"])
def test_a_broken_key_is_reported_but_never_shown(warehouse, key, caplog, capfd):
    extra = {"private_key_content" if warehouse.name == "snowflake" else "keyfile_dict": key}
    conn_id = warehouse.add_connection(is_anonymous=False, **extra)
    caplog.set_level(logging.DEBUG)
    with pytest.raises((InputError, AccessDeniedError), match=conn_id) as raised:
        get_audit_hook(conn_id).fetch("SELECT 1")
    assert "SECRETSECRET" not in "".join([*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()])


@pytest.mark.warehouses("postgres", "snowflake")
def test_a_working_password_appears_in_no_log(warehouse, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    assert warehouse.hook.fetch("SELECT 1 AS one") == [(1,)]
    assert warehouse.connection["password"] not in "".join([caplog.text, *capfd.readouterr()])

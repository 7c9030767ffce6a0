"""A target of profiles.yml gives a hook."""

import base64
import json
import traceback

import duckdb
import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.errors import AuditError, InputError
from airflow_dbt_audit.hooks import get_dbt_hook
from airflow_dbt_audit.hooks.dbt_targets import logins_for

SECRET = "hunter2-Zq9"


def write_profile(folder, outputs, target="dev"):
    folder.mkdir(parents=True, exist_ok=True)
    text = outputs if isinstance(outputs, str) else yaml.safe_dump({"shop": {"target": target, "outputs": outputs}})
    (folder / "profiles.yml").write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    (folder / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def hook_of(project):
    def make(**target):
        write_profile(project, {"dev": target})
        return get_dbt_hook(project)

    return make


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


def key_bytes(key, encoding, passphrase=None):
    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode()) if passphrase else serialization.NoEncryption()
    )
    return key.private_bytes(getattr(serialization.Encoding, encoding), serialization.PrivateFormat.PKCS8, encryption)


def target_of(sandbox):
    fields, common = sandbox.connection, {"type": sandbox.name, "schema": sandbox.schema}
    login = {"user": fields.get("login"), "password": fields.get("password"), "database": sandbox.database}
    return (
        common
        | {
            "duckdb": {"path": fields.get("host")},
            "postgres": login | {"host": fields.get("host"), "port": fields.get("port")},
            "snowflake": login | {"account": "stand_in"},
            "bigquery": {"method": "oauth-secrets", "token": "throw-away", "project": sandbox.database},
        }[sandbox.name]
    )


@pytest.mark.warehouses("duckdb", "postgres", "snowflake", "bigquery")
def test_a_bare_name_is_in_the_targets_schema(warehouse, hook_of):
    schema = warehouse.new_schema()
    warehouse.create_table("orders", "id int", [(1,), (2,)], schema=schema)
    other = warehouse.create_table("orders", "id int", [(1,)])
    hook = hook_of(**target_of(warehouse) | {"schema": schema})
    assert compare(hook, a_relation="orders", b_relation=other, primary_key="id").rows.removed == 1


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_schema_that_is_not_built_yet_falls_back_on_no_other(warehouse, hook_of):
    warehouse.create_table("orders", "id int")
    assert hook_of(**target_of(warehouse)).fetch("SELECT count(*) FROM orders") == [(0,)]
    hook = hook_of(**target_of(warehouse) | {"schema": "unbuilt", "search_path": warehouse.schema})
    with pytest.raises(InputError, match="no table or view 'orders'"):
        compare(hook, a_relation="orders", b_relation=warehouse.relation("orders"))


def test_two_targets_queries_do_not_fall_back_on_one_table(project):
    with duckdb.connect(project / "shop.duckdb") as connection:
        connection.execute("CREATE SCHEMA dev; CREATE TABLE main.orders AS SELECT 1 AS id")
    prod = {"type": "duckdb", "path": "shop.duckdb"}
    write_profile(project, {"prod": prod, "dev": prod | {"schema": "dev"}})
    a, b = (get_dbt_hook(project, target=name) for name in ("prod", "dev"))
    query = "WITH kept AS (SELECT * FROM {}orders) SELECT * FROM kept"
    with pytest.raises(InputError, match="the schema 'dev' of 'dev' has no such table"):
        compare(a, b_hook=b, a_query=query.format(""), b_query=query.format(""))
    assert compare(a, b_hook=b, a_query=query.format(""), b_query=query.format("main.")).equal


def test_a_secret_in_a_missing_files_path_is_hidden(hook_of, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_FOLDER", SECRET)
    with pytest.raises(InputError, match=r"\*\*\*/shop\.duckdb', which does not exist"):
        hook_of(type="duckdb", path="{{ env_var('DBT_ENV_SECRET_FOLDER') }}/shop.duckdb").fetch("SELECT 1")


def test_postgres_takes_the_role_and_keeps_the_password_out_of_errors(postgres_warehouse, hook_of):
    postgres_warehouse.connect_as(role := f"{postgres_warehouse.schema}_reader")
    target = target_of(postgres_warehouse)
    assert hook_of(**target, role=role).fetch("SELECT current_user") == [(role,)]
    with pytest.raises(AuditError, match=r"sslmode.*\*\*\*"):
        hook_of(**target, sslmode=target["password"]).fetch("SELECT 1")


@pytest.mark.parametrize(
    ("difference", "parts", "is_shared"),
    [
        ({"schema": "prod"}, ["schema"], True),
        ({"schema": "prod"}, [], False),
        ({"database": "live"}, ["schema"], False),
        ({"database": "live"}, ["database", "schema"], True),
        ({"role": "other"}, ["database", "schema"], False),
    ],
)
def test_two_targets_share_a_session_only_if_their_difference_cannot_matter(project, difference, parts, is_shared):
    dev = SNOWFLAKE | {"password": SECRET, "database": "work", "schema": "dev"}
    write_profile(project, {"dev": dev, "prod": dev | difference})
    a, b = logins_for(*map(DbtProject.at(project).target, ("prod", "dev")), parts)
    assert (a == b, b.name) == (is_shared, "dev")


def test_the_file_is_found_as_dbt_finds_it(project, tmp_path, monkeypatch):
    def found(folder, **given):
        write_profile(folder, {folder.name: {"type": "duckdb", "path": "x.duckdb"}}, folder.name)
        return get_dbt_hook(project, **given).conn_id == folder.name

    with pytest.raises(InputError, match=r"no profiles\.yml in .*\.dbt"):
        get_dbt_hook(project)
    assert all(map(found, (tmp_path / ".dbt", project, tmp_path)))
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path / "variable"))
    assert found(tmp_path / "variable")
    assert found(tmp_path / "flag", profiles_dir="~/flag")


def test_the_target_is_chosen_as_dbt_chooses_it(project, monkeypatch):
    outputs = {name: {"type": "duckdb", "path": "x.duckdb"} for name in ("dev", "ci", "prod")}
    outputs["locked"] = {"type": "duckdb", "path": "{{ env_var('UNSET') }}"}
    write_profile(project, outputs, "{{ env_var('WHERE', 'dev') }}")
    assert get_dbt_hook(project).conn_id == "dev"
    monkeypatch.setenv("DBT_TARGET", "ci")
    assert (get_dbt_hook(project).conn_id, get_dbt_hook(project, target="prod").conn_id) == ("ci", "prod")
    for name, message in {"prd": "It has: ci, dev", "": "not empty", "locked": "path of.*variable UNSET"}.items():
        with pytest.raises(InputError, match=message):
            get_dbt_hook(project, target=name)


def test_values_are_rendered_with_dbts_filters(hook_of, monkeypatch):
    monkeypatch.setenv("N", "0123")
    options = {
        "a": "{{ env_var('N') }}",
        "b": "{{ env_var('N') | int | as_number }}",
        "c": "{{ env_var('UNSET', 'False') | as_bool }}",
        "d": "{{ env_var('UNSET', default='[1]') | as_native }}",
        "e": "{{ '7' | as_number }}GB",
        "f": "{{ 7 | as_text }}",
        "g": "{{ env_var('UNSET', none) }}",
        "h": "{{ fromjson(env_var('UNSET', '[true]')) }}",
    }
    config = hook_of(type="duckdb", path="x.duckdb", config_options=options).login.settings["config"]
    assert config == {"a": "0123", "b": 123, "c": False, "d": [1], "e": "7GB", "f": "7", "g": None, "h": [True]}


def test_duckdb_gets_its_settings_and_attached_files(project, hook_of):
    duckdb.connect(project / "shop.db.duckdb").close()
    duckdb.connect(project / "raw.duckdb").execute("CREATE TABLE orders AS SELECT 5").close()
    attach = [{"path": "raw.duckdb", "alias": "landing", "read_only": True}]
    setup = {"settings": {"threads": 1}, "extensions": ["json", {"name": "parquet", "repo": "core"}]}
    secrets = [{"type": "http", "bearer_token": SECRET, "extra_http_headers": {"it's": "x"}}]
    hook = hook_of(type="duckdb", path="shop.db.duckdb", attach=attach, secrets=secrets, **setup)
    query = "SELECT *, current_setting('threads'), (SELECT count(*) FROM duckdb_secrets()) FROM landing.orders"
    assert hook.fetch(query) == [(5, 1, 1)]
    with pytest.raises(AuditError, match="read-only"):
        hook.execute("DROP TABLE landing.orders")


def test_duckdbs_second_connection_has_the_schema_and_settings_too(duckdb_warehouse, hook_of):
    duckdb_warehouse.create_table("orders", "id int", [(1,)], schema=(schema := duckdb_warehouse.new_schema()))
    hook = hook_of(**target_of(duckdb_warehouse) | {"schema": schema, "settings": {"TimeZone": "Asia/Tokyo"}})
    with hook.snapshot(), hook.savepoint():
        assert hook.fetch("SELECT id, current_setting('TimeZone') FROM orders") == [(1, "Asia/Tokyo")]


@pytest.mark.parametrize("form", ["file", "text", "base64"])
def test_snowflake_takes_a_key_pair(form, key, project, hook_of, snowflake_warehouse):
    (project / "key.p8").write_bytes(pem := key_bytes(key, "PEM", SECRET))
    given = {
        "file": {"private_key_path": "key.p8"},
        "text": {"private_key": pem.decode()},
        "base64": {"private_key": base64.b64encode(key_bytes(key, "DER", SECRET)).decode()},
    }[form]
    target = target_of(snowflake_warehouse) | {"password": None, "role": "AUDITOR", "private_key_passphrase": SECRET}
    hook_of(**target, **given).fetch("SELECT 1")
    login = snowflake_warehouse.server.logins[-1]
    assert (login["private_key"], login["role"], login["account"]) == (key_bytes(key, "DER"), "AUDITOR", "stand-in")


def test_bigquery_takes_each_usual_login(key, project, hook_of, monkeypatch):
    def client(**target):
        return hook_of(type="bigquery", project="data", dataset="dev", **target).login.connect()

    account = {"type": "service_account", "client_email": "dbt@data.test", "token_uri": "http://127.0.0.1/token"}
    account["private_key"] = key_bytes(key, "PEM").decode()
    (project / "key.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(project / "key.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "default")
    inline = account | {"private_key": account["private_key"].replace("\n", "\\n")}
    for login in (
        {"method": "oauth"},
        {"method": "service-account", "keyfile": "key.json"},
        {"method": "service-account-json", "keyfile_json": inline},
    ):
        assert (client(**login).project, client(**login)._credentials.service_account_email) == (
            "data",
            "dbt@data.test",
        )
    other = client(method="oauth", impersonate_service_account="audit@data.test", execution_project="billing")
    assert (other.project, other._credentials.service_account_email) == ("billing", "audit@data.test")
    hook = hook_of(type="bigquery", method="oauth", project="data", execution_project="billing", maximum_bytes_billed=9)
    assert hook.namespace().database == "data"
    assert hook.login.settings["default_query_job_config"].maximum_bytes_billed == 9


SNOWFLAKE = {"type": "snowflake", "account": "a", "user": "u"}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"type": "databricks", "token": SECRET}, "type 'databricks'.*bigquery, duckdb"),
        (SNOWFLAKE | {"authenticator": "workload_identity", "token": SECRET}, "'workload_identity' is not supported"),
        (SNOWFLAKE | {"authenticator": "oauth", "oauth_client_secret": SECRET}, "oauth_client_id"),
        (SNOWFLAKE | {"private_key": SECRET}, "holds no private key"),
        (SNOWFLAKE | {"private_key_path": SECRET}, "private_key_path cannot be read"),
        (SNOWFLAKE | {"password": f"{{{{ '{SECRET}' | as_number }}}}"}, "password of .* as_number"),
        (SNOWFLAKE | {"password": f"{{{{ {SECRET} !"}, "password of .*TemplateSyntaxError"),
        ({"type": "bigquery", "method": "external-oauth-wif"}, "'external-oauth-wif' is not supported"),
        ({"type": "bigquery", "method": "service-account-json", "keyfile_json": {"private_key": SECRET}}, "whole key"),
        ({"type": "bigquery", "method": "service-account", "keyfile": SECRET * 99}, "keyfile cannot be read"),
        ({"type": "duckdb", "remote": {"password": SECRET}}, "remote is not supported"),
        ({"type": "duckdb"}, "no path"),
        (f'shop:\n  outputs:\n    dev:\n      password: "{SECRET}" x\n', "not valid YAML: see line 4"),
        ("shops: {}", "no profile 'shop'. Nearest: shops"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name_and_without_its_secret(project, written, message):
    write_profile(project, written if isinstance(written, str) else {"dev": written})
    with pytest.raises(InputError, match=message) as raised:
        get_dbt_hook(project)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_no_secret_shows_in_a_repr_or_a_drivers_error(project, hook_of, monkeypatch):
    duckdb.connect(project / "shop.duckdb").close()
    monkeypatch.setenv("DBT_ENV_SECRET_SIZE", SECRET)
    hook = hook_of(type="duckdb", path="shop.duckdb", settings={"threads": "{{ env_var('DBT_ENV_SECRET_SIZE') }}"})
    with pytest.raises(AuditError, match=r"\*\*\*") as raised:
        hook.fetch("SELECT 1")
    assert SECRET not in f"{hook!r} {hook.login} {traceback.format_exception(raised.value)}"

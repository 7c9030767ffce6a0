"""A warehouse that the package has never heard of works once its entry point is installed."""

import json
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.warehouse_plugins import ENTRY_POINT_GROUP, installed_plugins, sqlglot_dialects
from airflow_dbt_audit.drift import accept_profile, detect_drift, take_profile
from airflow_dbt_audit.errors import InputError, WriteConflictError
from airflow_dbt_audit.hooks import get_audit_hook, get_dbt_hook
from airflow_dbt_audit.usage import check_usage
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, write

PROJECT = Path(__file__).with_name("sqlite_plugin")
SHOP = """
CREATE TABLE old (id INTEGER, note TEXT); INSERT INTO old VALUES (1, 'a'), (2, 'b'), (3, NULL), (4, 'd');
CREATE TABLE new (id INTEGER, note TEXT); INSERT INTO new VALUES (1, 'a'), (2, 'B'), (3, NULL), (5, 'e'), (6, 'f');
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write the metadata that pip would write for a package with these entry points."""

    def install_one(name, entry_points):
        folder = tmp_path / f"{name}-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        lines = [f"[{ENTRY_POINT_GROUP}]", *(f"{key} = {value}" for key, value in entry_points.items())]
        (folder / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(tmp_path)
        installed_plugins.cache_clear()

    yield install_one
    installed_plugins.cache_clear()


@pytest.fixture
def shop(install, tmp_path, monkeypatch):
    """Give a connection of our own to the file that the Airflow connection `shop` names."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(PROJECT)
    install("audit_sqlite", project["entry-points"][ENTRY_POINT_GROUP])
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "shop.db")}))
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        connection.executescript(SHOP)
        yield connection


def counts(result):
    rows = result.to_dict()["rows"]
    return [rows[status] for status in ("identical", "modified", "removed", "added")]


def test_tables_are_compared_in_place(shop):
    hook = get_audit_hook("shop")
    result = compare(hook, a_relation="old", b_relation="new", primary_key="id")
    assert (result.equal, counts(result)) == (False, [2, 1, 1, 2])
    assert compare(hook, a_relation="old", b_query="SELECT * FROM old", primary_key="id").equal is True
    assert "The SQLite plug-in does not look for row or masking policies." in result.unchecked


def test_a_table_is_compared_with_one_in_a_built_in_warehouse(shop, duckdb_warehouse):
    new = duckdb_warehouse.create_table("new", "id int, note text", shop.execute("SELECT * FROM new"))
    sides = {"a_relation": "old", "b_relation": new, "primary_key": "id"}
    assert counts(compare(get_audit_hook("shop"), b_hook=duckdb_warehouse.hook, **sides)) == [2, 1, 1, 2]


def test_a_dbt_target_is_mapped_by_the_plug_in(shop, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    (tmp_path / "profiles.yml").write_text(
        "shop: {outputs: {default: {type: sqlite, schemas_and_paths: {main: shop.db}}}}"
    )
    assert counts(compare(get_dbt_hook(tmp_path), a_relation="old", b_relation="new", primary_key="id")) == [2, 1, 1, 2]


def test_drift_is_found_and_accepted(shop):
    hook, profiles = get_audit_hook("shop"), {"profile_table": "profiles"}
    take_profile(hook, tables=["old", "new"], **profiles)
    assert not detect_drift(hook, **profiles).changes
    shop.executescript("ALTER TABLE old DROP COLUMN note; DROP TABLE new")
    take_profile(hook, schemas=["main"], **profiles)
    changes = {(change.table, change.column, change.change) for change in detect_drift(hook, **profiles).changes}
    assert changes == {("main.old", "note", "column_missing"), ("main.new", None, "table_missing")}
    accept_profile(hook, **profiles)
    assert detect_drift(hook, **profiles).passed


def test_a_job_that_the_plug_in_lacks_says_so(shop):
    with pytest.raises(InputError, match="The SQLite plug-in does not support usage checks"):
        check_usage(get_audit_hook("shop"), models=["old"], num_units=1, time_unit="day")


def test_a_write_is_tried_again_for_as_long_as_the_plug_in_reports_a_conflict(shop, monkeypatch):
    catalog, pauses = Catalog(get_audit_hook("shop", busy_timeout=0)), []
    table = StoredTable.open(catalog, "old", TableDefinition("note table", {"id": Kind.INTEGER, "note": Kind.TEXT}))
    steps = ["DELETE FROM old", Insert(table, [(7, "g")])]
    shop.execute("BEGIN IMMEDIATE")
    monkeypatch.setattr("tenacity.nap.time.sleep", pauses.append)
    with pytest.raises(WriteConflictError, match=r"kept writing main\.old, and nothing was stored"):
        write(table, steps)
    assert len(pauses) == 11
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda _: shop.execute("ROLLBACK"))
    write(table, steps)
    assert shop.execute("SELECT * FROM old").fetchall() == [(7, "g")]


def test_a_broken_plug_in_stops_only_its_own_connections(install, monkeypatch):
    install("acme", {"acme": "no_such_module:PLUGIN"})
    monkeypatch.setenv("AIRFLOW_CONN_ACME", '{"conn_type": "acme"}')
    with pytest.raises(InputError, match=r"plug-in for acme cannot be loaded.*no_such_module"):
        get_audit_hook("acme")
    assert set(sqlglot_dialects()) == {"bigquery", "duckdb", "postgres", "snowflake"}

"""Reading manifests that real dbt wrote."""

import json
import subprocess
import sys
from dataclasses import FrozenInstanceError
from unittest.mock import Mock

import pytest
from upath import UPath

from airflow_dbt_audit.dbt import artifacts
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest, node_of, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.catalog import Catalog
from tests.support.manifests import SHOP, dbt_release, moved_to, shop_manifest


@pytest.fixture(scope="module")
def shop():
    return load_manifest(shop_manifest())


def labels(nodes):
    return [node.label for node in nodes]


@pytest.mark.parametrize(
    ("typed", "table"),
    [
        ("ref('orders')", "main.fct_orders"),
        ('{{ ref("orders") }}', "main.fct_orders"),
        ("  {{- REF ( 'Orders' , ) -}}\r\n", "main.fct_orders"),
        ("ref(orders)", "main.fct_orders"),
        ("ref(‘orders’)", "main.fct_orders"),
        ("ref('shop', 'orders')", "main.fct_orders"),
        ("ref('billing','orders')", "main.billing_orders"),
        ("ref('invoices')", "main.invoices"),
        ("ref('customers')", "main.customers_v2"),
        ("ref('customers', v=1)", "main.customers_v1"),
        ("ref('shop', 'customers', version = '3')", "main.customers_v3"),
        ("ref('countries')", "main.countries"),
        ("ref('account_history')", "main.account_history"),
        ("source('sfdc', 'orders')", "raw.sf_orders"),
        ('{{source("SFDC","Account")}}', "raw.account"),
    ],
)
def test_calls_resolve_as_in_dbt_however_they_are_typed(shop, typed, table):
    assert relation_of(typed, shop).replace('"', "") == f"warehouse.{table}"


@pytest.mark.parametrize("name", ["orders", "ref.orders", "source", '"ref(x)"', "references"])
def test_an_ordinary_name_is_left_alone(shop, name):
    assert relation_of(name, shop) == relation_of(name, None) == name
    assert node_of(name, shop) is None


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("ref('ordrs')", r"has no ref\('ordrs'\). Nearest: orders"),
        ("ref('account')", "has no ref"),
        ("ref('revenue_dashboard')", "has no ref"),
        ("ref('nowhere', 'orders')", "has no ref"),
        ("source('sfdc', 'acount')", r"Nearest: source\('sfdc', 'account'\)"),
        ("ref('customers', v=9)", "Its versions: 1, 2, 3"),
        ("ref('orders', v=1)", "Its versions: none"),
        ("ref('switched_off')", "It is disabled"),
        ("source('sfdc', 'leads')", "It is disabled"),
        ("ref('int_orders')", "ephemeral model, so the warehouse has no table"),
        ("source('sfdc')", "Cannot read"),
        ("ref('orders'", "Cannot read"),
        ("ref('a' ~ 'b')", "Cannot read"),
        ("ref('orders'); drop table x", "Cannot read"),
        ("ref(" + " " * 1_000_000, "Cannot read"),
    ],
    ids=lambda value: value[:30],
)
def test_a_call_that_means_no_table_says_why(shop, typed, message):
    with pytest.raises(InputError, match=message):
        relation_of(typed, shop)


def test_a_call_without_a_manifest_names_the_argument():
    with pytest.raises(InputError, match=r"ref\('orders'\) needs a_manifest"):
        relation_of("ref('orders')", None, argument="a_manifest")


def test_a_name_that_only_two_packages_have_is_ambiguous():
    content = json.loads(shop_manifest().read_text())
    content["metadata"]["project_name"] = "another"
    with pytest.raises(InputError, match=r"ref\('billing', 'orders'\) or ref\('shop', 'orders'\)"):
        relation_of("ref('orders')", Manifest(content, "manifest.json"))


def test_each_table_has_a_call_that_means_it(shop):
    tables = [node for node in shop.nodes.values() if node.relation]
    assert len(tables) > 10
    assert [node_of(node.reference, shop) for node in tables] == tables


def test_the_catalog_resolves_a_relation_under_each_warehouses_quoting(warehouse, tmp_path):
    warehouse.create_table("fct_orders", "id int")
    manifest = load_manifest(moved_to(warehouse, shop_manifest(), tmp_path / "manifest.json"))
    table = Catalog(warehouse.hook).table(relation_of("ref('orders')", manifest))
    assert table.relation == (warehouse.database, warehouse.schema, warehouse.stored("fct_orders"))


def test_the_graph_passes_through_ephemeral_models_to_exposures_and_leaves_out_tests(shop):
    accounts, orders = node_of("ref('stg_accounts')", shop), node_of("ref('stg_orders')", shop)
    assert labels(shop.children(accounts)) == ["customers.v1", "customers.v2", "customers.v3", "int_orders"]
    assert labels(shop.parents(accounts)) == ["profiles.sfdc_schema_audit", "sfdc.account"]
    assert labels(shop.descendants(orders)) == ["revenue_dashboard", "int_orders", "orders", "revenue"]


def test_an_exposure_tells_whom_it_concerns(shop):
    [dashboard] = shop.of_kind("exposure")
    assert dashboard.details == {
        "type": "dashboard",
        "label": "Revenue",
        "url": "https://example.com/revenue",
        "owner": "Finance",
    }


def test_a_change_in_a_file_a_config_or_a_nested_macro_shows_but_another_target_does_not(shop):
    changes = {
        "macros/digits.sql": "{% macro digits() %}1{% endmacro %}",
        "models/old_report.sql": "select 1 as id",
        "models/sources.yml": (SHOP / "models/sources.yml").read_text().replace("sf_orders", "orders_v2"),
        "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {stg_orders: {+materialized: table}}}",
    }
    new = load_manifest(shop_manifest(changes, compiled=False, schema="dev"))

    def changed(part):
        return [node.label for key, node in new.nodes.items() if part(new, node) != part(shop, shop.nodes[key])]

    assert changed(lambda _, node: node.checksum) == ["old_report"]
    # Under dbt 1.7, a snapshot's config names the target's schema.
    placed = ["account_history"] if dbt_release() < (1, 8) else []
    assert changed(lambda _, node: node.config) == ["stg_orders", *placed, "sfdc.orders"]
    assert changed(lambda manifest, node: manifest.macro_code(node)) == ["orders"]
    assert node_of("ref('orders')", new).compiled_sql is None
    assert "round(amount, 2)" in node_of("ref('orders')", shop).compiled_sql


def test_nodes_are_frozen(shop):
    with pytest.raises(FrozenInstanceError):
        shop.of_kind("model")[0].name = "other"


class OnlyBytes:
    def read_bytes(self):
        return shop_manifest().read_bytes()


def test_a_manifest_may_be_given_in_many_ways(shop, tmp_path, monkeypatch):
    from airflow_dbt_audit.versions import ObjectStoragePath

    path, remote = shop_manifest(), UPath("memory://bucket/manifest.json")
    remote.write_bytes(path.read_bytes())
    (tmp_path / "utf16.json").write_text(path.read_text(), encoding="utf-16")
    monkeypatch.setenv("HOME", str(tmp_path))
    ways = [f" {path}\n", f"file://{path}", str(remote), remote, OnlyBytes(), "~/utf16.json"]
    for way in [*ways, ObjectStoragePath(f"file://{path}")]:
        assert list(load_manifest(way).nodes) == list(shop.nodes)
    assert load_manifest(shop) is shop


def artifact(name):
    return json.dumps({"metadata": {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{name}.json"}}).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"name: shop", "not JSON"),
        (b'{"metadata": {', "cut off"),
        (b"\x1f\x8b\x08\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a dbt manifest"),
        (b'{"nodes": {}}', "not a dbt manifest"),
        (artifact("manifest/v12"), "lacks parts"),
        (artifact("run-results/v6"), "but dbt's run-results file"),
        (artifact("catalog/v1"), "but dbt's catalog file"),
        (artifact("manifest/v4"), "dbt 1.3 or later"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_is_no_manifest_is_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_manifest(tmp_path / "file")


@pytest.mark.parametrize(
    ("section", "unique_id", "key", "value"),
    [
        ("nodes", "model.shop.orders", "raw_code", 7),
        ("nodes", "model.shop.orders", "compiled_code", ["select"]),
        ("nodes", "model.shop.orders", "unrendered_config", "table"),
        ("macros", "macro.shop.digits", "macro_sql", 7),
    ],
)
def test_a_part_of_the_wrong_type_is_named(tmp_path, section, unique_id, key, value):
    content = json.loads(shop_manifest().read_text())
    content[section][unique_id][key] = value
    (tmp_path / "file").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"the {key} of {unique_id} must be"):
        load_manifest(tmp_path / "file")


def test_a_path_that_leads_to_no_file_is_refused(tmp_path):
    wrong = {
        tmp_path / "absent.json": "There is no manifest at",
        tmp_path: "is a folder",
        "": "given by its path",
        7: "given by its path",
        "nonsense://bucket/manifest.json": "Cannot open",
        Mock(**{"stat.side_effect": ValueError("No filesystem registered")}): "Cannot open.*No filesystem",
        "~nobody_at_all/manifest.json": "There is no manifest at",
    }
    for path, message in wrong.items():
        with pytest.raises(InputError, match=message):
            load_manifest(path)


def test_secrets_in_a_url_stay_out_of_messages():
    with pytest.raises(InputError) as refusal:
        load_manifest("memory://user:secret@bucket/absent.json?signature=secret")
    assert "secret" not in str(refusal.value)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(artifacts.MAX_ARTIFACT_BYTES + 1)
    with pytest.raises(InputError, match="larger than the 500,000,000 bytes"):
        load_manifest(tmp_path / "huge.json")
    monkeypatch.setattr(artifacts, "MAX_ARTIFACT_BYTES", 100)
    with pytest.raises(InputError, match="larger than"):
        load_manifest(OnlyBytes())


def test_dbt_is_not_imported():
    code = (
        "import sys; from airflow_dbt_audit.dbt import manifest, safe_reads; manifest.load_manifest(sys.argv[1]);"
        "assert not {'dbt', 'airflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, shop_manifest()], check=True)

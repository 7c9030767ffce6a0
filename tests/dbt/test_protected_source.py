"""A project that opted in once, by `init`'s patch, builds on while a source lacks a column."""

import json

import pytest

from airflow_dbt_audit.dbt.protected_sources import read_style
from airflow_dbt_audit.init import init_project
from tests.dbt.macro_runner import Macros
from tests.drift.nights import Nights, found
from tests.init.test_init import git_apply, write

ORDERS = "{{ source('raw', 'orders') }}"
SOURCES = """
version: 2
sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables:
      - name: orders
        columns:
          - {name: id, tests: [not_null]}
          - {name: note, tests: [not_null]}
      - {name: ignored, config: {meta: {audit: {enabled: false}}}}
"""
FILES = {
    "models/sources.yml": SOURCES,
    "models/staged.sql": f"with source as (select * from {ORDERS}) -- from {ORDERS}\nselect id, note from source",
    "models/aliased.sql": f"select o.id, o.note, o.amount from {ORDERS} o",
    "models/qualified.sql": f"select orders.id from {ORDERS} where orders.id > 0",
    "models/inlined.sql": f"{{{{ config(materialized='ephemeral') }}}} select * from {ORDERS}",
    "models/mart.sql": "select id, upper(note) as note from {{ ref('inlined') }}",
    "models/by_macro.sql": "select {{ adapter.get_columns_in_relation(source('raw', 'orders')) | length }} as n",
    "models/guarded.sql": "select * from {{ airflow_dbt_audit.safe_source(source('raw', 'orders'), ['note']) }} as o",
    "models/unwatched.sql": "select * from {{ source('raw', 'ignored') }}",
    "tests/no_empty_note.sql": f"{{{{ config(store_failures=true) }}}} select * from {ORDERS} where note = ''",
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {+materialized: table}\n",
}


@pytest.mark.warehouses("duckdb", "postgres")
def test_dbt_builds_on_and_the_drift_check_knows(warehouse, dbt, tmp_path):
    nights, manifest = Nights(warehouse), tmp_path / "target" / "manifest.json"
    table = warehouse.create_table("orders", "id int, note text, amount int, loaded_at timestamp", [(1, "x", 5, None)])
    ignored = warehouse.create_table("ignored", "id int, gone int", [(1, 2)])
    git_apply(tmp_path, init_project(write(tmp_path, FILES), audit_schema=warehouse.schema))

    def build(*arguments):
        dbt(tmp_path, warehouse, *arguments, check=False)
        results = json.loads((tmp_path / "target" / "run_results.json").read_text())["results"]
        # dbt 2.0 lists an ephemeral model as skipped.
        return {name: each["status"] for each in results if (name := each["unique_id"].split(".")[2]) != "inlined"}

    def drift():
        result = nights.detect(manifest=manifest)
        impacts = {each.change: each.impact for each in result.changes if each.column == "note"}
        return found(result), impacts

    def lineage():
        return json.loads(manifest.read_text())["parent_map"]

    # There is no profile table yet.
    assert set(build("build", "--exclude", "guarded").values()) == {"success", "pass"}
    assert lineage()["model.shop.staged"] == ["source.shop.raw.orders"]
    before = lineage()
    nights.profile(tables=["orders", "ignored"])
    warehouse.run(f"ALTER TABLE {table} DROP note", f"ALTER TABLE {table} RENAME amount TO total")
    warehouse.run(f"ALTER TABLE {ignored} DROP gone")
    nights.profile(tables=["orders", "ignored"])
    nights.accept(columns="amount", renames={"orders.amount": "total"})
    changes, impacts = drift()
    assert changes == ["orders.note column_missing", "orders.note default_served"]
    statuses = {model.model: model.status for model in impacts["column_missing"].models}
    assert statuses.items() >= dict.fromkeys(("staged", "aliased", "mart"), "protected").items()
    assert impacts["column_missing"].failing_tests == ()

    statuses = build("build")
    assert (statuses.pop("source_not_null_raw_orders_note"), statuses.pop("no_empty_note")) == ("warn", "warn")
    assert set(statuses.values()) == {"success", "pass"}
    rows = {
        name: warehouse.rows(f"SELECT * FROM {warehouse.relation(name)}")
        for name in ("aliased", "by_macro", "unwatched")
    }
    assert rows == {"aliased": [(1, None, 5)], "by_macro": [(3,)], "unwatched": [(1,)]}
    assert lineage() == before

    # The manifest now holds the protected SQL.
    nights.accept(manifest=manifest)
    changes, impacts = drift()
    served = {model.model: model.default for model in impacts["default_served"].models}
    assert changes == ["orders.note default_served"]
    assert served == dict.fromkeys(("aliased", "inlined", "staged"), "NULL") | {"guarded": "'__MISSING__'"}

    # A column that is back is read at once, and a test that fails on data still stops the models.
    warehouse.run(f"ALTER TABLE {table} ADD note text")
    statuses = build("build", "--select", "source:raw.orders", "staged")
    assert (statuses["source_not_null_raw_orders_note"], statuses["staged"]) == ("fail", "skipped")


@pytest.mark.warehouses("duckdb")
def test_python_and_the_macros_agree_on_which_reads_are_protected(warehouse):
    cases = {
        f"select * FROM {ORDERS}": "plain",
        f"select * from {ORDERS}\n{{% if is_incremental() %}} where a {{% endif %}}": "plain",
        f'select * from t, {{{{- source("raw","orders") -}}}} /* x */ as o join {ORDERS} wherever on 1': "aliased",
        f"select * from {ORDERS} o join {{{{ dbt_utils.star(source('raw', 'other')) }}}}": "aliased",
        f"select * from {ORDERS} o union all select * from {ORDERS}": None,
        f"select {{{{ dbt_utils.star(source('raw', 'orders')) }}}} from {ORDERS}": None,
        f"select '{ORDERS}' as origin from {ORDERS}": None,
        f"select * from {ORDERS} tablesample system (1)": None,
        f"select _PARTITIONTIME from {ORDERS}": None,
        f"select * from {ORDERS} join {{{{ source('raw', name) }}}}": None,
        "{{ a_macro_that_reads_it() }}": None,
    }
    for style_of in (read_style, Macros(warehouse, "profiles")._read_style):
        assert {code: style_of(code, {}, "raw", "orders") for code in cases} == cases
        assert style_of(f"select * from {ORDERS}", {"post-hook": f"delete from {ORDERS}"}, "raw", "orders") is None

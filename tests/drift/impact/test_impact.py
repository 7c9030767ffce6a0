"""The blast radius of a change, on manifests that real dbt wrote."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.drift import detect_drift, take_profile
from airflow_dbt_audit.drift.impact.assess import assess_impact
from airflow_dbt_audit.drift.impact.effects import TracedChange
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.drift_wording import headline
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect
from tests.support.manifests import moved_to, shop_manifest

ACCOUNT = Relation("warehouse", "raw", "account")
SOURCE = "{{ source('sfdc', 'account') }}"
SAFE_LIST = "{{ airflow_dbt_audit.safe_select_list_from_profiles('account', 'a', ['tier']) }}"
#: Each of these bears on account.tier, or only looks as if it did.
TIER_MODELS = {
    "everything": f"with a as (select * from {SOURCE}) select * from a",
    "again": "select e.*, 1 as one from {{ ref('everything') }} e",
    "far_reader": "select count(*) from {{ ref('again') }} group by tier",
    "far_bystander": "select id from {{ ref('again') }}",
    "accumulated": f"{{{{ config(materialized='incremental') }}}} select * from {SOURCE}",
    "stacked": f"select * from {SOURCE} union all select 1, 'a', 'b', 'c'",
    "excluding": f"select * exclude (tier) from {SOURCE}",
    "lookalike": f"with a as (select * from {SOURCE}) select 'tier' as tier, id as tier_id from a -- tier",
    "guarded": f"select {SAFE_LIST} from {SOURCE} a",
    "half_guarded": f"select {SAFE_LIST} from {SOURCE} a where a.tier > ''",
    "wrapped": "select * from {{ airflow_dbt_audit.safe_source(source('sfdc', 'account'), ['tier'], "
    "allow_missing_table=true) }} a where tier > ''",
    "inlined": f"{{{{ config(materialized='ephemeral') }}}} select * from {SOURCE}",
    "through_inlined": "select tier from {{ ref('inlined') }}",
    "hard_coded": "select tier from raw.account",
    "unreadable": f"select id from {SOURCE} where ((",
    "introspecting": f"{{% set found = adapter.get_columns_in_relation(source('sfdc', 'account')) %}} "
    f"select id from {SOURCE}",
    "field_reader": "select name.first from {{ ref('everything') }}",
    "other_field_reader": "select name.last from {{ ref('everything') }}",
    "renaming": "select name as person from {{ ref('everything') }}",
    "renamed_field_reader": "select person.first from {{ ref('renaming') }}",
}


@pytest.fixture(scope="module")
def shop():
    return load_manifest(shop_manifest())


@pytest.fixture(scope="module")
def tiers():
    return load_manifest(shop_manifest({f"models/{name}.sql": sql for name, sql in TIER_MODELS.items()}))


def impact_of(manifest, column, change="column_missing", severity="breaking", table=ACCOUNT, usage=None):
    [impact] = assess_impact([TracedChange(table, column, change, severity)], manifest, DuckDBDialect(), usage)
    return impact


def fates(impact):
    return {model.model: f"{model.status} by {model.evidence}" for model in impact.models}


def test_a_lost_column_lists_who_breaks_who_is_protected_and_all_below(shop):
    impact = impact_of(shop, "region")
    assert list(fates(impact).items()) == [("old_report", "breaks by column"), ("stg_accounts", "protected by column")]
    assert impact.descendants == ("customers.v1", "customers.v2", "customers.v3", "int_orders", "orders", "revenue")
    assert headline("account.region is gone", impact) == (
        "account.region is gone; it feeds 2 models (1 will break, 1 protected), 6 more downstream "
        "and 1 exposure (Revenue)."
    )


def test_a_test_on_the_source_stops_even_protected_models(shop):
    assert headline("Gone", impact_of(shop, "ID")).endswith(
        "1 dbt test will fail (source_unique_sfdc_account_id), and dbt build will skip every model below the source."
    )
    assert impact_of(shop, None, "table_missing").failing_tests == ("source_unique_sfdc_account_id",)
    assert impact_of(shop, "id", "type_widened", "info").failing_tests == ()


def test_a_required_column_is_not_protected(shop):
    assert fates(impact_of(shop, "id")) == dict.fromkeys(
        ["account_history", "old_report", "stg_accounts"], "breaks by column"
    )


@pytest.mark.parametrize(
    ("arguments", "change", "fate"),
    [
        ("['level'], renames={'level': 'TIER'}", "column_missing", "protected"),
        ("['level'], renames={'level': 'tier'}", "type_changed", "may_break"),
        ("['level'], renames={'level': 'tier'}, required_columns=['level']", "column_missing", "breaks"),
        ("['tier'], renames={'tier': 'level'}, required_columns=['tier']", "column_missing", "protected"),
        ("['id'], required_columns=['tier']", "column_missing", "breaks"),
        ("['tier'], required_columns=['tier']", "case_changed", "protected"),
    ],
)
def test_renames_and_required_columns_are_followed(tmp_path, arguments, change, fate):
    content = json.loads(Path(shop_manifest(compiled=False)).read_text())
    [model] = [node for node in content["nodes"].values() if node["name"] == "stg_accounts"]
    model["raw_code"] = f"from {{{{ airflow_dbt_audit.safe_source(source('sfdc', 'account'), {arguments}) }}}}"
    (path := tmp_path / "manifest.json").write_text(json.dumps(content))
    assert fates(impact_of(load_manifest(path), "tier", change))["stg_accounts"] == f"{fate} by table"


def test_the_safe_select_does_not_protect_from_a_new_type(shop):
    assert set(fates(impact_of(shop, "region", "type_changed")).values()) == {"may_break by column"}
    assert set(fates(impact_of(shop, "region", "type_widened", "info")).values()) == {"affected by column"}


def test_what_no_model_uses_has_no_impact(shop):
    impact = impact_of(shop, "spare")
    assert (impact.models, impact.descendants, impact.exposures) == ((), (), ())
    assert headline("It is gone", impact) == "It is gone; no model uses it."
    assert headline("Gone", replace(impact, exposures=("Sales",))).endswith("its table feeds 1 exposure (Sales).")


def test_a_table_that_is_known_only_by_its_bare_name_is_found(shop):
    assert impact_of(shop, "REGION", table=Relation("", "", "account")) == impact_of(shop, "region")


def test_a_column_is_followed_through_stars_and_never_matched_as_text(tiers):
    assert fates(impact_of(tiers, "tier")) == {
        "old_report": "breaks by column",
        "everything": "affected by star",
        "again": "affected by star",
        "far_reader": "breaks by column",
        "accumulated": "may_break by star",
        "stacked": "may_break by star",
        "excluding": "breaks by column",
        "guarded": "protected by column",
        "half_guarded": "breaks by column",
        "wrapped": "protected by column",
        "inlined": "affected by star",
        "through_inlined": "breaks by column",
        "hard_coded": "breaks by column",
        "unreadable": "may_break by table",
        "introspecting": "may_break by table",
    }


def test_a_lost_field_breaks_only_models_that_name_it(tiers):
    found = fates(impact_of(tiers, "name.first"))
    assert [name for name, fate in found.items() if fate.startswith("breaks")] == [
        "field_reader",
        "renamed_field_reader",
    ]
    assert "other_field_reader" not in found


def test_a_lost_table_breaks_all_its_readers_but_those_that_allow_for_it(tiers):
    found = fates(impact_of(tiers, None, "table_missing"))
    assert {name: fate for name, fate in found.items() if fate != "breaks by table"} == {
        "wrapped": "protected by table"
    }
    assert {"everything", "guarded", "through_inlined"} <= set(found)


def test_changes_that_are_assessed_together_do_not_mix(tiers):
    changes = [
        TracedChange(ACCOUNT, column, "column_missing", "breaking") for column in ("tier", "region", "name.first")
    ]
    assert assess_impact(changes, tiers, DuckDBDialect()) == [impact_of(tiers, each.column) for each in changes]


def test_without_compiled_sql_models_are_judged_by_table_and_the_alert_says_so():
    impact = impact_of(load_manifest(shop_manifest(compiled=False)), "region")
    assert fates(impact) == {
        "account_history": "may_break by table",
        "old_report": "may_break by table",
        "stg_accounts": "protected by table",
    }
    assert "(2 may break, 1 protected; judged by table)" in headline("It is gone", impact)


def usage_of(**users):
    place = {"database": "warehouse", "schema": "main", "user_queries": 5}
    models = [{**place, "name": name, "users": names, "user_count": len(names)} for name, names in users.items()]
    return {"kind": "usage", "models": models}


def test_each_person_who_reads_the_models_or_their_descendants_counts_once(shop):
    usage = usage_of(fct_orders=["ann", "bo"], old_report=["bo", "cy"], stg_orders=["di"])
    impact = impact_of(shop, "region", usage=usage)
    assert (impact.people, impact.queries) == (3, 10)
    assert headline("It is gone", impact).endswith("; 3 people queried them.")


def test_people_are_not_known_where_the_usage_result_does_not_tell(shop):
    assert impact_of(shop, "region", usage=usage_of(stg_orders=["di"])).people is None
    assert headline("Gone", impact_of(shop, "region", usage=usage_of(revenue=[]))).endswith("; 5 queries read them.")


@pytest.mark.parametrize("usage", ["{'kind': 'usage'}", {"kind": "drift"}, 5])
def test_anything_but_a_usage_result_is_refused(shop, usage):
    with pytest.raises(InputError, match="usage must be a result of check_usage"):
        impact_of(shop, "region", usage=usage)


def test_the_drift_alert_leads_with_the_impact(warehouse, tmp_path):
    manifest = moved_to(warehouse, shop_manifest(), tmp_path / "manifest.json")
    profiles = warehouse.relation("profiles")
    for columns in ("id int, name text, tier text, region text", "id int, name text, tier text"):
        take_profile(warehouse.hook, profile_table=profiles, tables=[warehouse.create_table("account", columns)])
    result = detect_drift(warehouse.hook, profile_table=profiles, manifest=manifest)
    assert "it feeds 2 models (1 will break, 1 protected)" in result.summary.splitlines()[0]
    assert result.to_dict()["changes"][0]["impact"]["exposures"] == ["Revenue"]

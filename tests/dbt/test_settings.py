"""`meta.audit`, in manifests that real dbt wrote."""

import shutil

import jsonschema
import pytest
import yaml

from airflow_dbt_audit.dbt.manifest import load_manifest, node_of
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.dbt.settings_masks import covered_columns
from airflow_dbt_audit.dbt.settings_schema import SCHEMA_PATH, schema_text
from airflow_dbt_audit.errors import InputError
from tests.support.manifests import dbt_release, manifest_of, write_project

ROW = "select 1 as id"
PROJECT = {
    "dbt_project.yml": """
name: shop
profile: shop
models:
  shop:
    marts:
      +meta: {audit: {compare: {mask_columns: [ssn], exclude_columns: [loaded_at]}}}
    solo:
      +meta: {audit: {compare: {mask_columns: iban}}}
""",
    **{f"models/marts/{name}.sql": ROW for name in ("inherits", "own")},
    "models/solo/alone.sql": "{{ config(meta={'audit': {'enabled': false}}) }} " + ROW,
    "models/plain.sql": ROW,
    "models/downstream.sql": "select * from {{ ref('own') }}",
    "models/schema.yml": """
version: 2
models:
  - name: own
    config:
      meta:
        audit: {compare: {tolerance: {amount: 0.01}}, compare_to: legacy.own, usage: {keep: year-end close}}
    columns:
      - {name: email, meta: {audit: {mask: true, usage: {num_units: 2, time_unit: days}}}}
  - name: alone
    config: {meta: {audit: {compare: {mask_columns: [phone]}}}}
sources:
  - name: raw
    meta: {audit: {drift: {null_rates: true, value_sets: [status]}, compare: {mask_columns: [card]}}}
    tables: [{name: orders}, {name: scratch, meta: {audit: {enabled: false}}}]
""",
}


@pytest.fixture
def manifest():
    schema = yaml.safe_load(PROJECT["models/schema.yml"])
    if dbt_release() >= (2, 0):
        # dbt 2 takes meta only under config, where dbt 1.7 ignores a column's.
        for described in (*schema["models"][0]["columns"], *schema["sources"], schema["sources"][0]["tables"][1]):
            described["config"] = {"meta": described.pop("meta")}
    return load_manifest(manifest_of({**PROJECT, "models/schema.yml": yaml.safe_dump(schema)}, compiled=False))


def settings(manifest, name):
    return settings_of(manifest, node_of(name if "(" in name else f"ref('{name}')", manifest))


def test_the_nearest_audit_replaces_the_others_as_in_dbt(manifest):
    own = settings(manifest, "own")
    assert settings(manifest, "inherits").compare == {"mask_columns": ("ssn",), "exclude_columns": ("loaded_at",)}
    assert (own.compare, own.compare_to) == ({"tolerance": {"amount": 0.01}}, "legacy.own")
    assert (own.usage, own.columns["email"].usage) == ({"keep": "year-end close"}, {"num_units": 2, "time_unit": "day"})
    assert settings(manifest, "source('raw', 'orders')").drift == {"null_rates": True, "value_sets": ("status",)}
    names = ("plain", "alone", "source('raw', 'scratch')")
    assert [settings(manifest, name).enabled for name in names] == [True, False, False]


def test_masks_outlast_a_nearer_audit_and_reach_what_is_built_from_them(manifest):
    masks = {name: settings(manifest, name).masks for name in ("own", "inherits", "downstream", "plain")}
    assert masks == {"own": ("email", "ssn"), "inherits": ("ssn",), "downstream": ("email", "ssn"), "plain": ()}
    assert settings(manifest, "source('raw', 'scratch')").masks == ("card",)


def test_masks_that_dbt_left_out_of_the_manifest_are_found_in_the_project(manifest, tmp_path):
    (write_project(tmp_path, PROJECT) / "target").mkdir()
    beside = load_manifest(shutil.copy(manifest.file, tmp_path / "target" / "manifest.json"))
    assert settings(beside, "alone").masks == ("iban", "phone")
    assert settings(beside, "own").masks == ("email", "ssn")


@pytest.mark.parametrize(
    ("mask", "covered"),
    [
        *((typed, ["SSN"]) for typed in ("snn", "sns", "ss", ' "ssn" ')),
        ("nmae", ["name"]),
        ("name", ["name"]),
        ("firstname", ["first_name"]),
        ("address.street", ["address"]),
        ("ip", []),
        ("phone", []),
    ],
)
def test_a_mask_that_names_no_column_covers_what_it_may_mean(mask, covered):
    assert covered_columns([mask], ["id", "SSN", "name", "game", "first_name", "address"]) == covered


def test_a_misspelt_key_still_masks_what_is_built_from_its_node(manifest):
    own = manifest.content["nodes"]["model.shop.own"]
    own["config"]["meta"]["audit"] = {"compar": {"mask_colums": ["phone"]}}
    own["columns"] = {"email": {"meta": {"audit": {"maks": True}}}}
    assert {"email", "phone"} <= set(settings(manifest, "downstream").masks)


MISTAKES = [
    ({"compar": {}}, "meta.audit has no key 'compar'. Nearest: compare,"),
    (
        {"compare": {"exlude_columns": ["a"]}},
        "meta.audit.compare has no key 'exlude_columns'. Nearest: exclude_columns",
    ),
    ({"compare": {"b_relation": "other"}}, "has no key 'b_relation'"),
    ({"compare": {"depth": "deep"}}, "In meta.audit.compare, depth must be one of"),
    ({"drift": {"null_rate": True}}, "Nearest: null_rates"),
    ({"usage": {"keep": True}}, "keep must be text"),
    (False, "meta.audit must be a dictionary"),
]


@pytest.mark.parametrize(("audit", "message"), MISTAKES)
def test_a_mistake_is_an_error_for_its_node_alone_and_for_the_editor(manifest, audit, message):
    manifest.content["nodes"]["model.shop.own"]["config"]["meta"]["audit"] = audit
    with pytest.raises(InputError, match=r"the model own .* models/schema\.yml") as error:
        settings(manifest, "own")
    assert message in str(error.value)
    assert "email" in settings(manifest, "downstream").masks
    assert not editor().is_valid({"models": [{"name": "own", "config": {"meta": {"audit": audit}}}]})


def test_a_mistake_on_a_column_names_it(manifest):
    column = manifest.content["nodes"]["model.shop.own"]["columns"]["email"]
    column["config"] = {"meta": {"audit": {"maks": True}}}
    with pytest.raises(InputError, match=r"the column email of the model own .* Nearest: mask"):
        settings(manifest, "own")
    assert not editor().is_valid({"models": [{"columns": [column]}]})


def editor():
    return jsonschema.Draft7Validator(yaml.safe_load(SCHEMA_PATH.read_text()))


def test_the_schema_is_current_and_takes_a_right_project():
    assert SCHEMA_PATH.read_text() == schema_text(), "To rewrite the schema, run: make manual"
    for name in ("dbt_project.yml", "models/schema.yml"):
        editor().validate(yaml.safe_load(PROJECT[name]))

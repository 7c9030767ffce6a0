"""What counts as changed, on manifests that real dbt wrote."""

import json

import pytest

from airflow_dbt_audit.compare import plan_change_audit
from airflow_dbt_audit.errors import InputError
from tests.support.manifests import PROJECT_FILE, manifest_of, shop_manifest

pytestmark = pytest.mark.slow

EPHEMERAL = "{{ config(materialized='ephemeral') }} "
READS_VAR = "select {{ var('%s') }} as id from {{ ref('untouched') }}"
SOURCES = "sources: [{name: raw, tables: [{name: steady}, {name: moved, identifier: %s}]}]"
VERSIONS = "models: [{name: people, latest_version: %d, versions: [{v: 1}, {v: 2}]}]"
SETTINGS = """
vars: {rate: %d, steady: 1}
models:
  shop:
    reconfigured: {+materialized: %s}
    retagged: {+tags: [%s]}
"""
BEFORE = {
    "dbt_project.yml": PROJECT_FILE + SETTINGS % (1, "view", "old"),
    "macros/outer.sql": "{% macro outer() %}{{ inner() }}{% endmacro %}",
    "macros/inner.sql": "{% macro inner() %}1{% endmacro %}",
    "seeds/codes.csv": "id\n1\n",
    "models/sources.yml": SOURCES % "here",
    "models/versions.yml": VERSIONS % 1,
    "models/exposures.yml": "exposures: [{name: board, type: dashboard, owner: {name: x}, depends_on: [ref('child')]}]",
    **{
        f"models/{name}.sql": sql
        for name, sql in {
            **dict.fromkeys(["edited", "reconfigured", "retagged", "removed", "switched_off"], "select 1 as id"),
            **dict.fromkeys(["people_v1", "people_v2", "inlined"], "select 1 as id"),
            "untouched": "select *\nfrom {{ source('raw', 'steady') }}\n",
            "between": EPHEMERAL + "select * from {{ ref('edited') }}",
            "child": "select * from {{ ref('between') }}",
            "uses_macro": "select {{ outer() }} as id",
            "uses_var": READS_VAR % "rate",
            "uses_steady_var": READS_VAR % "steady",
            "uses_seed": "select * from {{ ref('codes') }}",
            "uses_source": "select * from {{ source('raw', 'moved') }}",
            "uses_latest": "select * from {{ ref('people') }}",
        }.items()
    },
}
AFTER = BEFORE | {
    "dbt_project.yml": PROJECT_FILE + SETTINGS % (2, "table", "new"),
    "macros/inner.sql": "{% macro inner() %}2{% endmacro %}",
    "seeds/codes.csv": "id\n2\n",
    "models/sources.yml": SOURCES % "there",
    "models/versions.yml": VERSIONS % 2,
    "models/untouched.sql": BEFORE["models/untouched.sql"].replace("\n", "\r\n"),
    "models/edited.sql": "select 2 as id",
    "models/inlined.sql": EPHEMERAL + "select 1 as id",
    "models/removed.sql": None,
    "models/switched_off.sql": "{{ config(enabled=false) }} select 1 as id",
    "models/added.sql": "select * from {{ ref('edited') }}",
}


@pytest.fixture(scope="module")
def manifests():
    return manifest_of(BEFORE, schema="prod"), manifest_of(AFTER, schema="dev")


def compared(plan):
    return {model["model"] for model in plan["models"] if model["map_index"] is not None}


def test_each_kind_of_change_is_found_with_its_reason_and_nothing_else(manifests):
    plan = plan_change_audit(*manifests)

    assert {model["model"]: (model["change"], *model["reasons"]) for model in plan["models"]} == {
        "edited": ("changed", "code"),
        "between": ("downstream", "reads edited"),
        "child": ("downstream", "reads between"),
        "reconfigured": ("changed", "config materialized"),
        "uses_macro": ("changed", "macro inner"),
        "uses_var": ("changed", "vars"),
        "codes": ("changed", "seed data"),
        "uses_seed": ("downstream", "reads codes"),
        "uses_source": ("downstream", "reads raw.moved"),
        "uses_latest": ("changed", "refs point elsewhere"),
        "inlined": ("changed", "code", "config materialized"),
        "added": ("new",),
        "removed": ("deleted",),
        "switched_off": ("deleted", "disabled"),
    }
    assert plan["exposures"] == ["board"]


def test_only_models_with_a_relation_on_both_sides_are_compared(manifests):
    plan = json.loads(json.dumps(plan_change_audit(*manifests)))

    listed = {model["model"]: model for model in plan["models"]}
    assert set(listed) - compared(plan) == {"added", "removed", "switched_off", "between", "inlined"}
    assert "is now ephemeral" in listed["inlined"]["skipped"]
    for name in compared(plan):
        reference = f"ref('shop', '{name}')"
        assert plan["comparisons"][listed[name]["map_index"]] == {"a_relation": reference, "b_relation": reference}


def test_another_target_or_dbt_command_is_no_change():
    plan = plan_change_audit(shop_manifest(), shop_manifest(compiled=False, schema="dev"))
    assert (plan["models"], plan["comparisons"], plan["warnings"]) == ([], [], [])


def test_models_can_be_included_excluded_and_given_options(manifests):
    usual = compared(plan_change_audit(*manifests))
    options = {"*": {"sample_limit": 0}, " Child": {"primary_key": "id", "sample_limit": 1}}

    plan = plan_change_audit(
        *manifests, include_models=["untouched", "people.v1"], exclude_models="edit*", model_options=options
    )

    assert compared(plan) == usual - {"edited"} | {"untouched", "uses_steady_var", "people.v1"}
    given = {each["a_relation"]: (each["sample_limit"], each.get("primary_key")) for each in plan["comparisons"]}
    assert (given["ref('shop', 'child')"], given["ref('shop', 'codes')"]) == ((1, "id"), (0, None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude_models": ["chlid"]}, "exclude_models names 'chlid'.*Nearest: child"),
        ({"model_options": {"child": "id"}}, "must be a dictionary"),
        ({"model_options": {"child": {"a_relation": "x"}}}, "cannot set a_relation"),
    ],
)
def test_wrong_options_are_refused(manifests, options, message):
    with pytest.raises(InputError, match=message):
        plan_change_audit(*manifests, **options)


def test_manifests_of_two_projects_are_refused(manifests):
    other = manifest_of({"dbt_project.yml": "name: other\nprofile: shop\n"}, compiled=False)
    with pytest.raises(InputError, match="two dbt projects, 'shop' and 'other'"):
        plan_change_audit(manifests[0], other)


def test_what_cannot_be_seen_is_warned_of():
    manifest = manifest_of({"seeds/large.csv": "id\n" + "1234567\n" * 140_000}, compiled=False)
    same_file, large_seed = plan_change_audit(manifest, manifest)["warnings"]
    assert "the same file" in same_file
    assert "a change to large cannot be seen" in large_seed

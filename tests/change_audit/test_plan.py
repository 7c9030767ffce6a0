"""What counts as changed, on manifests that real dbt wrote."""

import json
import shutil

import pytest

from airflow_dbt_audit.compare import plan_change_audit
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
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


def test_one_manifest_given_twice_is_warned_of(manifests, tmp_path):
    copy = shutil.copy(manifests[0], tmp_path)
    for second in (manifests[0], copy):
        assert "the same file" in plan_change_audit(manifests[0], second)["warnings"][0]


@pytest.mark.parametrize("side", ["a_manifest", "b_manifest"])
def test_a_manifest_without_models_is_refused(manifests, side):
    empty = edited(manifests[0], lambda content: content["nodes"].clear())
    with pytest.raises(InputError, match=f"{side} .* has no models"):
        plan_change_audit(**{"a_manifest": manifests[0], "b_manifest": manifests[0], side: empty})


def edited(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    return Manifest(content, "edited.json")


def reasons_after(manifests, edit):
    """Why each model is planned, after `edit(content, 1)` of production's manifest and `edit(content, 2)` of a copy."""
    sides = [edited(manifests[0], lambda content, number=number: edit(content, number)) for number in (1, 2)]
    return {model["model"]: "; ".join(model["reasons"]) for model in plan_change_audit(*sides)["models"]}


def model_in(content, name="retagged"):
    return content["nodes"][f"model.shop.{name}"]


@pytest.mark.parametrize(("enforced", "expected"), [(True, {"retagged": "contract"}), (False, {})])
def test_a_columns_type_counts_where_a_contract_casts_to_it(manifests, enforced, expected):
    def edit(content, number):
        model_in(content)["contract"]["enforced"] = enforced
        model_in(content)["columns"] = {"id": {"name": "id", "data_type": f"numeric(10,{number})"}}

    assert reasons_after(manifests, edit) == expected


def test_a_foreign_key_that_names_the_targets_schema_is_no_change(manifests):
    def edit(content, number):
        model_in(content).update(schema=f"target{number}", contract={"enforced": True})
        model_in(content)["constraints"] = [{"type": "foreign_key", "expression": f"target{number}.people (id)"}]

    assert reasons_after(manifests, edit) == {}


@pytest.mark.parametrize(
    ("part", "reason"), [("raw_code", "code"), ("returns", "arguments or result type"), ("description", None)]
)
def test_a_changed_function_reaches_its_callers_and_theirs(manifests, part, reason):
    def edit(content, number):
        function = {"resource_type": "function", "package_name": "shop", "raw_code": "x", "config": {}}
        changed = {part: {"data_type": f"numeric({number})"} if part == "returns" else f"x * {number}"}
        content["functions"] = {
            "function.shop.fee": function | {"unique_id": "function.shop.fee", "name": "fee"} | changed,
            "function.shop.net": function | {"unique_id": "function.shop.net", "name": "net", "raw_code": "fee(x)"},
        }
        model_in(content)["depends_on"]["nodes"] = ["function.shop.fee"]
        model_in(content, "removed")["raw_code"] = "select main.NET(1) as id"

    expected = {"retagged": f"calls the function fee ({reason})", "removed": "calls the function net"}
    assert reasons_after(manifests, edit) == (expected if reason else {})


def add_hook(content, code, phase="start", package="shop", place=0):
    unique_id = f"operation.{package}.{package}-on-run-{phase}-{place}"
    entry = {"unique_id": unique_id, "resource_type": "operation", "package_name": package, "name": "hook"}
    content["nodes"][unique_id] = entry | {"raw_code": code}


@pytest.mark.parametrize(
    ("code", "phase", "package", "expected"),
    [
        ("grant usage on schema x to role_N", "start", "shop", set()),
        ("insert into audit.runs values (N, '{{ env_var(\"USER\") }}')", "start", "shop", set()),
        ("update {{ ref('uses_macro') }} set id = N", "end", "shop", {"uses_macro"}),
        ("delete from raw.here where id = N", "start", "shop", {"uses_source"}),
        ("call upload_results(N)", "end", "monitoring", set()),
        ("call upload_results('{{ var(\"x\") }}')", "end", "shop", set()),
        ("call mask_columns(N)", "end", "shop", "all"),
        ("{{ log('Run N on ' ~ target.name, info=true) }}", "start", "shop", set()),
        ("{{ log('Run N') }} {% do run_query(var('sql')) %}", "start", "shop", "all"),
        ("call prepare('{{ var(\"x\") }}')", "start", "monitoring", set()),
        ("call prepare('{{ var(\"x\") }}')", "start", "shop", "all"),
        ("set timezone = 'Etc/GMT+N'", "start", "monitoring", "all"),
    ],
)
def test_a_project_hook_touches_only_what_it_can_write(manifests, code, phase, package, expected):
    found = reasons_after(
        manifests, lambda content, number: add_hook(content, code.replace("N", str(number)), phase, package)
    )
    everything = {node.label for node in load_manifest(manifests[0]).of_kind("model", "seed")}
    assert set(found) == (everything if expected == "all" else expected)


def test_a_hook_that_only_moved_down_is_no_change_but_one_that_is_gone_is(manifests):
    def shift(content, number):
        for place, code in enumerate(["analyze", "set timezone = 'UTC'"][2 - number :]):
            add_hook(content, code, place=place)

    assert reasons_after(manifests, shift) == {}
    assert "uses_macro" in reasons_after(
        manifests, lambda content, number: number == 1 and add_hook(content, "call x()")
    )


def test_a_hook_that_logs_every_model_links_none_of_them(manifests):
    def edit(content, number):
        for node in content["nodes"].values():
            node["config"]["post-hook"] = [{"sql": "insert into audit.runs values ('{{ this }}')"}]
        model_in(content)["raw_code"] = f"select {number}"

    assert reasons_after(manifests, edit) == {"retagged": "code"}


def test_a_source_that_a_var_moves_reaches_its_readers(manifests):
    def edit(content, number):
        content["sources"]["source.shop.raw.moved"].update(schema=f"raw{number}", relation_name=f"raw{number}.here")

    assert reasons_after(manifests, edit) == {"uses_source": "reads raw.moved"}


def test_a_source_over_a_models_table_passes_its_change_on(manifests):
    def edit(content, number):
        content["sources"]["source.shop.raw.moved"].update(schema="prod", identifier="retagged")
        model_in(content)["raw_code"] = f"select {number}"

    assert reasons_after(manifests, edit) == {"retagged": "code", "uses_source": "reads raw.moved"}


def test_a_column_is_optional_only_where_a_pattern_names_it(manifests):
    options = {"*": {"exclude_columns": ["_loaded_at"], "tolerance": {"fee": 1}}, "child": {"tolerance": {"fee": 2}}}
    comparisons = plan_change_audit(*manifests, model_options=options)["comparisons"]
    optional = {each["a_relation"]: each["optional_columns"] for each in comparisons}
    assert optional["ref('shop', 'child')"] == ["_loaded_at"]
    assert optional["ref('shop', 'codes')"] == ["_loaded_at", "fee"]


def test_a_source_that_follows_the_target_is_no_change(manifests):
    def edit(content, number):
        model_in(content)["schema"] = f"target{number}"
        source = content["sources"]["source.shop.raw.moved"]
        source.update(schema=f"target{number}_raw", relation_name=f"warehouse.target{number}_raw.here")

    assert reasons_after(manifests, edit) == {}


def test_a_call_that_is_dispatched_elsewhere_is_a_change(manifests):
    def edit(content, number):
        content["macros"]["macro.shop.outer"]["depends_on"]["macros"] = [f"macro.package_{number}.default__outer"]

    assert reasons_after(manifests, edit) == {"uses_macro": "macro outer"}

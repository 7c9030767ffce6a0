"""A change audit says where each difference starts, and passes only those that were expected."""

import json
import shutil

import pytest

from airflow_dbt_audit.compare import compare, plan_change_audit, run_change_audit, summarize_change_audit
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks import get_dbt_hook
from tests.change_audit.pull_request import build_pull_request
from tests.support.manifests import dbt_release, manifest_of, moved_to

pytestmark = pytest.mark.slow

AMOUNT = "stg_payments.amount"
HEIRS = {
    *("passes_on", "totals", "filtered", "joined", "grouped", "keyless", "reads_keyless", "through_ephemeral"),
    *("commented", "incremental"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return build_pull_request(tmp_path_factory.mktemp("pull_request"))


@pytest.fixture(scope="module")
def manifests(project):
    return {"a_manifest": project / "prod/manifest.json", "b_manifest": project / "target/manifest.json"}


@pytest.fixture(scope="module")
def hook(project):
    return get_dbt_hook(project, profiles_dir=project)


@pytest.fixture(scope="module")
def audit(hook, manifests):
    """Audit some models without explanations, which take time."""

    def run(select, model_options=None, **arguments):
        options = {"*": {"explain": False}, **(model_options or {})}
        return by_name(run_change_audit(hook, **manifests, select=select, model_options=options, **arguments))

    return run


@pytest.fixture(scope="module")
def whole(hook, manifests):
    return run_change_audit(hook, **manifests)


def by_name(result):
    return {model.model: model for model in result.models}


def expected(models):
    return {name for name, model in models.items() if model.expected and model.status == "passed"}


def failed(models):
    return {name for name, model in models.items() if model.status == "failed"}


@pytest.mark.parametrize(
    ("name", "cause", "caused_by"),
    [
        ("stg_payments", "own", [AMOUNT]),
        *((name, "inherited", [AMOUNT]) for name in sorted(HEIRS)),
        ("other_columns", None, []),
        ("own", "own", ["own.status"]),
        ("both", "both", ["both.status", AMOUNT]),
        ("same_column", "both", ["same_column.amount", AMOUNT]),
        ("own_filter", "both", ["own_filter.*", "own_filter.amount", AMOUNT]),
        ("keyless_own", "both", ["keyless_own.status", AMOUNT]),
        ("reads_own", "inherited", ["both.status", AMOUNT]),
        ("hooked", "unknown", [AMOUNT]),
        ("orders", "data", []),
        ("customers", "data", []),
        ("ranked", "data", []),
        ("fees", "inherited", ["int_fees.fee"]),
        ("narrowed", "own", ["narrowed.status"]),
        ("reads_narrowed", "inherited", ["narrowed.status"]),
    ],
)
def test_each_difference_is_traced_to_where_it_starts(whole, name, cause, caused_by):
    model = by_name(whole)[name]
    assert (model.cause, list(model.caused_by)) == (cause, caused_by)


def test_data_that_moved_is_told_from_a_tie_and_can_be_cut_off(whole, audit):
    models = by_name(whole)
    assert "tie" in models["ranked"].cause_detail
    assert "tie" not in models["orders"].cause_detail
    assert "random value" in models["random"].cause_detail
    assert "No changed code accounts for orders" in models["with_new_orders"].cause_detail
    [advice] = [warning for warning in whole.warnings if "same moment" in warning]
    assert "ranked" not in advice
    options = json.loads(advice.partition("model_options=")[2].removesuffix("."))
    assert options == {"orders": {"event_time": "day"}}
    assert audit("orders", options)["orders"].equal


def test_every_format_leads_with_the_causes_and_leads_to_the_rows(whole, project):
    assert whole.summary.splitlines()[1].startswith(f"{AMOUNT} changed; 19 models inherit it; ")
    explanation = by_name(whole)["stg_payments"].explanations[0]
    assert (explanation.pattern, explanation.value) == ("factor", 100)
    for report in (whole.to_text(), whole.to_markdown(), whole.to_html()):
        assert report.index("19 models inherit it") < report.index("100 times") < report.index("worst first")
        assert all(text in report for text in ("warehouse.prod", "warehouse.ci", "compare totals --state"))
        assert "SECRET" not in report
    assert by_name(whole)["narrowed"].missing_columns == ("status",)
    assert type(whole).from_dict(json.loads(json.dumps(whole.to_dict()))) == whole


def test_the_projects_settings_hold(whole):
    models = by_name(whole)
    assert expected(models) == {"declared", "reads_declared"}
    assert (models["switched_off"].status, models["declared"].differing_columns) == ("skipped", ("amount", "email"))
    assert "SECRET" not in json.dumps(whole.to_dict())


@pytest.mark.parametrize(
    "expect", [{"columns": ["AMOUNT"]}, {"where": "currency = 'JPY'"}, {"columns": "amount", "where": "id % 3 = 0"}]
)
def test_what_only_inherits_an_expected_difference_passes_and_nothing_else_does(audit, expect):
    models = audit("stg_payments+", expect={"stg_payments": expect})
    assert expected(models) == {"stg_payments", *HEIRS}
    assert failed(models) == {
        *("own", "both", "same_column", "own_filter", "keyless_own", "reads_own", "random", "keyless_random"),
        *("hooked", "with_new_orders"),
    }
    assert not models["keyless_random"].waivers
    assert "Failed" in models["keyless_own"].detail


@pytest.mark.parametrize("expect", [{"columns": ["status"]}, {"where": "id < 10"}])
def test_an_expect_that_misses_some_differences_passes_no_heir(audit, expect):
    models = audit("stg_payments keyless totals", expect={"stg_payments": expect})
    assert failed(models) == {"stg_payments", "keyless", "totals"}


def test_a_models_own_expect_adds_to_what_it_inherits(audit):
    expect = {
        "stg_payments": {"columns": ["amount"]},
        "both": {"columns": "status"},
        "keyless_own": {"columns": "status"},
    }
    assert not failed(audit("stg_payments both+ keyless_own", expect=expect))
    del expect["stg_payments"]
    assert failed(audit("both+ keyless_own", expect=expect)) == {"both", "reads_own", "keyless_own"}


def test_an_ephemeral_models_column_and_a_dropped_one_can_be_expected(audit):
    models = audit("fees narrowed+", expect={"int_fees": {"columns": "fee"}, "narrowed": {"columns": "status"}})
    assert expected(models) == {"fees", "narrowed", "reads_narrowed"}


@pytest.mark.parametrize("waiver", [{"exclude_columns": ["amount"]}, {"where": "id = 1"}, {"fail_on": "never"}])
def test_a_waiver_upstream_hides_no_cause_and_passes_no_heir(audit, waiver):
    models = audit("stg_payments totals", {"stg_payments": waiver})
    assert (models["stg_payments"].status, failed(models), models["totals"].caused_by) == (
        "passed",
        {"totals"},
        (AMOUNT,),
    )


@pytest.mark.skipif(not (1, 8) <= dbt_release() < (2,), reason="Other versions leave other SQL in the manifest.")
def test_a_var_that_dbt_did_not_compile_is_in_doubt_only_if_its_value_changed(whole, project, manifests, tmp_path):
    models = by_name(whole)
    assert ("steady_var" in models, models["moved_var"].status) == (False, "not_built")
    elsewhere = shutil.copytree(project / "target", tmp_path / "target") / "manifest.json"
    assert "steady_var" in {model["model"] for model in plan_change_audit(manifests["a_manifest"], elsewhere)["models"]}


def test_a_stored_plan_finds_its_manifests_and_passes_no_heir_without_them(hook, manifests, project, tmp_path):
    copied = shutil.copytree(project / "target", tmp_path / "target") / "manifest.json"
    plan = plan_change_audit(
        manifests["a_manifest"], copied, select="stg_payments keyless", expect={"stg_payments": {"columns": "amount"}}
    )
    assert "raw.payments" not in json.dumps(plan)
    outcomes = [compare(hook, **manifests, **each, explain=False).to_dict() for each in plan["comparisons"]]
    assert summarize_change_audit(*json.loads(json.dumps([plan, outcomes]))).passed
    shutil.copy(manifests["a_manifest"], copied)
    models = by_name(summarize_change_audit(plan, outcomes))
    assert (failed(models), models["keyless"].cause) == ({"keyless"}, "unknown")


def test_selectors_narrow_the_audit_and_the_rest_is_listed(audit):
    models = audit(["orders+", "ranked"], exclude="customers")
    assert {name for name, model in models.items() if model.status != "skipped"} == {"orders", "ranked"}
    assert (models["totals"].detail, models["customers"].detail) == ("It is not in select.", "It is in exclude.")
    with pytest.raises(InputError, match="expect names 'order'"):
        audit("orders", expect={"order": {"columns": "day"}})


def test_masks_of_several_entries_add_up(manifests):
    options = {"*": {"mask_columns": "status"}, "totals": {"mask_columns": ["total"]}}
    [given] = plan_change_audit(**manifests, select="totals", model_options=options)["comparisons"]
    assert (given["mask_columns"], given["optional_columns"]) == (["status", "total"], ["status"])


def test_causes_are_traced_in_each_warehouses_sql(warehouse, tmp_path):
    def files(factor):
        models = {
            "stg": f"select 1 as id, 5 * {factor} as amount",
            "mart": "select id, amount as total from {{ ref('stg') }}",
        }
        return {f"models/{name}.sql": "{{ config(unique_key='id') }} " + sql for name, sql in models.items()}

    manifests = {}
    for side, factor, schema in (("a_manifest", 1, warehouse.schema), ("b_manifest", 2, warehouse.new_schema())):
        warehouse.create_table("stg", "id int, amount int", [(1, 5 * factor)], schema=schema)
        warehouse.create_table("mart", "id int, total int", [(1, 5 * factor)], schema=schema)
        manifests[side] = moved_to(warehouse, manifest_of(files(factor)), tmp_path / f"{side}.json", {"main": schema})
    options = {"expect": {"stg": {"columns": ["amount"]}}, "model_options": {"*": {"explain": False}}}
    mart = by_name(run_change_audit(warehouse.hook, threads=1, **manifests, **options))["mart"]
    assert (mart.cause, [each.lower() for each in mart.caused_by], mart.expected) == ("inherited", ["stg.amount"], True)

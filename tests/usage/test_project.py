"""Usage of a whole dbt project, from a manifest that real dbt wrote."""

import pytest

from airflow_dbt_audit.errors import InputError
from tests.support.manifests import moved_to, shop_manifest
from tests.usage.query_logs import BOUNDS, built, by_name, check, create_log, create_models, pick, query

pytestmark = [pytest.mark.slow, pytest.mark.warehouses("duckdb", "postgres", "snowflake")]
BUILT = ["stg_accounts", "stg_orders", "fct_orders", "revenue", "old_report"]


@pytest.fixture
def project(warehouse, tmp_path):
    return moved_to(warehouse, shop_manifest(), tmp_path / "manifest.json")


def test_every_built_model_is_judged_and_only_what_nothing_needs_may_retire(warehouse, project):
    create_models(warehouse, *BUILT)
    log_table = create_log(warehouse, [*BOUNDS, *built(*BUILT), query("select id from {s}.fct_orders")])

    result = check(warehouse, manifest=project, log_table=log_table)

    assert pick(by_name(result), "verdict") == {
        **dict.fromkeys(BUILT, "needed"),
        "fct_orders": "used",
        "old_report": "unused",
    }
    assert [candidate.model for candidate in result.retirement.candidates] == ["old_report"]
    kept = {item.model: item.kept_by for item in result.retirement.kept}
    assert (kept["stg_orders"], kept["revenue"]) == (("descendant",), ("exposure",))
    assert "Not checked" in result.warnings[0]
    assert "Safe to retire" in result.summary
    assert "Safe to retire" in result.to_text()
    assert (
        f"checked only in {warehouse.schema}.".lower() in result.to_markdown().split("```")[0].replace("\\", "").lower()
    )
    assert result.retirement.size_bytes == by_name(result)["old_report"]["size_bytes"]
    assert (result.retirement.size_bytes is None) == (warehouse.name == "duckdb")


def test_ref_finds_an_alias_and_a_view_outside_dbt_keeps_a_model(warehouse, project):
    _, old_report = create_models(warehouse, "fct_orders", "old_report")
    warehouse.create_view("by_hand", f"select id from {old_report}")
    log_table = create_log(warehouse, [*BOUNDS, *built(*BUILT)])

    result = check(warehouse, models=old_report, columns={"ref('orders')": "id"}, manifest=project, log_table=log_table)

    assert pick(by_name(result), "unique_id") == {
        "old_report": "model.shop.old_report",
        "fct_orders": "model.shop.orders",
    }
    assert {item.model: item.kept_by for item in result.retirement.kept}["old_report"] == ("view",)


@pytest.mark.warehouses("duckdb")
@pytest.mark.parametrize(
    "definition",
    ["view reader as select " + "abs(" * 50 + "id" + ")" * 50, "macro reader() as table select id"],
    ids=["view", "macro"],
)
def test_a_definition_that_is_not_resolved_keeps_the_model_that_it_names(warehouse, project, definition):
    [old_report] = create_models(warehouse, "old_report")
    warehouse.run(f"create {definition} from {old_report}")

    result = check(warehouse, manifest=project, log_table=create_log(warehouse, [*BOUNDS, *built(*BUILT)]))

    assert {item.model: item.kept_by for item in result.retirement.kept} == {"old_report": ("view",)}


def test_a_manifest_of_another_target_is_an_error(warehouse, project):
    with pytest.raises(InputError, match="none of the models"):
        check(warehouse, manifest=project, log_table=create_log(warehouse, BOUNDS))

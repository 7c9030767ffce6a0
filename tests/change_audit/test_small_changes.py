"""These changes need no dbt: their manifests hold little more than each model's SQL."""

import pytest

from airflow_dbt_audit.results.compare_findings import PerSide
from tests.change_audit.small_project import audit_change

DOUBLED = "select id, amount [|* 2] as amount, fee from raw.payments"


@pytest.fixture
def audit(duckdb_warehouse, tmp_path):
    def run(models, **arguments):
        result = audit_change(duckdb_warehouse, tmp_path, models, **arguments)
        return result, {model.model: model for model in result.models}

    return run


def test_expected_rows_upstream_hide_no_other_fault(audit):
    _, models = audit(
        {
            "stg": "select id, amount, fee from raw.payments [|where id < 12]",
            "heir": "select * from @stg union all select 0, 0, 0",
            "folded": "with f as (select [fee|max(fee)] as k from raw.payments) "
            "select id, sum(amount) as total from @stg, f group by 1",
            "reordered": "select id, [amount, fee|fee, amount] from @stg",
            "swapped": "select id, amount, fee from @stg where false union all select * from @reordered",
            "by_name": "select id, amount from @stg where false union all select id, amount from @reordered",
            "lost_column": "select n.* from @stg join raw.notes n using (id)",
        },
        before=["create table raw.notes as select id, status from raw.payments"],
        meanwhile=["alter table raw.notes drop status"],
        expect={"stg": {"where": "id = 12"}},
    )
    assert {name for name, model in models.items() if model.expected} == {"stg", "heir", "reordered", "by_name"}
    assert (models["folded"].cause, models["swapped"].cause) == ("both", "unknown")


def test_columns_that_changed_places_in_a_model_that_is_not_compared_are_not_blamed_on_the_data(audit):
    changed = "select id, [amount, fee|fee, amount] from raw.payments"
    reader = "select 0 as id, 0 as amount, 0 as fee union all select * from @stg"
    assert audit({"stg": changed, "reader": reader}, exclude="stg")[1]["reader"].cause == "unknown"


def test_how_a_model_is_stored_is_no_cause(audit):
    configs = {"mart": ({"materialized": "view"}, {"indexes": [{"columns": ["id"]}]})}
    mart = audit({"stg": DOUBLED, "mart": "select * from @stg"}, configs=configs)[1]["mart"]
    assert (mart.change, mart.cause, mart.caused_by) == ("changed", "inherited", ("stg.amount",))


def test_the_causes_count_each_model_once(audit):
    both, own = "select id, amount, fee [|+ 1] as fee from @stg", "select id, fee [|+ 1] as fee from @stg"
    result, _ = audit({"stg": DOUBLED, "heir": "select * from @stg", "twofold": both, "own": own})
    assert result.summary.splitlines()[1] == (
        "stg.amount changed; 2 models inherit it; 1 model also has a change of its own; "
        "1 other model differs for a reason of its own."
    )


def test_a_changed_model_that_select_leaves_out_is_named(audit):
    result, _ = audit({"stg": DOUBLED, "mart": "select id, fee from @stg"}, select="mart")
    assert result.passed
    assert "select leaves out stg, which changed" in result.summary


def test_new_and_deleted_models_have_row_counts(audit):
    changed = {"fresh": "[|from raw.payments limit 5]", "gone": "[from raw.payments|]", "lost": "[select 1|]"}
    result, models = audit(changed, meanwhile=["drop table prod.lost"])
    assert [models[name].row_counts for name in changed] == [PerSide(0, 5), PerSide(12, 0), None]
    assert result.passed
    assert "its rows were not counted" in result.to_markdown()

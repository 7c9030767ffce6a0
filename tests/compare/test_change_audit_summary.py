"""One summary of a change's comparisons, in which no model hides another."""

import json

import pytest

from airflow_dbt_audit.compare import compare, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.errors import AuditError, InputError
from airflow_dbt_audit.results import abridged
from tests.compare.test_change_audit_plan import AFTER, BEFORE
from tests.support.manifests import manifest_of


def plan_of(names):
    models = [
        {"model": name, "unique_id": f"model.shop.{name}", "change": "changed", "reasons": ["code"], "skipped": None}
        | {"a_relation": f"prod.{name}", "b_relation": f"dev.{name}", "map_index": place}
        for place, name in enumerate(names)
    ]
    return {"version": 1, "models": models, "comparisons": [{}] * len(names), "exposures": [], "warnings": []}


@pytest.fixture
def outcome(duckdb_warehouse):
    def of(new_value, **options):
        queries = {"a_query": "SELECT 1 AS id, 'private' AS v", "b_query": f"SELECT 1 AS id, '{new_value}' AS v"}
        return compare(duckdb_warehouse.hook, **queries, primary_key="id", **options).to_dict()

    return of


@pytest.mark.slow
def test_a_plan_drives_real_comparisons(duckdb_warehouse):
    manifests = {"a_manifest": manifest_of(BEFORE, schema="prod"), "b_manifest": manifest_of(AFTER, schema="dev")}
    plan = plan_change_audit(**manifests, exclude_models="uses_*", model_options={"edited": {"primary_key": "id"}})
    duckdb_warehouse.run("CREATE SCHEMA prod", "CREATE SCHEMA dev")
    for table, value in {"edited": 2, "reconfigured": 1, "codes": 1}.items():
        duckdb_warehouse.run(f"CREATE TABLE prod.{table} AS SELECT 1 AS id")
        duckdb_warehouse.run(f"CREATE TABLE dev.{table} AS SELECT {value} AS id")
    outcomes = {}
    for place, arguments in enumerate(plan["comparisons"]):
        try:
            outcomes[place] = compare(duckdb_warehouse.hook, **manifests, **arguments).to_dict()
        except AuditError as error:
            outcomes[place] = {"error": str(error)}

    result = summarize_change_audit(*json.loads(json.dumps([plan, outcomes])))

    assert [(model.model, model.status) for model in result.models[:4]] == [
        ("edited", "failed"),
        ("child", "error"),
        ("codes", "passed"),
        ("reconfigured", "passed"),
    ]
    assert "has no table or view" in result.models[1].detail
    assert result.summary.splitlines()[0] == (
        "Change audit failed: of 14 models, 1 failed, 1 could not be compared, 2 passed, 1 new, 2 deleted, 7 skipped."
    )
    for report in (result.to_text(), result.to_markdown(), result.to_html()):
        assert all(name in report for name in ("edited", "added", "switched_off", "board"))


@pytest.mark.parametrize(
    ("second", "status"), [({"error": "No grant."}, "error"), ({"passed": True}, "error"), (None, "not_reported")]
)
def test_a_model_without_a_comparison_fails_the_audit_and_hides_no_other(outcome, second, status):
    result = summarize_change_audit(plan_of(["first", "second", "third"]), [outcome("private"), second, outcome("x")])
    assert {model.model: model.status for model in result.models} == {
        "first": "passed",
        "second": status,
        "third": "failed",
    }
    assert not summarize_change_audit(plan_of(["only"]), [second]).passed


def test_outcomes_with_their_gaps_closed_are_refused(outcome):
    for outcomes in ([outcome("private")], {2: outcome("private")}):
        with pytest.raises(InputError, match="do not line up with the plan's 2 comparisons"):
            summarize_change_audit(plan_of(["first", "second"]), outcomes)


def test_an_allowed_difference_passes_but_is_told(outcome):
    result = summarize_change_audit(plan_of(["orders"]), {0: outcome("x", fail_on="never")})
    assert (result.passed, result.has_findings) == (True, True)
    assert "| orders | differs, allowed | code | 0 | 1 | 0 | 0 | v |" in result.to_markdown()
    assert "private" not in json.dumps(result.to_dict())


@pytest.mark.parametrize("depth", ["schema", "counts", "checksum"])
def test_shallow_comparisons_are_summed_up_too(outcome, depth):
    assert "| orders |" in summarize_change_audit(plan_of(["orders"]), [outcome("private", depth=depth)]).to_markdown()


def test_no_change_passes():
    result = summarize_change_audit(plan_of([]), {})
    assert (result.passed, result.summary) == (True, "Change audit passed: no model changed.")


def test_a_huge_change_fits_a_comment_and_an_xcom_with_the_worst_first(outcome):
    names = [f"módel_<b>|@team_{number}" for number in range(1024)]
    outcomes = [{"error": "é" * 5000}] * 1023 + [outcome("x")]
    result = summarize_change_audit(plan_of(names), outcomes)

    markdown = result.to_markdown()

    assert 60_000 < len(markdown.encode()) <= 65_536
    assert "team_1023 | failed" in markdown
    assert "more models did not fit" in markdown
    assert "<b>" not in markdown
    assert "@team" not in markdown
    assert all(name in result.to_text() for name in names[-3:])
    assert [model["status"] for model in abridged(result)["models"]] == ["failed"] + ["error"] * 1023

"""One summary of a change's comparisons, in which no model hides another."""

import json
from pathlib import Path

import pytest

from airflow_dbt_audit.compare import compare, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.errors import AuditError, InputError
from airflow_dbt_audit.reports.formats import FORMATS, render
from tests.change_audit.test_plan import AFTER, BEFORE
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
    assert [model.status for model in result.abridged().models] == ["failed"] + ["error"] * 1023


def test_a_report_file_in_markdown_fits_a_comment_too():
    errors = [{"error": f"{number} {'x' * 200}"} for number in range(600)]
    result = summarize_change_audit(plan_of([f"model_{number}" for number in range(600)]), errors)
    assert render(result.to_dict(), "markdown") == result.to_markdown()
    assert "more models did not fit" in result.to_markdown()


ROWS = "SELECT range AS id, 0.0 AS v, 0 AS loaded_at FROM range(400)"


def compared(warehouse, new, **options):
    return compare(warehouse.hook, a_query=ROWS, b_query=new, **{"primary_key": "id", **options}).to_dict()


def everywhere(result):
    """The alert and each format, without Markdown's escapes."""
    return [result.summary, *(render(result.to_dict(), name).replace("\\", "") for name in FORMATS)]


def test_every_format_states_each_models_waivers_and_both_connections(duckdb_warehouse):
    options = {"tolerance": {"v": 0.5}, "exclude_columns": ["loaded_at"], "where": "id != 77"}
    lenient = compared(duckdb_warehouse, "SELECT range AS id, 0.25 AS v, 1 AS loaded_at FROM range(400)", **options)
    lenient["b"]["conn_id"] = "elsewhere"
    result = summarize_change_audit(plan_of(["lenient", "strict"]), [lenient, compared(duckdb_warehouse, f"{ROWS} ")])

    assert result.passed
    assert [len(model.waivers) for model in result.models] == [3, 0]
    assert "| lenient | equal, with waivers |" in result.to_markdown()
    assert "Waived for lenient: v within 0.5." in result.summary
    for report in everywhere(result):
        assert all(text in report for text in ("v within 0.5", "loaded_at left out", "id != 77", "elsewhere"))
        assert duckdb_warehouse.conn_id in report


@pytest.mark.parametrize(("allow", "status"), [(None, "inconclusive"), (["no_rows"], "passed")])
def test_an_inconclusive_model_fails_the_audit_unless_that_is_allowed(duckdb_warehouse, allow, status):
    outcome = compared(duckdb_warehouse, f"{ROWS} WHERE true", where="id = -1", allow=allow)
    result = summarize_change_audit(plan_of(["orders"]), [outcome])
    assert (result.models[0].status, result.passed) == (status, status == "passed")
    told = [each["detail"] for each in (*outcome["inconclusive"], *outcome["waivers"])]
    assert len(told) == 2
    assert all(text in result.to_text() for text in told)


def test_the_models_with_most_of_their_rows_wrong_come_first(duckdb_warehouse):
    one_row = compared(duckdb_warehouse, f"{ROWS} WHERE range > 0")
    outcomes = {f"a_{number}": one_row for number in range(15)} | {
        "v_half": compared(duckdb_warehouse, f"{ROWS} WHERE range < 200", depth="counts"),
        "w_keyless": compared(duckdb_warehouse, ROWS.replace("0.0", "(range < 300)::int"), primary_key=None),
        "x_all": compared(duckdb_warehouse, ROWS.replace("0.0", "1.0")),
        "y_emptied": compared(duckdb_warehouse, f"{ROWS} WHERE false"),
        "z_lost_column": compared(duckdb_warehouse, ROWS.replace(", 0.0 AS v", "")),
    }
    result = summarize_change_audit(plan_of(list(outcomes)), list(outcomes.values()))
    worst = ["x_all", "y_emptied", "z_lost_column", "w_keyless", "v_half"]
    assert [model.model for model in result.models[:6]] == [*worst, "a_0"]
    assert all(name in result.summary for name in worst)


def test_a_join_that_fans_out_shows_both_counts_and_the_side_that_repeats(duckdb_warehouse):
    fanned = compared(duckdb_warehouse, f"{ROWS} UNION ALL {ROWS} WHERE range < 150")
    result = summarize_change_audit(plan_of(["orders"]), [fanned])
    told = "The key repeats in B: 150 keys have 150 rows in A and 300 in B. In all, A has 400 rows and B 550."
    assert all(told in report for report in everywhere(result))


def test_an_optional_column_counts_where_a_table_has_it_and_is_ignored_elsewhere(duckdb_warehouse):
    named = {"exclude_columns": ["LOADED_AT", "x"], "tolerance": {"x": 1}, "mask_columns": ["x"], "event_time": "x"}
    new = ROWS.replace("0 AS loaded_at", "1 AS loaded_at")
    assert compared(duckdb_warehouse, new, **named, optional_columns=["LOADED_AT", "x"])["equal"]
    with pytest.raises(InputError, match="no such column"):
        compared(duckdb_warehouse, new, **named, optional_columns=["LOADED_AT"])


@pytest.mark.slow
@pytest.mark.parametrize(("column", "passed"), [("v", True), ("steady", True), ("_lodaed_at", False)])
def test_a_patterns_column_is_an_error_only_if_no_model_has_it(outcome, column, passed):
    manifests = manifest_of(BEFORE, schema="prod"), manifest_of(AFTER, schema="dev")
    plan = plan_change_audit(*manifests, model_options={"*": {"exclude_columns": [column]}})
    result = summarize_change_audit(plan, [outcome("private")] * len(plan["comparisons"]))
    assert result.passed is passed
    assert (f"names the column {column!r}, which no compared model has" in result.summary) is not passed


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_result_of_the_released_version_is_drawn(format_name):
    for released in json.loads(Path(__file__).with_name("change_audit_released.json").read_text()):
        assert all(model["model"] in render(released, format_name) for model in released["models"])

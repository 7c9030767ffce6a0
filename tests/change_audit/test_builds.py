"""A table that an earlier push left behind never passes for the change's, whatever dbt did since."""

import inspect
import json
import os
import shutil
from types import SimpleNamespace

import pytest
from upath import UPath

from airflow_dbt_audit.compare import compare, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.errors import InputError
from tests.support.dbt_runs import run_dbt
from tests.support.manifests import cached_folder, dbt_release, write_project
from tests.support.sandboxes.duckdb import DuckDBSandbox

pytestmark = pytest.mark.slow

GROWING = (
    "{{ config(materialized='incremental') }} select %d as id "
    "{%% if is_incremental() %%} where not exists (select 1 from {{ this }}) {%% endif %%}"
)
FIRST = {
    "seeds/codes.csv": "id\n1\n",
    "models/orders.sql": "select 1 as id",
    "models/mart.sql": "select * from {{ ref('orders') }}",
    "models/report.sql": "select *, 1 as v from {{ ref('orders') }}",
    "models/other.sql": "select {{ var('steady', 1) }} as id",
    "models/log.sql": GROWING % 1,
    "tests/small.sql": "select * from {{ ref('orders') }} where id = 2",
}
#: Its test fails, so dbt skips what reads `orders`.
SECOND = FIRST | {
    "seeds/codes.csv": "id\n2\n",
    "models/orders.sql": "select 2 as id",
    "models/report.sql": "select *, 2 as v from {{ ref('orders') }}",
    "models/log.sql": GROWING % 2,
    "models/fresh.sql": "select * from {{ ref('orders') }}",
}
SKIPPED = {"mart", "report", "fresh"}
before_dbt_2 = pytest.mark.skipif(
    dbt_release() >= (2,), reason="dbt 2.0 notes neither the SQL nor the path of what it ran."
)


def observe(folder):
    """Leave a copy of target/ after each command."""
    sandbox = DuckDBSandbox(None)

    def dbt(name, files, *arguments, schema="ci"):
        project = write_project(folder / "projects" / schema, files)
        run_dbt(project, sandbox, *arguments, schema=schema, check=name != "skipped")
        shutil.copytree(project / "target", folder / name, ignore=shutil.ignore_patterns("*.msgpack", "*.parquet"))

    with sandbox.cleanup:
        sandbox.open()
        dbt("prod", FIRST, "compile", schema="prod")
        dbt("first", FIRST, "build")
        dbt("skipped", SECOND, "build")
        dbt("overwritten", SECOND, "compile")
        dbt("partial", SECOND, "run", "--full-refresh", "--exclude", "other", "mart")
    shutil.rmtree(folder / "projects")


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    return cached_folder(tmp_path_factory.mktemp("builds"), [FIRST, SECOND, inspect.getsource(observe)], observe)


@pytest.fixture
def plan(targets, tmp_path):
    """Plans with the manifest of one command, beside the run results of another or of none."""

    def of(manifest, results=None, folder=tmp_path, **options):
        (folder / "manifest.json").write_bytes((targets / manifest / "manifest.json").read_bytes())
        if results:
            (folder / "run_results.json").write_bytes((targets / results / "run_results.json").read_bytes())
        return plan_change_audit(targets / "prod" / "manifest.json", str(folder / "manifest.json"), **options)

    return of


def not_built(plan):
    return {model["model"] for model in plan["models"] if model["not_built"]}


def proven(plan):
    return {model["model"] for model in plan["models"] if model["built"]} - {"log"}


def test_models_that_dbt_skipped_are_not_compared_and_fail_the_audit(plan):
    planned = plan("skipped", "skipped", exclude_models=["orders", "codes", "log"])
    result = summarize_change_audit(planned, {})
    assert (result.passed, result.counts["not_built"], planned["comparisons"]) == (False, 3, [])
    for report in (result.summary, result.to_text(), result.to_markdown(), result.to_html()):
        assert all(text in report for text in ("3 not built", "dbt skipped it", *SKIPPED))


@pytest.mark.parametrize("status", ["error", "partial success", "no-op"])
def test_any_status_but_success_is_not_built(plan, targets, tmp_path, status):
    results = json.loads((targets / "skipped" / "run_results.json").read_text())
    next(each for each in results["results"] if each["unique_id"] == "model.shop.orders")["status"] = status
    (tmp_path / "run_results.json").write_text(json.dumps(results))
    assert not_built(plan("skipped")) == {*SKIPPED, "orders"}


def test_run_results_are_found_in_object_storage(plan, tmp_path):
    planned = plan("skipped", "skipped", folder=UPath(f"memory://{tmp_path.name}"))
    assert (not_built(planned), proven(planned), planned["warnings"]) == (SKIPPED, {"orders", "codes"}, [])


def test_an_excluded_model_need_not_be_built(plan):
    assert not not_built(plan("skipped", "skipped", exclude_models=sorted(SKIPPED)))


def test_a_model_that_was_not_selected_is_not_built_but_a_seed_may_be_another_commands(plan):
    planned = plan("partial", "partial", exclude_models="other")
    assert (not_built(planned), proven(planned)) == ({"mart"}, {"orders", "report", "fresh"})
    assert "that dbt built codes" in planned["warnings"][0]


def test_sql_that_an_earlier_command_compiled_does_not_vouch_for_a_var(plan):
    other = next(model for model in plan("partial", "partial")["models"] if model["model"] == "other")
    assert "dbt compile of the whole project" in other["not_built"]
    assert "other" not in {model["model"] for model in plan("skipped", "skipped")["models"]}


def test_a_build_that_deferred_to_production_counts(plan, targets, tmp_path):
    results = (targets / "partial" / "run_results.json").read_text()
    deferred = json.loads(results)
    for each in deferred["results"]:
        each["compiled_code"] = (each.get("compiled_code") or "").replace('"ci"."orders"', '"prod"."orders"')
    (tmp_path / "built.json").write_text(json.dumps(deferred))
    assert "report" in proven(plan("overwritten", run_results=tmp_path / "built.json"))


def test_the_results_of_several_commands_count_together_and_the_latest_wins(plan, targets):
    paths = [targets / name / "run_results.json" for name in ("partial", "skipped", "overwritten")]
    planned = plan("overwritten", run_results=paths)
    assert (not_built(planned), proven(planned)) == ({"mart"}, {"orders", "report", "fresh", "codes"})


def test_results_from_before_a_manifest_was_compiled_again_still_count(plan):
    planned = plan("overwritten", "skipped")
    assert not_built(planned) == SKIPPED
    assert ("orders" in proven(planned)) == (dbt_release() < (2,))


@before_dbt_2
def test_an_earlier_pushs_success_is_not_taken_for_this_ones(plan):
    assert not_built(plan("overwritten", "first")) == {"orders", "report"}
    assert not proven(plan("skipped", "first"))


@before_dbt_2
def test_an_earlier_failure_does_not_count_against_a_later_build(plan):
    assert "report" not in not_built(plan("partial", "skipped"))


@before_dbt_2
def test_a_builds_manifest_alone_shows_what_was_skipped(plan):
    assert not_built(plan("skipped")) == {"mart", "report"}


def test_a_compile_proves_no_build_and_the_result_says_so(plan, duckdb_warehouse):
    planned = plan("overwritten", "overwritten")
    assert (not_built(planned), proven(planned)) == (set(), set())
    outcome = compare(duckdb_warehouse.hook, a_query="SELECT 1 AS id", b_query="SELECT 0 + 1 AS id").to_dict()
    result = summarize_change_audit(planned, [outcome] * len(planned["comparisons"]))
    assert result.passed
    assert "No run results show" in result.summary
    assert "models passed without proof" in result.to_markdown()
    assert "dbt built it for this change" in result.to_html()


@pytest.fixture
def folder(targets, tmp_path):
    """A project's target/ after a build and then a compile, and what the plan says of a model there."""
    target = shutil.copytree(targets / "overwritten", tmp_path / "target")

    def planned(name):
        models = plan_change_audit(targets / "prod" / "manifest.json", target / "manifest.json")["models"]
        return next(model for model in models if model["model"] == name)

    return SimpleNamespace(target=target, run=target / "run" / "shop" / "models", planned=planned)


OK_1 = "22:39:46.844666 [info ] [Thread-1 (]: 2 of 5 OK created sql view model ci.orders ..... [OK in 0.49s]"
ERROR_1 = "22:39:46.335340 [error] [Thread-1 (]: 1 of 5 ERROR creating sql table model ci.orders ..... [ERROR in 0.44s]"
START_1 = "22:39:45.814666 [info ] [Thread-1 (]: 1 of 5 START sql table model other_db.ci.orders ..... [RUN]"
OK_2 = "22:40:36.603959 [info ]: Finished running [  0.16s] model ci.orders [success]"
ERROR_2 = "22:40:37.621159 [info ]: Finished running [  1.18s] model ci.orders [error]"
COMPILED_2 = "22:40:37.883151 [info ]:  Succeeded [  0.01s] model ci.orders (view)"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([OK_1, START_1, ERROR_1], "failed to build it"),
        ([OK_2, ERROR_2, COMPILED_2], "failed to build it"),
        ([OK_1, START_1], "never finished it"),
        ([ERROR_1, START_1, OK_1], None),
        ([ERROR_1, ERROR_2, OK_2], None),
        ([OK_1, ERROR_1.replace("ci.", "prod.")], None),
    ],
)
def test_dbts_log_shows_a_failure_after_the_results_were_overwritten(folder, tmp_path, lines, expected):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "dbt.log").write_text("\n".join(lines))
    detail = folder.planned("orders")["not_built"]
    assert expected in detail if expected else detail is None


def test_a_logged_failure_is_over_once_dbt_ran_the_model_without_logging(folder, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "dbt.log").write_text(ERROR_1)
    assert folder.planned("orders")["not_built"]
    os.utime(tmp_path / "logs" / "dbt.log", (1000, 1000))
    assert folder.planned("orders")["not_built"] is None


def test_a_folder_in_which_only_production_was_built_says_nothing_of_the_change(folder):
    assert folder.planned("report")["not_built"]
    for file in folder.run.glob("*.sql"):
        file.write_text(file.read_text().replace('"ci"', '"prod"'))
    assert (folder.planned("report")["not_built"], folder.planned("report")["built"]) == (None, None)


def test_dbt_2_names_what_it_ran_by_the_alias(folder):
    content = json.loads((folder.target / "manifest.json").read_text())
    content["metadata"]["dbt_version"] = "2.0.0"
    content["nodes"]["model.shop.orders"]["alias"] = "sales"
    (folder.target / "manifest.json").write_text(json.dumps(content))
    (folder.run / "orders.sql").rename(folder.run / "sales.sql")
    assert folder.planned("orders")["not_built"] is None


def test_what_dbt_ran_shows_that_it_only_added_to_a_table(folder, targets):
    assert folder.planned("log")["added_to"]
    shutil.copy(targets / "partial" / "run" / "shop" / "models" / "log.sql", folder.run)
    assert not folder.planned("log")["added_to"]


@pytest.mark.parametrize(("verb", "expected"), [("refresh", True), ("create", False)])
def test_a_materialized_view_that_dbt_only_refreshed_lacks_its_new_query(targets, tmp_path, verb, expected):
    def views(name):
        content = json.loads((targets / name / "manifest.json").read_text())
        for model in ("report", "mart"):
            content["nodes"][f"model.shop.{model}"]["config"]["materialized"] = "materialized_view"
        return content

    def kept():
        plan = plan_change_audit(Manifest(views("prod"), "prod"), tmp_path / "manifest.json")
        return [model["model"] for model in plan["models"] if model["added_to"] and model["model"] != "log"]

    content = views("overwritten")
    (tmp_path / "manifest.json").write_text(json.dumps(content))
    ran = tmp_path / "run" / "shop" / "models"
    ran.mkdir(parents=True)
    for model in ("report", "mart"):
        relation = content["nodes"][f"model.shop.{model}"]["relation_name"]
        (ran / f"{model}.sql").write_text(f"{verb} materialized view {relation}")
    assert kept() == ["report"] * expected
    shutil.rmtree(tmp_path / "run")
    answer = {"status": "success", "adapter_response": {"code": f"{verb.upper()} MATERIALIZED VIEW"}}
    results = [{"unique_id": f"model.shop.{model}", **answer} for model in ("report", "mart")]
    (tmp_path / "run_results.json").write_text(json.dumps({"results": results}))
    assert kept() == ["report"] * expected


@pytest.mark.parametrize(("code", "expected"), [("INSERT", True), ("MERGE", True), ("SELECT", False)])
def test_the_warehouses_answer_shows_that_dbt_only_added_to_a_table(plan, targets, tmp_path, code, expected):
    results = json.loads((targets / "partial" / "run_results.json").read_text())
    for each in results["results"]:
        each["adapter_response"] = {"code": code}
    (tmp_path / "run_results.json").write_text(json.dumps(results))
    assert [model["model"] for model in plan("partial")["models"] if model["added_to"]] == ["log"] * expected


def test_what_dbt_ran_shows_skipped_models_after_its_results_were_overwritten(targets, tmp_path):
    target = shutil.copytree(targets / "overwritten", tmp_path / "target")
    manifests = targets / "prod" / "manifest.json", target / "manifest.json"
    models = target / "run" / "shop" / "models"
    for name, seconds in {"mart": 1000, "report": 1000, "orders": 2000}.items():
        os.utime(models / f"{name}.sql", (seconds, seconds))
    details = {model["model"]: model["not_built"] for model in plan_change_audit(*manifests)["models"]}
    assert "since it ran orders" in details["mart"]
    assert "other SQL" in details["report"]
    assert details["orders"] is None
    os.utime(models / "mart.sql", (2001, 2001))
    assert not_built(plan_change_audit(*manifests)) == {"report"}
    (models / "mart.sql").unlink()
    assert not_built(plan_change_audit(*manifests)) == {"report", "mart"}


@pytest.mark.skipif(dbt_release() < (2,), reason="Only dbt 2.0 takes compiled SQL from the folder into its manifest.")
def test_a_file_that_a_compile_did_not_write_again_does_not_vouch_for_a_var(targets, tmp_path):
    target = shutil.copytree(targets / "overwritten", tmp_path / "target")

    def planned():
        plan = plan_change_audit(targets / "prod" / "manifest.json", target / "manifest.json")
        return {model["model"] for model in plan["models"]}

    assert "other" not in planned()
    os.utime(target / "compiled" / "shop" / "models" / "other.sql", (1000, 1000))
    assert "other" in planned()


def test_an_incremental_table_that_dbt_only_added_to_is_not_taken_for_equal(plan, duckdb_warehouse):
    def status(planned, value):
        outcome = compare(duckdb_warehouse.hook, a_query="SELECT 1 AS id", b_query=f"SELECT {value} AS id").to_dict()
        result = summarize_change_audit(planned, [outcome] * len(planned["comparisons"]))
        return next((model.status, model.equal) for model in result.models if model.model == "log")

    assert status(plan("skipped", "skipped"), "0 + 1") == ("inconclusive", None)
    assert status(plan("skipped", "skipped"), "2") == ("failed", False)
    assert status(plan("partial", "partial"), "0 + 1") == ("passed", True)


def test_run_results_that_cannot_be_read_are_refused(plan, tmp_path):
    with pytest.raises(InputError, match=r"no readable file at .*absent\.json"):
        plan("skipped", run_results=tmp_path / "absent.json")
    (tmp_path / "run_results.json").write_text('{"results": [')
    with pytest.raises(InputError, match="cannot be read as dbt's run results"):
        plan("skipped")

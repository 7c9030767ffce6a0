"""The plan against the truth: both versions of a project are built by real dbt, and their tables are read."""

import inspect
import json
import shutil
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from airflow_dbt_audit.compare import plan_change_audit
from airflow_dbt_audit.dbt.manifest import Manifest
from tests.change_audit.project import CHANGING, STEADY, STEADY_IF_COMPILED, files
from tests.support import dbt_runs, manifests
from tests.support.dbt_runs import OTHER_DBT, run_dbt
from tests.support.manifests import cached_folder, write_project
from tests.support.sandboxes.duckdb import DuckDBSandbox

pytestmark = pytest.mark.slow

DIFFERING = {*CHANGING, "small", "large"}
#: No manifest can show what these are built from.
ALWAYS_IN_DOUBT = {"var_in_hook", "var_in_yaml_hook", "var_in_first_build", "large", "reads_large_seed"}


def observe(folder):
    """Leave the manifests of production and of the change, the tables that differ, and what dbt takes for modified."""
    sandbox = DuckDBSandbox(None)

    def dbt(name, number, schema, *arguments):
        project = write_project(folder / "projects" / schema, files(number))
        # A model that works out a macro's name may call any, so ours would be part of this project.
        shutil.rmtree(project / "dbt_packages")
        output = run_dbt(project, sandbox, *arguments, schema=schema).stdout
        (folder / name).mkdir()
        for artifact in ["manifest.json", "run_results.json"] if arguments == ("build",) else ["manifest.json"]:
            shutil.copy(project / "target" / artifact, folder / name)
        return output

    with sandbox.cleanup:
        sandbox.open()
        sandbox.run("CREATE SCHEMA prod", "CREATE SCHEMA dev", "CREATE SCHEMA other")
        # dbt does not know to build this before the model that names it by hand.
        sandbox.run("CREATE TABLE prod.edited AS SELECT 1 AS v", "CREATE TABLE dev.edited AS SELECT 2 AS v")
        dbt("prod", 1, "prod", "build")
        dbt("dev", 2, "dev", "build")
        tables = [name for (name,) in sandbox.rows("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'dev'")]
        differing = [name for name in tables if sandbox.rows(f"FROM prod.{name}") != sandbox.rows(f"FROM dev.{name}")]
        # As its tables exist, this compiles the incremental models in their other form.
        dbt("prod_again", 1, "prod", "compile")
        dbt("untouched", 1, "other", "compile")
        state = ("--select", "state:modified+", "--state", folder / "prod", "--output", "name", "--quiet")
        modified = dbt("dev_parsed", 2, "dev", "ls", *state).split()
    shutil.rmtree(folder / "projects")
    (folder / "seen.json").write_text(json.dumps({"tables": tables, "differing": differing, "modified": modified}))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return observed(tmp_path_factory.mktemp("selection"))


def observed(folder):
    cached_folder(folder, [files(1), inspect.getsource(observe)], observe)
    seen = {key: set(names) for key, names in json.loads((folder / "seen.json").read_text()).items()}
    return SimpleNamespace(**seen, **{path.parent.name: path for path in folder.glob("*/manifest.json")})


def as_parsed(manifest):
    content = json.loads(manifest.read_text())
    for node in content["nodes"].values():
        node.update(compiled_code=None, compiled=False, build_path=None)
    return Manifest(content, str(manifest))


def planned(*manifests):
    return {model["model"]: model for model in plan_change_audit(*manifests)["models"] if not model["skipped"]}


def test_the_project_changes_the_tables_that_it_means_to(built):
    assert built.differing == DIFFERING
    assert built.tables == {*DIFFERING, *STEADY, *STEADY_IF_COMPILED}


@pytest.mark.parametrize("production", ["prod", "prod_again"])
def test_compiled_manifests_plan_exactly_the_tables_that_differ(built, production):
    models = planned(getattr(built, production), built.dev)
    assert set(models) == built.differing
    assert all(model["built"] and model["reasons"] and model["map_index"] is not None for model in models.values())


def test_parsed_manifests_plan_those_too_and_only_the_readers_of_vars_besides(built):
    for production in (built.prod, as_parsed(built.prod)):
        assert set(planned(production, built.dev_parsed)) == built.differing | set(STEADY_IF_COMPILED)


def test_the_plan_holds_all_that_dbt_selects_as_modified_and_that_changes_rows(built):
    modified = built.modified & built.tables
    assert {"edited", "child", "small", "reads_seed"} <= modified
    assert modified - set(planned(built.prod, built.dev_parsed)) <= {"unread_meta", "retagged"}
    assert built.differing - modified


def test_each_model_says_why_it_is_planned(built):
    reasons = {
        name: (model["change"], *model["reasons"]) for name, model in planned(built.prod, built.dev_parsed).items()
    }
    expected = {
        "calls_function": (
            "downstream",
            "uses what is written by the on-run-start hook of shop (macro define_functions)",
        ),
        "large": ("possibly_changed", "dbt keeps no checksum of a seed over 1 MB"),
        "macro_by_key": ("changed", "macro rate"),
        "named_by_hand": ("downstream", "reads edited"),
        "own_materialization": ("changed", "macro materialization_scaled_table_default"),
        "reads_meta": ("changed", "meta"),
        "reads_var": ("possibly_changed", "reads var('rate'), and is not compiled in B"),
        "var_in_hook": ("possibly_changed", "its hook reads var('rate'), which no manifest shows"),
    }
    assert {name: reasons[name] for name in expected} == expected


def test_an_untouched_project_plans_only_what_no_manifest_can_show(built):
    for production in (built.prod, built.prod_again):
        assert set(planned(production, built.untouched)) == ALWAYS_IN_DOUBT
    readers = {"reads_var", "reads_var_inline", "var_in_incremental", *STEADY_IF_COMPILED}
    assert set(planned(as_parsed(built.prod), as_parsed(built.untouched))) == ALWAYS_IN_DOUBT | readers


@pytest.mark.skipif(not (OTHER_DBT and find_spec("dbt")), reason="It takes two versions of dbt; see AUDIT_TEST_DBT.")
def test_manifests_of_two_versions_of_dbt_plan_what_those_of_one_do(built, tmp_path, monkeypatch):
    seeds = {"small", "reads_seed"} if manifests.dbt_release() >= (2,) else set()
    for module in (dbt_runs, manifests):
        monkeypatch.setattr(module, "OTHER_DBT", None)
    installed = observed(tmp_path)
    for a, b in ((built, installed), (installed, built)):
        assert set(planned(a.prod, b.dev)) == DIFFERING
        assert set(planned(a.prod, b.dev_parsed)) == DIFFERING | set(STEADY_IF_COMPILED)
        assert set(planned(a.prod, b.untouched)) - {"reads_var_inline"} == ALWAYS_IN_DOUBT | seeds
        assert "is from dbt" in plan_change_audit(a.prod, b.untouched)["warnings"][0]

"""Inside a dbt project, the commands need neither a connection nor a manifest."""

import json
import os
import shutil

import duckdb
import pytest
import yaml

from airflow_dbt_audit.cli import main
from airflow_dbt_audit.cli.manifests import from_model
from tests.cli.process import run_alone
from tests.support.manifests import PROJECT_FILE, manifest_of

pytestmark = pytest.mark.slow

FILES = {
    "models/orders.sql": "{{ config(schema='marts', alias='fct_orders') }} select 1 as id, 10 as amount",
    "models/schema.yml": "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]",
}
DEV = {"type": "duckdb", "path": "warehouse.duckdb", "schema": "dev"}
#: Production lies in another schema, in another file, in one that dev attaches, or in one of the same name.
LAYOUTS = {
    "schemas": (DEV, DEV | {"schema": "prod"}),
    "files": (DEV, DEV | {"path": "live.duckdb"}),
    "attached": (DEV | {"attach": [{"path": "live.duckdb", "read_only": True}]}, DEV | {"path": "live.duckdb"}),
    "namesakes": (DEV, DEV | {"path": "live/warehouse.duckdb"}),
}


@pytest.fixture
def project(request, tmp_path, monkeypatch):
    """The project is built for dev, where the amount is 10, and for prod, where it is 9."""
    dev, prod = LAYOUTS[getattr(request, "param", "schemas")]
    for folder in ("target", "live", "models"):
        (tmp_path / folder).mkdir()
    shutil.copy(manifest_of(FILES, schema="dev"), tmp_path / "target/manifest.json")
    (tmp_path / "dbt_project.yml").write_text(PROJECT_FILE)
    outputs = {"dev": dev, "prod": prod, "twin": dev | {"settings": {"threads": 1}}}
    (tmp_path / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "dev", "outputs": outputs}}))
    for target, amount in ((dev, 10), (prod, 9)):
        with duckdb.connect(tmp_path / target["path"]) as connection:
            for schema, table in ((target["schema"], "notes"), (f"{target['schema']}_marts", "fct_orders")):
                connection.execute(
                    f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.{table} AS SELECT 1 id, {amount} amount"
                )
    monkeypatch.chdir(tmp_path / "models")
    return tmp_path


@pytest.fixture
def cli(project, capsys):
    """Give the result's dictionary, or else the error."""

    def run(line):
        status = main([*line.split(), "--format", "json", "--quiet"])
        output, errors = capsys.readouterr()
        return errors if status == 2 else json.loads(output)

    return run


@pytest.fixture
def state(project):
    earlier = FILES | {"models/orders.sql": FILES["models/orders.sql"].replace("10", "9")}
    shutil.copy(manifest_of(earlier, schema="prod"), project / "live/manifest.json")
    return project / "live"


@pytest.mark.parametrize("project", LAYOUTS, indirect=True)
def test_one_model_is_compared_between_two_targets(cli):
    for line in ("compare orders", "compare --a-relation notes --b-relation notes --primary-key id"):
        result = cli(f"{line} --target prod --b-target dev")
        assert (result["rows"]["modified"], result["same_source"]) == (1, False)
        assert result["warnings"] == []
        assert (result["a"]["conn_id"], result["b"]["conn_id"]) == ("prod", "dev")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare orders", "Say which builds of orders"),
        ("compare orders --target prod", "--target prod --b-target dev, or --state"),
        ("compare orders --target dev --b-target twin", "same relation"),
        ("compare order --target prod --b-target dev", "Nearest: orders"),
        ("compare orders --b-relation x", "leave it or --b-relation out"),
        ("compare orders --target prod --b-target=", "--b-target must be text"),
        ("doctor --conn-id x --target prod", "not both"),
        ("doctor --project-dir .", "is no dbt project"),
        ("change-audit", "Give --state"),
    ],
)
def test_flags_that_cannot_be_meant_are_refused(cli, line, message):
    assert message in cli(line)


def test_a_named_manifest_serves_both_targets(cli, project):
    (project / "target").rename(project / "other")
    assert cli("compare orders -t prod --b-target dev --manifest ../other/manifest.json")["equal"] is False


def test_outside_a_project_the_error_names_both_ways(cli, project, monkeypatch):
    monkeypatch.chdir(project.parent)
    assert "with --project-dir. A check can also take an Airflow connection" in cli("doctor")
    assert cli(f"compare orders --project-dir {project} -t prod --b-target dev")["equal"] is False


def test_a_job_reads_the_named_targets_tables_though_the_manifest_is_anothers(cli):
    cli("profile --profile-table audit.p --tables ref(orders) --target prod")
    assert "prod_marts.fct_orders" in json.dumps(cli("history --profile-table audit.p"))


def test_the_state_gives_productions_side(cli, state):
    assert cli("compare orders --state live")["a"]["relation"] == "prod_marts.fct_orders"
    [model] = cli(f"change-audit --state {state} --threads 2 --report-path out/comment.md")["models"]
    assert (model["status"], model["rows"]["modified"]) == ("failed", 1)
    with open("out/comment.md") as comment:
        assert "| --- |" in comment.read()


@pytest.mark.parametrize(
    ("typed", "reference"),
    [
        ("orders.v2", "ref('orders', v=2)"),
        ("shop.orders", "ref('shop', 'orders')"),
        ("models/marts/orders.sql", "ref('orders')"),
        ("source(raw, orders)", "source('raw', 'orders')"),
    ],
)
def test_a_model_as_people_name_it(typed, reference):
    assert from_model(typed, {})["b_relation"] == reference


@pytest.mark.parametrize("project", ["files"], indirect=True)
def test_a_comparison_loads_nothing_slow_and_leaves_no_airflow_home(project, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    environment = {name: value for name, value in os.environ.items() if name != "AIRFLOW_HOME"} | {"HOME": str(home)}
    found = run_alone(["compare", "orders", "--target", "prod", "--b-target", "dev"], env=environment)
    assert (found.returncode, list(home.glob("airflow*"))) == (1, [])
    assert not {"airflow", "dbt", "pyarrow", "pandas", "numpy", "fsspec", "google.auth", "psycopg2"} & found.modules


def test_the_overview_shows_what_a_command_stored(cli, project):
    cli("compare orders -t prod --b-target dev --results-table audit.results")
    found = run_alone(["overview", "--results-table", "audit.results", "--report-path", "overview.html"])
    assert (found.returncode, "airflow" in found.modules) == (0, False)
    assert "dev_marts.fct_orders" in found.stdout
    assert "dev_marts.fct_orders" in (project / "models/overview.html").read_text()


def test_init_prints_only_a_patch(project, capsys):
    (project / "models/stg_orders.sql").write_text("select id from {{ source('raw', 'orders') }}\n")
    assert main(["init", "--conn-id", "lake", "--target", "prod"]) == 0
    output, errors = capsys.readouterr()
    assert output.startswith(("diff ", "--- "))
    assert "Wrote" in errors
    assert "lake" in next(project.glob("dags/*.py")).read_text()

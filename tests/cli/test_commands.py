"""The command line."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from airflow_dbt_audit.cli import main
from airflow_dbt_audit.cli.commands import COMMANDS
from airflow_dbt_audit.cli.flags import FORMATS, parse
from airflow_dbt_audit.reports import formats
from tests.cli.process import run_alone

SIDES = ["--a-relation", "old", "--b-relation", "new"]
PROFILES = ["--profile-table", "audit.profiles"]


@pytest.fixture
def cli(duckdb_warehouse, capsys):
    """`cli("compare", ...)` gives the exit status, standard output and standard error."""
    duckdb_warehouse.create_table("old", "id int, part int, price double", [(1, 1, 1.0), (1, 2, 2.0)])
    duckdb_warehouse.create_table("new", "id int, part int, price double", [(1, 1, 1.0), (1, 2, 2.5)])

    def run(command, *flags):
        return main([command, "--conn-id", duckdb_warehouse.conn_id, *flags]), *capsys.readouterr()

    return run


def test_the_exit_status_follows_the_check(cli):
    assert cli("compare", *SIDES, "--primary-key", "id,part")[0] == 1
    assert cli("compare", *SIDES, "--primary-key", "id", "part", "--tolerance", "price=0.5")[0] == 0


@pytest.mark.parametrize(
    ("format_name", "mark"), [("text", "-----"), ("markdown", "| --- |"), ("JSON", '"equal": false'), ("html", "<html")]
)
def test_each_format(cli, format_name, mark):
    _, output, _ = cli("compare", *SIDES, "--primary-key", "id,part", "--format", format_name)
    assert mark in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", "--a-relation", "old"], "b_relation"),
        (["compare", "--a-relation", "olt", "--b-relation", "new"], "Nearest: main.old"),
        (["compare", *SIDES, "--conn-id", "nowhere"], "no connection 'nowhere'"),
        (["compare", *SIDES, "--column-map", "price"], "NAME=VALUE"),
        (["compare", *SIDES, "--tolerance", "@absent.json"], "absent.json"),
        (["compare", *SIDES, "--hook-params", "role=x"], "does not take role"),
        (["compare", *SIDES, "--wher", "true"], "--wher. Nearest: --where"),
        (["compare", *SIDES, "--tolerance", "price=1", '{"price": 2}'], "'price' more than once"),
        (["compare", *SIDES, "--tolerance", '{"price": 1, "price": 2}'], "'price' more than once"),
        (["compare", *SIDES, "--where", "absent.sql"], "'absent.sql', which cannot be read"),
        (["compare", *SIDES, "--manifest", "nonsense://bucket/manifest.json"], "nonsense"),
        (["compare", *SIDES, "--manifest", ""], "manifest must be text that is not empty"),
        (["compare", *SIDES, "--where", "nonsense > 1"], "nonsense"),
        (["usage", "--models", "old", "--num-units", "3", "--time-unit", "week"], "time_unit"),
        (["compare", *SIDES, "--keep-results", "3"], "Name that table too"),
        (["drift"], "--profile-table"),
    ],
)
def test_an_error_is_one_line_and_status_2(cli, arguments, cause):
    status, output, errors = cli(*arguments, "--quiet")
    # In this process Airflow's own log is on, and may come first.
    (message,) = errors.partition("airflow-dbt-audit: error: ")[2].splitlines()
    assert (status, output) == (2, "")
    assert cause in message


def test_sql_comes_from_files_as_editors_save_them(cli, tmp_path):
    query, condition = tmp_path / "old.SQL", tmp_path / "first part.sql"
    query.write_text("-- Größe\r\nselect * from old;\r\n", encoding="utf-8-sig")
    condition.write_text("part = 1\r\n", encoding="utf-8-sig")
    flags = ["compare", "--a-query", str(query), "--b-relation", "new"]
    assert (cli(*flags)[0], cli(*flags, "--where", str(condition))[0]) == (1, 0)
    query.write_text("select * from old", encoding="utf-16")
    assert "Save it as UTF-8" in cli(*flags)[2]


def test_output_is_utf8_in_any_locale(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), encoding="latin-1", write_through=True))
    assert cli("compare", *SIDES)[0] == 1
    assert output.buffer.getvalue().decode().startswith("❌")


def test_drift_from_profile_to_history(cli, duckdb_warehouse):
    assert cli("profile", *PROFILES, "--tables", "old,new")[0] == 0
    duckdb_warehouse.run("ALTER TABLE old DROP COLUMN price")
    cli("profile", *PROFILES, "--schemas", "main")
    status, output, _ = cli("drift", *PROFILES, "--format", "json")
    assert status == 1
    select = cli("safe-select", *PROFILES, "--table-name", "old", "--alias", "o", "--used-columns", "id,price",
                 "--column-defaults", "price=7", "--format", "json")  # fmt: skip
    assert duckdb_warehouse.rows(json.loads(select[1])["query"]) == [(1, 7.0), (1, 7.0)]
    assert cli("accept", *PROFILES, "--fingerprint", json.loads(output)["fingerprint"])[0] == 0
    assert cli("drift", *PROFILES)[0] == 0
    assert "price" in cli("history", *PROFILES)[1]


@pytest.mark.parametrize(
    ("flags", "is_profiled", "left"),
    [
        (["--tables", "old"], True, ["main.new"]),
        (["--exclude-tables", "new"], True, ["main.new"]),
        (["--live"], False, []),
        (["--live", "--tables", "old"], False, ["main.new"]),
        (["--live", "--tables", "main.o*"], False, ["main.new"]),
    ],
)
def test_the_printed_command_accepts_what_was_shown_and_no_more(cli, duckdb_warehouse, flags, is_profiled, left):
    cli("profile", *PROFILES, "--tables", "old,new")
    duckdb_warehouse.run("ALTER TABLE old RENAME price TO cost; ALTER TABLE new DROP COLUMN price")
    duckdb_warehouse.create_table('"other, one"', "id int")
    if is_profiled:
        cli("profile", *PROFILES, "--tables", "old,new")
    shown = json.loads(cli("drift", *PROFILES, *flags, "--format", "json")[1])
    _, *command = shlex.split(re.search("airflow-dbt-audit accept .*", cli("drift", *PROFILES, *flags)[1])[0])
    status, output, errors = cli(*command, "--format", "json")
    assert status == 0, errors
    assert json.loads(output)["fingerprint"] == shown["fingerprint"]
    for live, tables in ((["--live"], left), ([], left * is_profiled)):
        changes = json.loads(cli("drift", *PROFILES, *live, "--format", "json")[1])["changes"]
        assert [change["table"] for change in changes] == tables


def test_usage_of_models_and_columns(cli, duckdb_warehouse):
    duckdb_warehouse.run(
        "CREATE TABLE log AS SELECT 'select id from main.old' AS query_text,"
        " now() - range * INTERVAL 1 DAY AS start_time FROM range(9)"
    )
    common = ["usage", "--models", "old", "--num-units", "7", "--time-unit", "day", "--log-table", "log"]
    statuses = [cli(*common, *more)[0] for more in ([], ["--columns", "old=id"], ["--columns", "all"])]
    assert statuses == [0, 0, 1]


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        (["--primary-key", "concat(id, ',', part)"], "primary_key", "concat(id, ',', part)"),
        (["--columns", "a, b", "--columns", '"c,d"'], "columns", ["a", "b", '"c,d"']),
        (["--tolerance", '{"a": {"relative": 0.1}}', "b = 2"], "tolerance", {"a": {"relative": 0.1}, "b": "2"}),
        (["--columns", "a,", "b"], "columns", ["a", "b"]),
        (["--no-emojis"], "emojis", False),
    ],
)
def test_lists_and_mappings_as_people_type_them(flags, name, value):
    assert parse(["compare", "--conn-id", "x", *flags])[name] == value


@pytest.mark.parametrize("command", COMMANDS)
def test_help_describes_every_argument(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    shown = capsys.readouterr().out
    assert all(f"--{name.replace('_', '-')}" in shown for name in COMMANDS[command].job.fields)


@pytest.mark.parametrize(("words", "more"), [(["--help"], set()), (["compare", "--help"], {"arguments", "pydantic"})])
def test_help_imports_no_job_and_no_large_library(words, more):
    modules = run_alone(words).modules
    ours = {name.split(".")[1] for name in modules if name.startswith("airflow_dbt_audit.")}
    libraries = {"airflow", "sqlglot", "jinja2", "duckdb", "pyarrow", "fsspec", "yaml", "pydantic"} & modules
    assert ours | libraries == {"cli", "jobs", "core", "errors", *more}


def test_the_command_offers_every_format():
    assert set(FORMATS) == set(formats.FORMATS)


@pytest.mark.slow
def test_a_connection_in_airflows_database_is_found_and_output_holds_only_the_result(cli, duckdb_warehouse, tmp_path):
    from tests.support.airflow_runs import migrated_database

    shutil.copy(migrated_database(), tmp_path / "airflow.db")

    def run(*arguments):
        environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
        return subprocess.run([sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True)

    run("airflow", "connections", "add", "stored", "--conn-json", json.dumps(duckdb_warehouse.connection))
    found = run("airflow_dbt_audit.cli", "compare", "--conn-id", "stored", *SIDES, "--format", "json", "--quiet")
    # Airflow 2.11.0 warns of its own default settings.
    errors = re.sub(r".*RemovedInAirflow3Warning.*\n", "", found.stderr)
    assert (found.returncode, errors, json.loads(found.stdout)["equal"]) == (1, "", False)


#: The command, in a process that also logs to the real standard output while it runs and as it exits, as Airflow does.
NOISY = """
import atexit, logging, sys
from airflow_dbt_audit.cli import main
logging.getLogger("airflow_dbt_audit").addHandler(logging.StreamHandler(sys.stdout))
atexit.register(print, "Disposing of the pool")
sys.exit(main())
"""


@pytest.mark.slow
def test_no_log_line_reaches_standard_output(cli, duckdb_warehouse):
    command = [sys.executable, "-c", NOISY, "compare", "--conn-id", duckdb_warehouse.conn_id, *SIDES, "--format=json"]
    environment = os.environ | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "DEBUG"}
    found = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert json.loads(found.stdout)["equal"] is False
    assert "Disposing of the pool" in found.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "status", "errors_too"),
    [(["--a-relation", "old", "--b-query", "from old"], 0, False), (SIDES, 1, True), (["--help"], 0, False)],
)
def test_a_reader_that_stops_early_changes_no_exit_status(cli, duckdb_warehouse, flags, status, errors_too):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "airflow_dbt_audit.cli", "compare", "--conn-id", duckdb_warehouse.conn_id, *flags]
    with open(writer) as closed:
        found = subprocess.run(command, stdout=closed, stderr=closed if errors_too else subprocess.PIPE, text=True)
    assert found.returncode == status
    assert "Broken" not in (found.stderr or "")


def test_an_inconclusive_comparison_fails_unless_that_is_allowed(cli):
    flags = ["compare", *SIDES, "--where", "id < 0", "--format", "json"]
    status, output, _ = cli(*flags)
    assert (status, json.loads(output)["equal"]) == (1, None)
    assert cli(*flags, "--allow", "no_rows")[0] == cli(*flags, "--allow", "policy,no_rows")[0] == 0


def test_a_missing_column_is_read_as_null_or_under_its_accepted_name(cli, duckdb_warehouse):
    def prices(*flags):
        table = ["--table-name", "old", "--alias", "o", "--used-columns", "price"]
        return duckdb_warehouse.rows(
            json.loads(cli("safe-select", *PROFILES, *table, *flags, "--format=json")[1])["query"]
        )

    cli("profile", *PROFILES, "--tables", "old")
    duckdb_warehouse.run("ALTER TABLE old RENAME COLUMN price TO cost")
    cli("profile", *PROFILES, "--tables", "old")
    assert prices("--defaults", "null") == [(None,), (None,)]
    assert cli("accept", *PROFILES, "--renames", "main.old.price=cost")[0] == 0
    assert prices() == [(1.0,), (2.0,)]


def test_usage_takes_several_log_files_and_its_switches():
    window = ["--models", "old", "--num-units", "1", "--time-unit", "day"]
    given = parse(["usage", "--conn-id", "x", *window, "--log-files", "a,b.csv", "logs/*.json", "--projects-complete"])
    assert parse(["usage", "--conn-id", "x", *window, "--no-count-star"])["count_star"] is False
    assert (given["log_files"], given["projects_complete"]) == (["a,b.csv", "logs/*.json"], True)


def test_the_doctor_passes_on_a_sound_connection_and_fails_on_a_broken_one(cli, duckdb_warehouse, tmp_path):
    status, output, _ = cli("doctor", "--schemas", "main", "--format", "json")
    assert (status, json.loads(output)["kind"]) == (0, "doctor")
    broken = duckdb_warehouse.add_connection({"conn_type": "duckdb", "host": str(tmp_path / "absent.duckdb")})
    for format_name in ("text", "markdown", "html"):
        status, output, _ = cli("doctor", "--conn-id", broken, "--format", format_name)
        assert (status, "absent.duckdb" in output) == (1, True)


def test_results_are_stored_and_pruned(cli, duckdb_warehouse):
    flags = ["compare", *SIDES, "--results-table", "audit.results", "--keep-results", "2"]
    assert [cli(*flags)[0] for _ in range(3)] == [1, 1, 1]
    assert cli("profile", *PROFILES, "--tables", "old", "--results-table", "audit.results")[0] == 0
    stored = duckdb_warehouse.rows("SELECT kind, passed FROM audit.results ORDER BY kind")
    assert stored == [("compare", False), ("compare", False), ("profile", True)]


def test_a_narrower_check_with_a_task_id_of_its_own_does_not_hide_a_failure(cli):
    whole = ["compare", *SIDES, "--results-table", "audit.results"]
    assert cli(*whole)[0] == 1
    assert cli(*whole, "--depth", "schema", "--task-id", "columns")[0] == 0
    checks = json.loads(cli("overview", "--results-table", "audit.results", "--format", "json")[1])["checks"]
    assert [(each["task_id"], each["needs_attention"]) for each in checks] == [(None, True), ("columns", False)]


def test_a_task_id_without_a_results_table_is_refused(cli):
    status, output, errors = cli("compare", *SIDES, "--task-id", "columns")
    assert (status, output) == (2, "")
    assert "Name that table too." in errors


@pytest.mark.parametrize(("b_relation", "status"), [("old", 0), ("new", 1)])
def test_a_result_that_cannot_be_stored_is_printed_with_its_own_status(cli, b_relation, status):
    found = cli(
        "compare", "--a-relation=old", "--b-relation", b_relation, "--results-table=new", "--format=json", "--quiet"
    )
    assert (found[0], json.loads(found[1])["passed"]) == (status, not status)
    assert "The result was not stored in new." in found[2]

"""Run the manual's examples. `python -m tests.docs.examples` rewrites the outputs that the pages show.

A page's blocks run in order, in a scratch folder that holds the built dbt project `tests/docs/shop`.

- A `python` block is executed.
- Of an `sh` block, the lines that start with `export` or `airflow-dbt-audit` are run.
- A block under `<!-- not run -->` is skipped.
- A `text` block under `<!-- output: CODE -->` shows the value of the code's last expression. The code sees the page's
  variables, the names of `helpers()`, and `printed`, which is what the last block or command printed.
"""

import ast
import io
import json
import os
import re
import shlex
import tempfile
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import duckdb

from airflow_dbt_audit.cli import main
from airflow_dbt_audit.reports import render
from tests.support import ROOT
from tests.support.dbt_runs import run_dbt
from tests.support.environment import isolate
from tests.support.manifests import cached_folder, files_in, write_project

TUTORIAL = ROOT / "docs/tutorial.md"
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (?P<note>[^\n]*) -->\n)?```(?P<language>\w+)\n(?P<text>.*?)^```", re.M | re.S)
WITH_EXAMPLES = [page for page in MANUAL if re.search("^(```python|<!-- output)", page.read_text(), re.M)]

_DATABASE = "warehouse.duckdb"
_CHANGED_MODEL = """
select id, status, round(amount)::decimal(10, 2) as amount from {{ ref('stg_orders') }} where status <> 'cancelled'
"""


def build_shop(folder):
    """Build the shop into the schema `prod`, and a changed one into `dev`. Real dbt runs only the first time."""
    files = files_in(Path(__file__).with_name("shop"))

    def build(scratch):
        target = SimpleNamespace(name="duckdb", connection={"host": str(scratch / _DATABASE)})
        with duckdb.connect(scratch / _DATABASE) as connection:
            connection.execute(files["setup.sql"])
        run_dbt(write_project(scratch, files), target, "build", "--target-path", "prod", schema="prod")
        run_dbt(write_project(scratch, {**files, "models/orders.sql": _CHANGED_MODEL}), target, "build", schema="dev")

    cached_folder(folder, [files, _CHANGED_MODEL, version("duckdb")], build)
    # The folder has moved since dbt ran.
    target = {"type": "duckdb", "path": _DATABASE, "schema": "dev"}
    Path(folder, "profiles.yml").write_text(json.dumps({"shop": {"target": "dev", "outputs": {"dev": target}}}))


@contextmanager
def scratch_folder(page):
    """Work in a new folder. The tutorial's is empty, and any other has the shop behind the connection `warehouse`."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ):
        if page != TUTORIAL:
            build_shop(folder)
            os.environ["AIRFLOW_CONN_WAREHOUSE"] = json.dumps({"conn_type": "duckdb", "host": _DATABASE})
        yield


def run(task):
    """Execute an operator without a scheduler, and return its result in the forms that the pages show."""
    from airflow_dbt_audit.versions import AirflowFailException

    report = Path("result.json")
    report.unlink(missing_ok=True)
    with mock.patch.multiple(task, do_xcom_push=False, report_path=str(report)), suppress(AirflowFailException):
        task.execute({})
    result = json.loads(report.read_text())
    summary = result["summary"]
    return SimpleNamespace(result=result, text=render(result, "text"), summary=summary, headline=summary.split("\n")[0])


def sql(statement):
    with duckdb.connect(_DATABASE) as connection:
        connection.execute(statement)


def table(query):
    with duckdb.connect(_DATABASE) as connection:
        return f"> {query}\n{connection.sql(query)}"


def migrated():
    """Give the warehouse a large table, and the connection `new_warehouse` a copy in which three rows differ."""
    events = "SELECT id, id % 500 + 1 AS amount FROM range(200000) AS ids (id)"
    sql(f"CREATE TABLE raw.events AS {events}")
    with duckdb.connect("new.duckdb") as connection:
        connection.execute(f"CREATE TABLE events AS {events} WHERE id <> 7")
        connection.execute("UPDATE events SET amount = 0 WHERE id IN (8, 90)")
    os.environ["AIRFLOW_CONN_NEW_WAREHOUSE"] = json.dumps({"conn_type": "duckdb", "host": "new.duckdb"})


def helpers():
    """Return the names that an output's code may use, with tasks for the pages that show no operator of that kind."""
    from airflow_dbt_audit import operators

    profiles = {"task_id": "task", "conn_id": "warehouse", "profile_table": "audit.profiles"}
    project = {"task_id": "task", "conn_id": "warehouse", "manifest": "prod/manifest.json"}
    month = {"num_units": 30, "time_unit": "day", "as_of": "2026-06-30"}
    return {
        "run": run,
        "sql": sql,
        "table": table,
        "migrated": migrated,
        "COMPARE": operators.CompareOperator(a_relation="prod.orders", b_relation="dev.orders", **project),
        "PROFILE": operators.SchemaProfileOperator(schemas=["raw"], **profiles),
        "DRIFT": operators.SchemaDriftCheckOperator(**profiles | project),
        "USAGE": operators.ModelUsageOperator(log_table="audit.query_log", **month, **project),
    }


def play(page, variables):
    """Run the page's blocks, which fill `variables`, and return the page's text with the real outputs in it."""

    def play_block(block):
        note, language, text = block["note"] or "", block["language"], block["text"]
        if note.startswith("output: "):
            output = _evaluate(note.removeprefix("output: "), helpers() | variables)
            return f"<!-- {note} -->\n```{language}\n{output.strip()}\n```"
        if language == "python" and note != "not run":
            # Airflow logs to standard output, so only the block's own print is caught.
            printed = io.StringIO()
            variables["print"] = partial(print, file=printed)
            exec(compile(text, str(page), "exec"), variables)
            variables["printed"] = printed.getvalue()
        if language == "sh" and note != "not run":
            for line in text.splitlines():
                variables["printed"] = _run_line(shlex.split(line, comments=True))
        return block[0]

    return BLOCK.sub(play_block, page.read_text())


def _evaluate(code, variables):
    *statements, last = ast.parse(code).body
    exec("\n".join(map(ast.unparse, statements)), variables)
    return eval(ast.unparse(last), variables)


def _run_line(words):
    with redirect_stdout(io.StringIO()) as printed:
        match words:
            # Airflow's home stays the tests' own, since Airflow is already imported.
            case ["export", setting] if not setting.startswith("AIRFLOW_HOME="):
                os.environ.update([setting.split("=", 1)])
            case ["airflow-dbt-audit", *arguments]:
                assert main(arguments) in (0, 1), f"{shlex.join(words)} ended with an error."
    return printed.getvalue()


if __name__ == "__main__":
    isolate()
    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
    for each in WITH_EXAMPLES:
        with scratch_folder(each):
            each.write_text(play(each, {}))

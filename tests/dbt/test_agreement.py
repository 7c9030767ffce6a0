"""`safe_select` and the dbt macros pass one table of cases, with the same SQL."""

import json
import re
from pathlib import Path

import pytest
import yaml

from airflow_dbt_audit.drift import safe_select
from airflow_dbt_audit.errors import InputError
from tests.dbt.cases import CASES, STRUCT_CASES, Case, Scene, as_jinja, unmarked
from tests.dbt.macro_runner import CompilationError, Macros, Relation
from tests.support.manifests import write_project

REFUSALS = [name for name, case in CASES.items() if isinstance(case.expected, str)]


@pytest.fixture(scope="module")
def scene(warehouse):
    return Scene(warehouse)


def in_python(scene, case, alias="src"):
    return safe_select(
        scene.sandbox.hook,
        profile_table=scene.profile_table,
        table_name=case.table_name,
        alias=alias,
        used_columns=case.used_columns,
        **case.options,
    )


def expected_rows(case):
    return [] if case.expected is None else [case.expected]


def run_query(scene, sql):
    return [tuple(row) for row in scene.sandbox.hook.fetch(f"SELECT * FROM {sql} AS q")]


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSALS])
def test_python_and_the_macros_agree_on_the_right_answer(scene, name):
    check_in_plain_jinja(scene, scene.cases()[name])


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")  # A refusal writes no SQL, and the emulator is slow.
@pytest.mark.parametrize("name", REFUSALS)
def test_they_refuse_the_same_calls(scene, name):
    check_in_plain_jinja(scene, scene.cases()[name])


@pytest.mark.warehouses("duckdb", "postgres", "bigquery")
@pytest.mark.parametrize("name", STRUCT_CASES)
def test_they_agree_on_structs(scene, name):
    check_in_plain_jinja(scene, scene.cases()[name])


def check_in_plain_jinja(scene, case):
    macros = Macros(scene.sandbox, scene.profile_table)

    def in_macros():
        if "allow_missing_table" in case.options:
            return macros.safe_source(Relation(case.table_name), case.used_columns, **case.options)
        return macros.safe_select_list_from_profiles(case.table_name, "src", case.used_columns, **case.options)

    with scene.sandbox.hook.session():
        if isinstance(case.expected, str):
            with pytest.raises(InputError, match=case.expected):
                in_python(scene, case)
            with pytest.raises(CompilationError, match=case.expected):
                in_macros()
            return
        result, sql = in_python(scene, case), in_macros()
        assert run_query(scene, f"({result.query})") == expected_rows(case)
    assert tuple(result.missing_defaults) == case.defaulted
    assert unmarked(sql) in (result.select_list, f"(SELECT {result.select_list} LIMIT 0)")
    assert len(macros.logged) == len(result.warnings) >= len(case.defaulted)
    assert len(macros.queries) == 1


def test_the_list_fits_the_users_own_from_clause(scene):
    sandbox, case = scene.sandbox, Case("account", ["name", "id"], ("Ann", 1))
    odd, reserved = sandbox.quote("my alias"), sandbox.quote(sandbox.stored("order"))
    with sandbox.hook.session():
        for alias, in_from in {None: "t", "Acct": "Acct", "my alias": odd, odd: odd, "order": reserved}.items():
            select_list = in_python(scene, case, alias).select_list
            query = f"(SELECT {select_list} FROM {sandbox.relation('account')} AS {in_from})"
            assert run_query(scene, query) == [case.expected]


def test_the_subquery_form_is_pythons_query_and_shows_defaults_to_a_filter(scene):
    sandbox, case = scene.sandbox, Case("account", ["id", "gone"], (1, False))
    relation = Relation(".".join(map(sandbox.quote, (sandbox.database, sandbox.schema, sandbox.stored("account")))))
    subquery = Macros(sandbox, scene.profile_table).safe_source(relation, case.used_columns)
    assert unmarked(subquery).split() == f"({in_python(scene, case, None).query})".split()
    assert run_query(scene, f"(SELECT * FROM {subquery} AS t WHERE NOT COALESCE(gone, FALSE))") == [case.expected]


def model(scene, case):
    options = "".join(f", {key}={as_jinja(value)}" for key, value in case.options.items())
    table, columns = as_jinja(case.table_name), as_jinja(case.used_columns)
    relation = case.table_name if "." in case.table_name else scene.sandbox.relation(case.table_name.strip())
    if "allow_missing_table" in case.options:
        return f"select * from {{{{ airflow_dbt_audit.safe_source(source('raw', {table}), {columns}{options}) }}}} as q"
    return (
        f"select {{{{ airflow_dbt_audit.safe_select_list_from_profiles({table}, 'src', {columns}{options}) }}}}\n"
        f"from {relation} as src\n"
        f"-- {{{{ tojson(airflow_dbt_audit.missing_defaults_map({table}, {columns}{options})) }}}}\n"
    )


@pytest.mark.warehouses("duckdb", "postgres")
def test_real_dbt_gives_the_same_answers(scene, dbt, tmp_path):
    sandbox, cases, built = scene.sandbox, scene.cases(), scene.sandbox.new_schema()
    schema, identifier = scene.profile_table.split(".")
    sources = [
        {"name": "profiles", "schema": schema, "tables": [{"name": "sfdc_schema_audit", "identifier": identifier}]},
        {"name": "raw", "schema": sandbox.schema, "tables": [{"name": "returns"}]},
    ]
    files = {f"models/{name}.sql": model(scene, case) for name, case in cases.items()}
    project = write_project(tmp_path, files | {"models/sources.yml": yaml.safe_dump({"sources": sources})})

    log = dbt(project, sandbox, "run", schema=built, check=False).stdout

    assert Path(project, "target", "run_results.json").exists(), log
    outcomes = json.loads(Path(project, "target", "run_results.json").read_text())["results"]
    outcomes = {outcome["unique_id"].split(".")[-1]: outcome for outcome in outcomes}
    with sandbox.hook.session():
        for name, case in cases.items():
            compiled = Path(project, "target/compiled/shop/models", f"{name}.sql")
            check_outcome(scene, case, outcomes[name], f"{built}.{name}", compiled)
    assert "airflow_dbt_audit: 'account': column 'old' is retired, so it is" in log


def check_outcome(scene, case, outcome, relation, compiled_file):
    if isinstance(case.expected, str):
        assert outcome["status"] == "error", relation
        assert re.search(case.expected, outcome["message"]), relation
        return
    assert outcome["status"] == "success", outcome["message"]
    result, compiled = in_python(scene, case), compiled_file.read_text()
    assert result.select_list in compiled
    assert run_query(scene, relation) == expected_rows(case), relation
    if not result.table_missing:
        macros = Macros(scene.sandbox, scene.profile_table)
        with_comments = macros.safe_select_list_from_profiles(case.table_name, "src", case.used_columns, **case.options)
        assert with_comments in compiled
        assert json.loads(compiled.rpartition("\n-- ")[2]) == result.missing_defaults

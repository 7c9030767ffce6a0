"""What `init` writes and proposes. tests/dbt/test_protected_source.py builds such a project."""

import subprocess

import pytest
import yaml

from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.init import init_project
from airflow_dbt_audit.init.usage_tests import converted
from tests.support.manifests import PROJECT_FILE

PROPERTIES = """\
version: 2
models:
  - name: orders  # the main one
    data_tests:
      - dbt_model_usage.model_queried_within_last:
          arguments:
            num_units: 30
            time_unit: day
    columns:
      - name: note
        config:
          meta:
            owner: me
        tests:
          - not_null
          - dbt_model_usage.column_queried_within_last: {num_units: 2, time_unit: hour, threshold: 3}

  # This one is small.
  - {name: small, tests: [{model_queried_within_last: {num_units: 1, time_unit: day}}]}"""
CONVERTED = """\
version: 2
models:
  - name: orders  # the main one
    columns:
      - name: note
        config:
          meta:
            owner: me
            audit:
              usage:
                num_units: 2
                time_unit: hour
                threshold: 3
        tests:
          - not_null
    config:
      meta:
        audit:
          usage:
            num_units: 30
            time_unit: day

  # This one is small.
  - {name: small, config: {meta: {audit: {usage: {num_units: 1, time_unit: day}}}}}"""
TEST = "{dbt_model_usage.model_queried_within_last: {num_units: 1}}"
META = {"audit": {"usage": {"num_units": 1}}}


def write(folder, files):
    for name, text in {"dbt_project.yml": PROJECT_FILE, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return DbtProject.at(folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git_apply(folder, patch):
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_nothing_is_overwritten_and_git_takes_the_patch_inside_a_larger_repository(tmp_path, line_end):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    folder = tmp_path / "dbt"
    files = {"models/my marts/é.yml": PROPERTIES, "packages.yml": "packages:\n- package: a/b # ours\n  version: 1"}
    project = write(folder, {name: text.replace("\n", line_end) for name, text in files.items()})
    before = contents(folder)
    patch = init_project(project, conn_id='it"s')
    written = contents(folder)
    assert before.items() < written.items()
    assert 'conn_id="it\\"s"' in (folder / "dags/shop_audit.py").read_text()
    assert (init_project(project), contents(folder)) == (patch, written)

    git_apply(folder, patch)
    assert (folder / "models/my marts/é.yml").read_bytes().decode() == CONVERTED.replace("\n", line_end)
    assert yaml.safe_load((folder / "packages.yml").read_text())["packages"][1] == {
        "local": "packages/airflow_dbt_audit"
    }
    assert "protected_source" in (folder / "macros/audit_protection.sql").read_text()
    assert init_project(project) == ""


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (f"tests: [{TEST}, unique]\n  name: a", {"tests": ["unique"], "config": {"meta": META}}),
        (f"tests:\n  - {TEST}\n  name: a", {"config": {"meta": META}}),
        (f"name: a\n  meta: {{x: 1}}\n  tests: [{TEST}]", {"meta": {"x": 1, **META}}),
        (
            f"name: a\n  config:\n  tests: [{TEST}]\n  description: |\n    Hi\n",
            {"config": {"meta": META}, "description": "Hi\n"},
        ),
        (f"name: a\n  config:\n    tags: x\n  tests:\n  - {TEST}\n", {"config": {"tags": "x", "meta": META}}),
        ("name: a\n  tests: [{test_name: model_queried_within_last, num_units: 1}]", {"config": {"meta": META}}),
    ],
)
def test_each_way_to_write_a_usage_test_is_turned(model, expected):
    assert yaml.safe_load(converted(f"models:\n- {model}")) == {"models": [{"name": "a", **expected}]}


def test_what_cannot_be_done_is_left_and_said(tmp_path, caplog):
    rendered = "models:\n- name: a\n  tests: [{model_queried_within_last: {num_units: \"{{ var('n') }}\"}}]\n"
    files = {
        "models/a.yml": f"{rendered}unit_tests: []",
        "models/starred.sql": "select {{ dbt_utils.star(source('raw', 't')) }}",
    }
    assert "a.yml" not in init_project(write(tmp_path, files))
    assert "left in models/a.yml" in caplog.text
    assert "A unit test fails" in caplog.text
    assert "source: starred." in caplog.text
    assert init_project(write(tmp_path, {"macros/own.sql": "{% macro source(a, b) %}{% endmacro %}"})) == ""
    assert "own.sql overrides" in caplog.text


@pytest.mark.parametrize("content", [b"models: [", b"# caf\xe9"])
def test_a_broken_file_is_named_and_nothing_is_written(tmp_path, content):
    project = write(tmp_path, {"models/a.yml": ""})
    (tmp_path / "models/a.yml").write_bytes(content)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"a\.yml is not (valid YAML|UTF-8)"):
        init_project(project)
    assert contents(tmp_path) == before

"""What the models that are safe to retire cost, and the lines that disable them."""

import json
from datetime import timedelta

import pytest

from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage import UsageResult
from tests.support.manifests import PROJECT_FILE, dbt_release, manifest_of, moved_to, write_project
from tests.usage.query_logs import BOUNDS, DBT, ago, built, check, create_log, create_models, fill, query

NAMES = ["cheap", "dear", "parent", "used"]
FILES = {f"models/{name}.sql": "select 1 as id" for name in NAMES} | {
    "models/cheap.sql": "select id from {{ ref('parent') }}"
}


def manifest_in(warehouse, folder):
    return moved_to(warehouse, manifest_of(FILES, compiled=False), folder / "manifest.json")


def figures(result, *keys):
    return [(each.model, *(getattr(each, key) for key in keys)) for each in result.retirement.candidates]


def run_results(path, days, command="build", **seconds):
    results = [
        {"unique_id": f"model.shop.{name}", "status": "success", "execution_time": time}
        for name, time in seconds.items()
    ]
    metadata = {"generated_at": ago(days).isoformat(), "invocation_id": path.name}
    path.write_text(json.dumps({"metadata": metadata, "args": {"which": command}, "results": results}))
    return path


def test_the_log_tells_what_each_build_in_the_window_cost(warehouse, tmp_path):
    create_models(warehouse, *NAMES)
    timed = [
        *(("create table {s}.dear__dbt_tmp as select 1 as id", days, 1500) for days in (1, 2, 40)),
        *(("insert into {s}.dear select id from {s}.dear__dbt_tmp", days, 300) for days in (1, 2)),
        ("create table dev.dear as select 1 as id", 1, 9000),
        ("select count(*) from {s}.dear", 1, 9000),
        ("create table {s}.cheap as select id from {s}.parent", 1, 36),
        ("create table {s}.parent as select 1 as id", 1, 900),
    ]
    rows = [
        (fill(warehouse, f"{DBT} {text}"), ago(days), ago(days) + timedelta(seconds=seconds), f"q{number}", 2**39)
        for number, (text, days, seconds) in enumerate(timed)
    ]
    others = [*BOUNDS, *built(*NAMES), query("select id from {s}.used")]
    rows += [rows[0], *((fill(warehouse, row["query_text"]), row["start_time"], None, None, None) for row in others)]
    columns = "query_text text, start_time timestamptz, end_time timestamptz, query_id text, bytes_billed bigint"
    given = {"manifest": manifest_in(warehouse, tmp_path), "log_table": warehouse.create_table("log", columns, rows)}

    result = check(warehouse, rates={"build_hour": 10, "tib_billed": "6", "credit": 3}, **given)

    assert figures(result, "builds", "build_seconds", "bytes_billed", "cost") == [
        ("dear", 2, 3600, 2**41, 22),
        ("cheap", 1, 36, 2**39, 3.1),
        ("parent", 1, 900, 2**39, 5.5),
    ]
    assert (result.retirement.build_seconds, result.retirement.cost) == (4536, 30.6)
    assert result.warnings[-1] == "The rate credit is not in the cost, since nothing tells the candidates' credits."
    assert "would have saved: 30.60 at your rates, 3.3 TB billed, 1.3 h of builds" in result.summary
    assert all("+enabled: false" in text for text in (result.to_text(), result.to_markdown(), result.to_html()))
    assert "Safe to retire: 3 models." in result.to_html()
    assert UsageResult.from_dict(result.to_dict()) == result


def test_run_results_tell_what_the_log_does_not_and_no_price_is_assumed(duckdb_warehouse, tmp_path):
    warehouse = duckdb_warehouse
    create_models(warehouse, *NAMES)
    warehouse.run("insert into dear select range, hash(range) % 1e9, md5(range::text) from range(50000)", "checkpoint")
    rows = [*BOUNDS, *built(*NAMES), *(row for days in (1, 2, 3) for row in built("dear", days=days))]
    given = {"manifest": manifest_in(warehouse, tmp_path), "log_table": create_log(warehouse, rows)}
    files = [
        run_results(tmp_path / "run_results.json", 1, dear=10, cheap=2),
        run_results(tmp_path / "older.json", 50, dear=20, parent=7),
        run_results(tmp_path / "compiled.json", 1, "compile", dear=0.01),
    ]

    beside, named = check(warehouse, **given), check(warehouse, run_results=files, rates={"gib_month": 2}, **given)

    assert figures(beside, "build_seconds", "build_seconds_from", "cost")[:2] == [
        ("dear", 30, "run_results", None),
        ("cheap", 2, "run_results", None),
    ]
    assert set(figures(named, "build_seconds")) == {("dear", 45), ("cheap", 2), ("parent", 0), ("used", None)}
    assert "dbt compile do not tell" in named.warnings[0]
    dear = named.retirement.candidates[0]
    assert 1_000_000 < dear.size_bytes < 4_000_000
    assert dear.cost == pytest.approx(2 * dear.size_bytes / 2**30)
    with pytest.raises(InputError, match="no readable file"):
        check(warehouse, run_results=tmp_path / "absent.json", **given)


@pytest.mark.slow
def test_dbt_parses_the_project_with_the_lines_and_loses_only_the_candidates(duckdb_warehouse, dbt, tmp_path):
    unit_test = """
unit_tests:
  - {name: unit, model: report, given: [{input: "ref('inlined')", format: sql, rows: select 1 id}], expect: {rows: []}}
"""
    files = {
        "models/marts/orders.sql": "select 1 as id",
        "models/marts/orders/read.sql": "select 1 as id",
        "models/marts/no.sql": "select 1 as id",
        "models/inlined.sql": "{{ config(materialized='ephemeral') }} select id from {{ ref('orders') }}",
        "models/report.sql": "{{ config(alias='old_report') }} select id from {{ ref('inlined') }}",
        "models/people_v1.sql": "select 1 as id",
        "models/people_v2.sql": "select 1 as id",
        "tests/singular.sql": "select id from {{ ref('report') }} where id < 0",
        "models/properties.yml": """
models:
  - {name: people, latest_version: 2, versions: [{v: 1}, {v: 2}]}
  - {name: orders, columns: [{name: id, data_tests: [unique]}]}
"""
        + (unit_test if dbt_release() >= (1, 8) else ""),
    }
    tables = ["orders", "read", "no", "old_report", "people_v1", "people_v2"]
    duckdb_warehouse.run(*(f'create table "{name}" (id int)' for name in tables))
    reads = [query('select id from main."read"'), query("select id from main.people_v2")]
    log_table = create_log(duckdb_warehouse, [*BOUNDS, *built(*(f'"{name}"' for name in tables)), *reads])

    result = check(duckdb_warehouse, manifest=manifest_of(files, compiled=False), log_table=log_table)
    write_project(tmp_path, files | {"dbt_project.yml": PROJECT_FILE + result.retirement.dbt_project_yml})
    dbt(tmp_path, duckdb_warehouse, "parse")

    after = load_manifest(tmp_path / "target" / "manifest.json")
    assert {each.model for each in result.retirement.candidates} == {"orders", "no", "report", "people.v1"}
    assert {node.label for node in after.of_kind("model")} == {"read", "people.v2"}
    assert "old_report (model report)" in result.to_text()

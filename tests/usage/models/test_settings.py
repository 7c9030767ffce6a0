"""A usage check honours meta.audit, on a manifest that real dbt wrote."""

import json

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage import UsageResult, check_usage
from tests.support.manifests import manifest_of, moved_to
from tests.usage.query_logs import AS_OF, BOUNDS, ago, built, by_name, create_log, create_models, pick, query

PARENTS = {"closing": "stg_closing", "hidden": "stg_hidden", "inlined": "stg_inlined"}
BUILT = ["closing", "hidden", "quarterly", "busy", "rare_column", "kept_column", "plain", *PARENTS.values()]
PROPERTIES = """
models:
  - {name: closing, config: {meta: {audit: {usage: {keep: year-end close}}}}}
  - {name: hidden, config: {meta: {audit: {enabled: false}}}}
  - {name: inlined, config: {materialized: ephemeral, meta: {audit: {usage: {keep: for audits}}}}}
  - {name: quarterly, config: {meta: {audit: {usage: {num_units: 45}}}}}
  - {name: busy, config: {meta: {audit: {usage: {num_units: 48, time_unit: hour, threshold: 2}}}}}
  - name: rare_column
    columns: [{name: AMT, meta: {audit: {usage: {num_units: 45}}}}, {name: ex, meta: {audit: {usage: {threshold: 2}}}}]
  - {name: kept_column, columns: [{name: note, meta: {audit: {usage: {keep: the law}}}}]}
"""
READS = [
    query("select id from {s}.quarterly", 40),
    query("select amt from {s}.rare_column", 40),
    query("select id from {s}.plain", 40),
    query("select id from {s}.busy", 1),
    query("select id from {s}.busy", 3),
]


@pytest.fixture
def usage_on(tmp_path):
    files = {f"models/{name}.sql": "select 1 as id, 2 as amt, 'x' as note" for name in BUILT}
    files |= {f"models/{name}.sql": f"select id from {{{{ ref('{p}') }}}}" for name, p in PARENTS.items()}
    written = manifest_of({**files, "models/properties.yml": PROPERTIES}, compiled=False)

    def usage_on(warehouse):
        create_models(warehouse, *BUILT)
        log_table = create_log(warehouse, [*BOUNDS, *built(*BUILT), *READS])
        given = {"manifest": moved_to(warehouse, written, tmp_path / "manifest.json"), "log_table": log_table}
        return lambda **arguments: check_usage(warehouse.hook, as_of=AS_OF, **given | arguments)

    return usage_on


def test_each_model_and_column_is_judged_by_its_own_settings(warehouse, usage_on):
    result = usage_on(warehouse)()
    found = by_name(result)

    assert pick(found, "verdict") == {
        **dict.fromkeys(
            ["closing", "stg_closing", "stg_hidden", "stg_inlined", "rare_column", "kept_column"], "needed"
        ),
        "quarterly": "used",
        "busy": "unused",
        "plain": "unused",
    }
    assert {each.model for each in result.retirement.candidates} == {"busy", "plain"}
    assert [name.lower().rpartition(".")[2] for name in result.left_out] == ["hidden"]
    assert found["closing"]["needed_by"] == ["the setting keep (year-end close)"]
    assert found["busy"]["reason"] == "1 user query in its own window of 2 days, below the threshold of 2."
    assert (found["quarterly"]["window"]["start"], "window" in found["plain"]) == (ago(45).isoformat(), False)
    assert pick(found["rare_column"]["columns"], "verdict") == {"amt": "used"}
    assert result.window.start == ago(30)
    assert UsageResult.from_dict(result.to_dict()) == result


def test_an_explicit_argument_wins_but_nothing_overrules_keep(duckdb_warehouse, usage_on):
    usage = usage_on(duckdb_warehouse)
    result = usage(num_units=30, threshold=1, direct_only=True, models=["main.*y", "hidden", "closing", "stg_closing"])

    assert pick(by_name(result), "verdict") == {
        "quarterly": "unused",
        "busy": "used",
        "hidden": "unused",
        "closing": "needed",
        "stg_closing": "unused",
    }
    assert "overrule the window in meta.audit of main.busy, main.quarterly" in result.warnings[0]
    kept = {each.model: each.kept_by for each in result.retirement.kept}
    assert kept == {"busy": ("used",), "closing": ("keep",), "stg_closing": ("descendant",)}
    assert usage(models=["main.h*", "plain"]).left_out == ("main.hidden",)


def test_a_kept_model_keeps_its_columns_and_those_that_it_reads(duckdb_warehouse, usage_on):
    found = by_name(usage_on(duckdb_warehouse)(columns="all"))

    assert set(pick(found["closing"]["columns"], "verdict").values()) == {"needed"}
    assert pick(found["stg_closing"]["columns"], "verdict") == {"id": "needed", "amt": "unused", "note": "unused"}
    assert pick(found["kept_column"]["columns"], "verdict") == {"id": "unused", "amt": "unused", "note": "needed"}


def test_a_window_that_the_log_lacks_is_unknown_and_a_wrong_setting_is_named(duckdb_warehouse, usage_on, tmp_path):
    usage, manifest = usage_on(duckdb_warehouse), tmp_path / "manifest.json"

    def with_settings(**settings):
        content = json.loads(manifest.read_text())
        content["nodes"]["model.shop.plain"]["config"]["meta"] = {"audit": {"usage": settings}}
        manifest.write_text(json.dumps(content))
        return pick(by_name(usage()), "verdict")

    found = with_settings(num_units=400, threshold=5)
    assert (found["plain"], found["busy"]) == ("unknown", "unused")
    with pytest.raises(InputError, match=r"settings of main\.plain.*longer than"):
        with_settings(num_units=4000)
    with pytest.raises(InputError, match=r"model plain.*Nearest: keep"):
        with_settings(kep="x")

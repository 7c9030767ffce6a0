"""What people do not query is needed if something in use depends on it. Here dbt's statements in the log tell."""

import pytest

from airflow_dbt_audit.operators import ColumnUsageOperator
from tests.usage.query_logs import BOUNDS, DBT, ago, built, by_name, check, create_log, create_models, pick, query


def build(target, select, days=1, kind="table"):
    """As dbt's adapters build a table: under a temporary name."""
    return query(f"{DBT}\n\n create {kind} {target}__dbt_tmp as (\n {select}\n);", days, user_name="dbt")


def verdicts(warehouse, names, rows, checked=None, **arguments):
    create_models(warehouse, *names)
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])
    models = [warehouse.relation(name) for name in checked or names]
    result = check(warehouse, models=models, log_table=log_table, **{"columns": "all", **arguments})
    return result, by_name(result)


def columns(model):
    return pick(model["columns"], "verdict")


def test_what_a_model_in_use_selects_filters_or_joins_on_is_needed_at_any_depth(warehouse):
    rows = [
        build("{s}.fct", "select s.id from {s}.stg as s join {s}.joined as j on j.amt = s.id where s.amt > 0"),
        build("{s}.stg", "with source as (select * from {s}.base) select id, amt from source"),
        build("{s}.old", "select note from {s}.stg_old"),
        query("select id from {s}.fct"),
    ]
    result, found = verdicts(warehouse, ["fct", "stg", "joined", "base", "old", "stg_old"], rows)

    assert pick(found, "verdict") == {
        "fct": "used",
        **dict.fromkeys(["stg", "joined", "base"], "needed"),
        **dict.fromkeys(["old", "stg_old"], "unused"),
    }
    assert found["stg"]["needed_by"] == found["stg"]["columns"]["amt"]["needed_by"] == [found["fct"]["relation"]]
    assert columns(found["stg"]) == columns(found["base"]) == {"id": "needed", "amt": "needed", "note": "unused"}
    assert columns(found["joined"]) == {"id": "unused", "amt": "needed", "note": "unused"}
    assert f"depends on it: {found['old']['relation']}. Remove that first." in found["stg_old"]["reason"]
    assert result.counts["needed"] == 3


def test_a_healthy_project_passes_unless_only_direct_queries_count(duckdb_warehouse):
    rows = [build("{s}.fct", "select id, amt from {s}.stg"), query("select id from {s}.fct")]

    result, _ = verdicts(duckdb_warehouse, ["fct", "stg"], rows, columns=None, fail_on_unknown=True)
    direct, found = verdicts(duckdb_warehouse, ["fct", "stg"], rows, columns=None, direct_only=True)

    assert (result.passed, result.has_findings) == (True, False)
    assert (direct.passed, found["stg"]["verdict"], found["stg"]["needed_by"]) == (False, "unused", [])
    assert "direct queries only" in direct.summary


def test_a_star_passes_on_the_need_for_the_column_that_it_fills(duckdb_warehouse):
    names = ["fct", "middle", "stg", "stacked", "half", "appended", "source"]
    rows = [
        build("{s}.fct", "select * from {s}.middle"),
        build("{s}.middle", "select * from {s}.stg"),
        build("{s}.stacked", "select * from {s}.half union all select 1, 2, 'x'"),
        build("appended", "select * from {s}.source", kind="temporary table"),
        query("select f.amt, s.id, a.id from {s}.fct f, {s}.stacked s, {s}.appended a"),
    ]
    _, found = verdicts(duckdb_warehouse, names, rows)
    _, ignored = verdicts(duckdb_warehouse, names, rows, count_star=False)
    _, counted = verdicts(duckdb_warehouse, names, rows, count_star=True)
    _, alone = verdicts(duckdb_warehouse, names, rows, checked=["middle"])

    assert columns(found["stg"]) == {"id": "unknown", "amt": "needed", "note": "unknown"}
    assert "Set count_star" in found["middle"]["columns"]["note"]["reason"]
    assert columns(ignored["stg"]) == {"id": "unused", "amt": "needed", "note": "unused"}
    assert set(columns(counted["stg"]).values()) == {"needed"}
    assert (columns(found["half"])["note"], columns(found["source"])["note"]) == ("unknown", "needed")
    assert columns(alone["middle"]) == {"id": "unknown", "amt": "needed", "note": "unknown"}
    assert "Check that model's columns too" in alone["middle"]["columns"]["note"]["reason"]


def test_a_parent_is_no_surer_to_go_than_its_child(duckdb_warehouse):
    children = ["murky", "unchecked", "seldom", "refactored", "dropped"]
    rows = [
        *(build(f"{{s}}.{name}", f"select id from {{s}}.of_{name}") for name in ("murky", "unchecked", "dropped")),
        *(build(f"{{s}}.{name}", f"select id from {{s}}.of_{name}", 45) for name in ("seldom", "refactored")),
        build("{s}.refactored", "select 1 as id"),
        query("select id from murky"),
        query("select 1 from {s}.seldom, {s}.refactored"),
    ]
    names = [*children[:-1], *(f"of_{name}" for name in children)]
    _, found = verdicts(duckdb_warehouse, names, rows, checked=[name for name in names if name != "unchecked"])

    assert {name: found[f"of_{name}"]["verdict"] for name in children} == {
        "murky": "unknown",
        "unchecked": "needed",
        "seldom": "needed",
        "refactored": "unused",
        "dropped": "unused",
    }
    assert found["of_murky"]["reason"] == "It is read by main.murky, whose own use is unknown."


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"user_name": "builder"}, {"exclude_users": "builder"}),
        ({"query_tag": "nightly"}, {"query_tag_pattern": "night"}),
    ],
)
def test_builds_count_however_dbt_is_known(duckdb_warehouse, fields, arguments):
    rows = [
        query(
            "create table {s}.fct as select amt from {s}.stg; create table {s}.old as select 1 from {s}.idle", **fields
        ),
        query("select id from {s}.fct"),
    ]
    _, found = verdicts(duckdb_warehouse, ["fct", "stg", "old", "idle"], rows, **arguments)

    assert pick(found, "verdict") == {"fct": "used", "stg": "needed", "old": "unused", "idle": "unused"}


@pytest.mark.parametrize(("read", "verdict"), [("fct", "unknown"), ("other", "unused")])
def test_a_build_that_the_log_cut_off_might_need_anything_if_its_model_stays(duckdb_warehouse, read, verdict):
    rows = [query(DBT + "create table {s}.fct as (select id from raw.a jo"), query(f"select id from {{s}}.{read}")]

    assert verdicts(duckdb_warehouse, ["fct", "other", "stg"], rows)[1]["stg"]["verdict"] == verdict


def test_without_a_manifest_a_test_of_two_models_may_be_eithers(duckdb_warehouse):
    test = '/* {"app": "dbt", "node_id": "test.shop.some_test.1a2b"} */ '
    rows = [
        query(test + "select f.id from {s}.fct f left join {s}.dim d on d.amt = f.id"),
        query(test + "select id from {s}.alone where id is null"),
        query(DBT + "copy (select note from {s}.hooked) to 'feed.csv'"),
        query("select id from {s}.fct"),
    ]
    _, found = verdicts(duckdb_warehouse, ["fct", "dim", "alone", "hooked"], rows)

    assert pick(found, "verdict") == {"fct": "used", "dim": "unknown", "alone": "unused", "hooked": "needed"}
    assert "test some_test" in found["dim"]["reason"]


def sent_by(node, sql, key="node_id"):
    return query(f'/* {{"app": "dbt", "{key}": "{node}"}} */ {sql}', user_name="dbt")


def test_without_a_manifest_hooks_macros_and_freshness_checks_need_what_they_ran(duckdb_warehouse):
    readers = ["pivoted", "fresh", "operated", "audited", "copied"]
    rows = [
        sent_by("model.shop.report", "select distinct amt from {s}.pivoted"),
        sent_by("model.shop.report", "create table {s}.fct as (select 1 as id)"),
        sent_by("model.shop.report", "select amt from {s}.previewed") | {"start_time": ago(5)},
        sent_by("source.shop.own.fresh", "select max(amt) from {s}.fresh"),
        sent_by("macro_export", "select amt from {s}.operated", "connection_name"),
        sent_by("master", "select amt from {s}.audited", "connection_name"),
        sent_by("master", "select amt into backup from {s}.copied", "connection_name"),
        sent_by("test.shop.odd", "create table {s}.failures as (select * from {s}.tested where amt > 0)"),
        query("select id from {s}.fct"),
    ]
    create_models(duckdb_warehouse, "failures")
    _, found = verdicts(duckdb_warehouse, ["fct", "previewed", "tested", *readers], rows)

    assert {found[name]["verdict"] for name in ("previewed", "tested")} == {"unused"}
    for name in readers:
        assert columns(found[name]) == {"id": "unused", "amt": "needed", "note": "unused"}, name


@pytest.mark.parametrize(
    ("node", "sql", "amt", "note"),
    [
        ("test.shop.not_null_fct_amt.1a", "select * from {s}.fct where amt is null", "unused", "unused"),
        ("test.shop.positive", "select * from {s}.fct where amt < 0", "needed", "unused"),
        ("test.shop.expression_is_true_fct.1a", "select * from {s}.fct where amt < id", "needed", "unused"),
        ("model.shop.fct", "create index on {s}.fct (amt)", "needed", "unused"),
        ("model.shop.fct", "insert into {s}.fct (select * from (select 1, 2, '') as model_subq)", "needed", "needed"),
        (
            "model.shop.fct",
            "merge into {s}.fct as DBT_INTERNAL_DEST using fct__dbt_tmp12 as DBT_INTERNAL_SOURCE "
            "on DBT_INTERNAL_SOURCE.amt = DBT_INTERNAL_DEST.amt when matched then update set "
            "note = DBT_INTERNAL_SOURCE.note when not matched then insert (amt, note) values (amt, note)",
            "needed",
            "unused",
        ),
    ],
    ids=["own test", "singular test", "test of two columns", "index", "contract", "unique key"],
)
def test_without_a_manifest_the_log_tells_what_a_model_needs_of_itself(duckdb_warehouse, node, sql, amt, note):
    _, found = verdicts(duckdb_warehouse, ["fct"], [sent_by(node, sql), query("select id from {s}.fct")])

    assert columns(found["fct"]) == {"id": "used", "amt": amt, "note": note}
    assert amt == "needed" or "test not_null_fct_amt. Remove that first" in found["fct"]["columns"]["amt"]["reason"]


EXPORTS = {
    "duckdb": "copy (select amt from {s}.exported) to 'feed.csv'",
    "postgres": "copy (select amt from {s}.exported) to stdout",
    "snowflake": "copy into @feed from (select amt from {s}.exported)",
    "bigquery": "export data options (uri = 'gs://feed/*.csv', format = 'CSV') as select amt from {s}.exported",
}


def test_what_only_a_write_or_an_export_reads_is_needed(warehouse):
    names = ["inserted", "exported", "temporarily"]
    rows = [
        query("insert into {s}.elsewhere select amt from {s}.inserted"),
        query(EXPORTS[warehouse.name]),
        query("create temporary table scratch as select amt from {s}.temporarily"),
    ]
    result, found = verdicts(warehouse, names, rows, fail_on="models")

    assert result.passed
    for model in found.values():
        assert (model["verdict"], model["needed_by"]) == ("needed", ["1 write or export"])
        assert columns(model) == {"id": "unused", "amt": "needed", "note": "unused"}


@pytest.mark.parametrize(
    ("count_star", "read", "copied"),
    [(None, "unknown", "unknown"), (True, "used", "needed"), (False, "unused", "unused")],
)
def test_a_column_that_only_a_star_reads_is_unknown_unless_count_star_says(duckdb_warehouse, count_star, read, copied):
    rows = [query("select * from {s}.read where id = 1"), query("create temp table t as select * from {s}.copied")]
    _, found = verdicts(duckdb_warehouse, ["read", "copied"], rows, count_star=count_star)

    assert columns(found["read"]) == {"id": "used", "amt": read, "note": read}
    assert columns(found["copied"])["note"] == copied


def test_a_view_needs_the_columns_that_it_selects_even_if_nobody_asks_for_them(warehouse):
    names = ["orders", "idle"]
    orders, idle = create_models(warehouse, *names)
    warehouse.create_view("sales", f"select id, amt from {orders}")
    forgotten = warehouse.create_view("forgotten", f"select id from {idle}")
    log_table = create_log(warehouse, [*BOUNDS, *built(*names, "forgotten"), query("select id from {s}.sales")])

    found = by_name(check(warehouse, models=[orders, idle, forgotten], columns="all", log_table=log_table))

    assert columns(found["orders"]) == {"id": "used", "amt": "needed", "note": "unused"}
    assert pick(found, "verdict") == {"orders": "used", "idle": "unused", "forgotten": "unused"}


def test_the_column_operator_takes_its_own_default_for_fail_on():
    given = {"conn_id": "warehouse", "num_units": 30, "time_unit": "day"}

    assert ColumnUsageOperator(task_id="columns", models="mart.orders", fail_on="columns", **given).columns == "all"

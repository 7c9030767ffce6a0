"""What counts as a read, from a log table on every warehouse."""

import json
import logging

from airflow_dbt_audit.core.marks import TAG, marked
from tests.usage.query_logs import BOUNDS, DBT, ago, built, by_name, check, create_log, create_models, pick, query


def test_only_successful_selects_of_people_are_user_queries(warehouse):
    reads = {
        "dbt_first": [query(f"{DBT}\nselect id from {{s}}.dbt_first")],
        "dbt_last": [query(f"select id from {{s}}.dbt_last\n{DBT};\n")],
        "in_literal": [query(f"select id from {{s}}.in_literal where note = '{DBT}'")],
        "dbt_user": [query("select id from {s}.dbt_user", user_name="SVC_Dbt")],
        "tagged": [query("select id from {s}.tagged", query_tag='{"tool":\n"nightly_build"}')],
        "ours": [query(marked("select id from {s}.ours")), query("select id from {s}.ours", query_tag=TAG)],
        "failed": [query("select id from {s}.failed", succeeded=False)],
        "loaded": [query("insert into {s}.failed select * from {s}.loaded", succeeded=True)],
        "mentioned": [query("select 'from {s}.mentioned' -- {s}.mentioned")],
        "outside": [query("select id from {s}.outside", days) for days in (31, 45, -1)],
        "repeated": [query("select id from {s}.repeated", query_id=name) for name in ("q1", "q1", "q2", None, None)],
    }
    merge = "merge into {s}.dbt_user using {s}.tagged on true when matched then delete"
    rows = [*BOUNDS, *built(*reads), query(merge, user_name="svc_dbt"), *(row for own in reads.values() for row in own)]
    result = check(
        warehouse,
        models=create_models(warehouse, *reads),
        log_table=create_log(warehouse, rows),
        exclude_users="svc_dbt",
        query_tag_pattern=r"night\w+_build",
    )

    models = by_name(result)
    assert pick(models, "verdict", "user_queries", "other_reads") == {
        **dict.fromkeys(reads, ("unused", 0, 0)),
        "in_literal": ("used", 1, 0),
        "loaded": ("needed", 0, 1),
        "repeated": ("used", 4, 0),
    }
    assert models["outside"]["last_queried_at"] == ago(31).isoformat()
    assert models["dbt_first"]["last_queried_at"] is None
    assert (result.log.queries_read, result.log.queries_excluded, result.log.queries_not_understood) == (8, 9 + 30, 0)
    assert not result.passed


def test_a_comment_pattern_replaces_the_rule_for_dbt_and_the_empty_one_counts_dbt(warehouse):
    rows = [
        query(f"{DBT} select id from {{s}}.orders", user_name="dbt"),
        query("select id\n/* run 12 by\nour dbt */ from {s}.orders", user_name="custom"),
        query(marked("select id from {s}.orders"), user_name="audit"),
    ]
    given = {"models": create_models(warehouse, "orders"), "log_table": create_log(warehouse, rows + BOUNDS)}

    def users(pattern):
        return check(warehouse, query_comment_pattern=pattern, **given).models[0].users

    assert users(None) == ("custom",)
    assert users("") == ("custom", "dbt")
    assert users(r"\brun \d+ by\s(?=our)") == ("dbt",)


def test_columns_are_told_by_name_star_and_view_and_no_text_is_shown(warehouse, caplog):
    caplog.set_level(logging.DEBUG, "airflow_dbt_audit")
    orders, users = create_models(warehouse, "orders", "users")
    inner = warehouse.create_view("inner_view", f"select id as user_id, note from {users} where amt > 0")
    outer = warehouse.create_view("outer_view", f"select user_id, note from {inner}")
    rows = [
        query("select * from {s}.orders", 3),
        query("select id from {s}.orders where amt > 0 and id > 7", 1, user_name="bo"),
        query("select count(*) from {s}.orders where 'private-value' = ''", 1),
        query("select note from {s}.orders", 40),
        query("select user_id from {s}.outer_view", 2),
        query("select 'private-value' from from from"),
    ]
    log_table = create_log(warehouse, [*BOUNDS, *built("orders", "users"), *rows])
    result = check(warehouse, models=[orders, users, outer], columns="all", log_table=log_table)

    models = by_name(result)
    assert pick(models, "verdict", "user_queries", "indirect_queries", "users") == {
        "orders": ("used", 3, 0, ["ana", "bo"]),
        "users": ("used", 1, 1, ["ana"]),
        "outer_view": ("used", 1, 0, ["ana"]),
    }
    assert models["orders"]["queries_by_day"] == {"2026-06-27": 1, "2026-06-29": 2}
    assert pick(models["orders"]["columns"], "verdict", "named", "star", "last_queried_at") == {
        "id": ("used", 1, 1, ago(1).isoformat()),
        "amt": ("used", 1, 1, ago(1).isoformat()),
        "note": ("unknown", 0, 1, ago(40).isoformat()),
    }
    assert pick(models["users"]["columns"], "verdict")["id"] == "used"
    shown = [json.dumps(result.to_dict()), result.to_text(), result.to_markdown(), caplog.text]
    assert not any("private-value" in text for text in shown)


def test_bare_names_go_by_the_sessions_schema(warehouse):
    models = create_models(
        warehouse, "here", "elsewhere", "unsure", "on_path", "in_array", "qualified", "other_database"
    )
    dev = warehouse.new_schema("dev")
    warehouse.create_table("elsewhere", "id int", schema=dev)
    rows = [
        query("select id from here", schema_name="{s}", database_name="{d}"),
        query("select id from elsewhere", schema_name=dev),
        query("select id from unsure"),
        query("select id from on_path", schema_name='"$user", {s}'),
        query("select id from in_array", schema_name="{public,{s}}"),
        query("select id from qualified", schema_name="{d}.{s}"),
        query("select id from {s}.other_database", database_name="other"),
        *built("here", "elsewhere", "unsure", "other_database"),
    ]
    found = by_name(check(warehouse, models=models, log_table=create_log(warehouse, rows + BOUNDS)))

    assert pick(found, "verdict", "user_queries") == {
        "here": ("used", 1),
        "elsewhere": ("unused", 0),
        "unsure": ("unknown", 0),
        **dict.fromkeys(["on_path", "in_array", "qualified"], ("used", 1)),
        "other_database": ("unused", 0),
    }
    assert "the name has no schema" in found["unsure"]["reason"]


def test_a_log_needs_only_two_columns_in_any_case_and_its_zoneless_times_are_utc(warehouse):
    [orders] = create_models(warehouse, "orders")
    times = [ago(30, seconds=1), ago(30), ago(0), ago(seconds=-1)]
    rows = [(f"select id from {orders}", time.replace(tzinfo=None), 7, 1) for time in times]
    rows.append((f"select id from {orders}", ago(2).replace(tzinfo=None), 8, 0))
    log_table = warehouse.create_table(
        "Odd Log", '"Query_Text" text, "START_TIME" timestamp, "query_ID" int, "Succeeded" int', rows
    )

    [model] = check(warehouse, models=orders, log_table=log_table).models

    assert model.queries_by_day == {"2026-05-31": 1, "2026-06-30": 1}
    assert (model.last_queried_at, model.users) == (ago(0), ())


def test_the_number_of_statements_does_not_grow_with_the_models(duckdb_warehouse):
    warehouse = duckdb_warehouse
    models = create_models(warehouse, *(f"model_{number}" for number in range(30)))
    log_table = create_log(warehouse, BOUNDS)

    def statements(models):
        warehouse.statements.clear()
        check(warehouse, models=models, columns="all", log_table=log_table)
        return len(warehouse.statements)

    assert statements(models) == statements(models[:1])


def test_each_shape_is_parsed_once_and_dbts_tests_not_at_all(duckdb_warehouse, caplog):
    caplog.set_level(logging.INFO)
    rows = [query(f"select id from {{s}}.orders where amt = {number} and note = 'n{number}'") for number in range(50)]
    rows += [query(f"{DBT} select id as test_{number} from {{s}}.orders") for number in range(50)]
    models = create_models(duckdb_warehouse, "orders")

    result = check(duckdb_warehouse, models=models, log_table=create_log(duckdb_warehouse, rows))

    assert result.models[0].user_queries == 50
    assert "Parsed 1 shape of query." in caplog.text

"""A model is unused only if the log could have shown a read, and the model is old enough."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_dbt_audit.drift import take_profile
from tests.usage.query_logs import BOUNDS, DBT, ago, built, by_name, check, create_log, create_models, pick, query


def test_age_is_the_earliest_evidence_of_the_name(duckdb_warehouse):
    rows = [
        *(row for days in (90, 2, 1) for row in built("rebuilt", days=days)),
        *built("swapped__dbt_tmp"),
        query(f'{DBT} create table {{s}}."odd__dbt_tmp" as (select ((( ', 90),
        query('/* {"select": "mart.*", "app": "dbt"} */ select id from {s}.swapped'),
        *built("recent", days=5),
        *built("later", days=-1),
        query("select id from {s}.read_once", 60),
        query("select id from {s}.recent", 60, succeeded=False),
        query(f"{DBT} create table dev.recent as select 1 as recent", 60),
    ]
    models = create_models(duckdb_warehouse, "rebuilt", "swapped", "odd", "recent", "later", "read_once", "unseen")
    found = by_name(check(duckdb_warehouse, models=models, log_table=create_log(duckdb_warehouse, rows + BOUNDS)))

    assert pick(found, "verdict", "first_seen_at") == {
        "rebuilt": ("unused", ago(90).isoformat()),
        "swapped": ("unused", ago(90).isoformat()),
        "odd": ("unused", ago(90).isoformat()),
        "recent": ("too_new", ago(5).isoformat()),
        "later": ("unknown", None),
        "read_once": ("unused", ago(60).isoformat()),
        "unseen": ("unknown", None),
    }
    assert "Nothing tells the model's age" in found["unseen"]["reason"]


def test_the_profile_history_dates_a_model(duckdb_warehouse):
    warehouse, later = duckdb_warehouse, datetime.now(UTC) + timedelta(days=40)
    models, profiles = create_models(warehouse, "orders"), warehouse.relation("profiles")
    take_profile(warehouse.hook, profile_table=profiles, tables=models)
    days = [query("select 1", start_time=later - timedelta(days=day)) for day in range(52)]
    log_table = create_log(warehouse, days)

    def verdict(**arguments):
        return check(warehouse, models=models, log_table=log_table, as_of=later, **arguments).models[0].verdict

    assert verdict() == "unknown"
    assert verdict(profile_table=profiles) == "unused"
    assert verdict(profile_table=profiles, num_units=50) == "too_new"


@pytest.mark.parametrize(
    ("days", "arguments", "reason"),
    [
        ([], {}, "The log is empty"),
        ([2, 0], {}, "it starts only at 2026-06-28 12:00 UTC"),
        ([90, 1.5], {}, "more than max_log_lag (1 day) too early"),
        ([90, 0.5], {"num_units": 1, "time_unit": "hour"}, "it ends before it"),
        ([90, 1.5], {"max_log_lag": timedelta(days=2)}, None),
        ([30, 1], {}, None),
    ],
)
def test_a_log_that_does_not_cover_the_window_never_gives_unused(duckdb_warehouse, days, arguments, reason):
    between = range(int(min(days)) + 1, int(max(days))) if days else ()
    log_table = create_log(duckdb_warehouse, [row for day in (*days, *between) for row in built("orders", days=day)])
    models = create_models(duckdb_warehouse, "orders")

    result = check(duckdb_warehouse, models=models, columns="all", log_table=log_table, **arguments)

    [model] = result.models
    assert {model.verdict, *(column.verdict for column in model.columns)} == {"unknown" if reason else "unused"}
    assert (reason or "No user query") in model.reason
    assert (result.passed, result.log.covers_window) == (bool(reason), not reason)


def test_a_doubtful_query_makes_only_what_it_might_read_unknown(warehouse):
    names = ["cut_off", "huge", "undated", "also_used", "old_doubt", "untouched"]
    rows = [
        query("select id from {s}.cut_off where note in ('a', 'b", user_name="bo"),
        query("select id from {s}.huge where id in (" + "1, " * 40_000 + "1)"),
        query("select id from {s}.undated", None),
        query("select id from {s}.also_used"),
        query("select amt from {s}.also_used where ((("),
        query("select id from {s}.old_doubt where (((", 40),
    ]
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])
    result = check(warehouse, models=create_models(warehouse, *names), columns="all", log_table=log_table)

    models = by_name(result)
    assert pick(models, "verdict") == {
        **dict.fromkeys(["cut_off", "huge", "undated"], "unknown"),
        **dict.fromkeys(["old_doubt", "untouched"], "unused"),
        "also_used": "used",
    }
    assert models["cut_off"]["reason"].endswith("was cut off. Last run at 2026-06-29 12:00 UTC by bo.")
    assert models["also_used"]["columns"]["amt"]["verdict"] == "unknown"
    assert result.log.queries_not_understood == 4


@pytest.mark.parametrize("text", [None, "", " \n", "<insufficient privilege>"])
def test_hidden_text_might_read_anything_unless_its_user_is_excluded(duckdb_warehouse, text):
    log_table = create_log(duckdb_warehouse, [*BOUNDS, *built("orders"), query(text, user_name="loader")])
    given = {"models": create_models(duckdb_warehouse, "orders"), "log_table": log_table}

    [model] = check(duckdb_warehouse, **given).models

    assert (model.verdict, "the log hides the text" in model.reason) == ("unknown", True)
    assert check(duckdb_warehouse, exclude_users=["loader"], **given).models[0].verdict == "unused"


def test_what_fails_the_check(duckdb_warehouse):
    orders, users, unseen = create_models(duckdb_warehouse, "orders", "users", "unseen")
    rows = [*BOUNDS, *built("orders", "users"), query("select * from {s}.orders where id = 1")]
    log_table = create_log(duckdb_warehouse, rows)

    def passed(**arguments):
        return check(duckdb_warehouse, log_table=log_table, **arguments).passed

    assert passed(models=orders)
    assert not passed(models=orders, threshold=2)
    assert passed(columns={orders: "note"})
    assert not passed(columns={orders: "note"}, fail_on_unknown=True)
    assert not passed(columns={orders: "note"}, count_star=False)
    assert passed(columns={orders: "note"}, count_star="True")
    assert passed(columns={orders: "note"}, count_star=False, fail_on="models")
    assert not passed(models=users, columns={orders: "ID"})
    assert passed(models=users, columns={orders: "ID"}, fail_on="columns")
    assert passed(models=unseen)
    assert not passed(models=unseen, fail_on_unknown=True)
    never = check(duckdb_warehouse, models=users, log_table=log_table, fail_on="never")
    assert (never.passed, never.has_findings) == (True, True)

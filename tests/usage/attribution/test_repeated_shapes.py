"""Rows that are added up in Arrow count exactly as those that are read one by one."""

import random

import pytest

from airflow_dbt_audit.usage.attribution import repeated_shapes
from airflow_dbt_audit.usage.attribution.repeated_shapes import RepeatedShapes
from airflow_dbt_audit.usage.logs import query_log
from tests.usage.query_logs import BOUNDS, DBT, built, check, create_log, create_models, query

FORMS = [
    "select id from {s}.orders where amt > <n> and note = 'x<n>'",
    "-- run <n>\nselect note, count(*) from orders where id in (<n>, 10) group by 1",
    "select * from {s}.day_<d> limit <n>",
    "select * from {s}.users where 1 = <p>",
    "select id from {s}.users where note = 'it''s <n>'",
    "insert into {s}.users (id) select amt from {s}.orders where id = <n>",
    f"{DBT} select id from {{s}}.unread where id = <n>",
]


@pytest.mark.warehouses("duckdb", "postgres")
@pytest.mark.parametrize("has_repeated_rows", [False, True])
def test_the_result_is_that_of_reading_each_row(warehouse, monkeypatch, has_repeated_rows):
    randomly, names, rows = random.Random(2), ["orders", "users", "day_10", "day_11", "unread"], []
    for number in range(600):
        text = randomly.choice(FORMS).replace("<n>", str(randomly.randrange(2000)))
        text = text.replace("<d>", randomly.choice(["10", "11"])).replace("<p>", randomly.choice("01"))
        user, schema = randomly.choice(["ana", "{s}", None]), randomly.choice(["{s}", '"$user", other', None])
        rows.append(query(text, randomly.uniform(0, 35), user_name=user, schema_name=schema, query_id=f"q{number}"))
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows, *rows[: 50 * has_repeated_rows]])
    arguments = {"models": create_models(warehouse, *names), "columns": "all", "log_table": log_table}
    take, taken = RepeatedShapes.take, []

    def counting(self, rows):
        left = take(self, rows)
        taken.append(len(rows) - len(left))
        return left

    monkeypatch.setattr(type(warehouse.hook), "batch_rows", 200)
    monkeypatch.setattr(query_log, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(repeated_shapes, "_MOST_ROWS", 50)
    monkeypatch.setattr(RepeatedShapes, "take", counting)
    added_up = check(warehouse, **arguments)
    monkeypatch.setattr(RepeatedShapes, "take", lambda self, rows: rows)

    assert added_up == check(warehouse, **arguments)
    assert sum(taken) > 100


@pytest.mark.warehouses("duckdb", "postgres")
def test_one_call_that_names_a_model_is_found_among_many_of_its_shape(warehouse):
    names = [*(f"something else {number}" for number in range(20)), "{s}.orders"]
    rows = [query(f"select export('{name}') from {{s}}.events where kind = 'users'") for name in names]
    log_table = create_log(warehouse, [*BOUNDS, *built("orders", "users"), *rows])

    result = check(warehouse, models=create_models(warehouse, "orders", "users"), log_table=log_table)

    assert {model.name: model.verdict for model in result.models} == {"orders": "unknown", "users": "unused"}

"""What a log table says of writes, backups and probes, and where it may lack reads: holes, cuts and renames."""

from datetime import timedelta

import pytest

from airflow_dbt_audit.hooks import get_audit_hook
from tests.usage.query_logs import (
    BOUNDS,
    DBT,
    ago,
    built,
    by_name,
    check,
    create_log,
    create_models,
    daily,
    pick,
    query,
)


def judged(warehouse, names, rows, **arguments):
    models = create_models(warehouse, *names)
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])
    return by_name(check(warehouse, models=models, columns="all", log_table=log_table, **arguments))


def unused(found):
    """The models that are unused, and the unused columns of the others."""
    models = {name for name, model in found.items() if model["verdict"] == "unused"}
    columns = ((name, column) for name in found.keys() - models for column in found[name]["columns"].values())
    return models | {f"{name}.{each['column_name'].lower()}" for name, each in columns if each["verdict"] == "unused"}


def test_writes_read_what_they_name_and_probes_read_nothing(warehouse):
    rows = [
        query("update {s}.updated set amt = 1 where note = 'x'"),
        query("insert into {s}.filled (id) select amt from {s}.copied"),
        query("select true as x from {s}.probed where 1 <> 1 limit 0"),
    ]
    found = judged(warehouse, ["updated", "filled", "copied", "probed"], rows)

    assert unused(found) == {"filled", "probed", "updated.id", "updated.amt", "copied.id", "copied.note"}
    assert (found["updated"]["user_queries"], found["updated"]["other_reads"]) == (0, 1)


def test_a_dump_of_some_tables_is_an_export_and_one_of_all_a_backup(duckdb_warehouse):
    names = ["orders", "users", "items"]
    rows = [query(f"COPY {{s}}.{name} (id, amt, note) TO stdout;", user_name="backup") for name in names]
    rows.append(query("COPY {s}.users (id, amt, note) TO stdout;", user_name="partner"))

    found = judged(duckdb_warehouse, names, rows)

    assert unused(found) == {"orders", "items"}
    assert found["users"]["other_reads"] == 1


def test_a_table_that_the_backups_user_copies_more_often_is_exported(duckdb_warehouse):
    names = ["orders", "users", "items"]
    rows = [query(f"COPY {{s}}.{name} (id, amt, note) TO stdout;", day) for day, name in enumerate([*names, "users"])]

    assert unused(judged(duckdb_warehouse, names, rows)) == {"orders", "items"}


@pytest.mark.parametrize(
    ("days", "arguments", "gap"),
    [
        ([90, 89, 60, 31, 0], {}, (31, 0)),
        ([day for day in range(40) if day != 9], {}, (10, 8)),
        ([day for day in range(40) if day != 9], {"max_log_lag": timedelta(days=2)}, None),
        ([90, *range(31)], {}, None),
        ([day for day in range(40) if ago(day).weekday() < 5], {}, None),
        ([day for day in range(40) if ago(day).weekday() < 5 or day in (2, 10)], {}, None),
        ([hour / 4 for hour in range(160) if hour // 4 != 9], {}, (10, 8.75)),
        ([day for day in range(40) if ago(day).weekday() < 5 and day != 4], {}, (5, 1)),
    ],
)
def test_a_silent_day_in_the_window_is_a_gap_but_a_weekend_is_not(duckdb_warehouse, days, arguments, gap):
    log_table = create_log(duckdb_warehouse, [row for day in days for row in built("orders", days=day)])

    result = check(duckdb_warehouse, models=create_models(duckdb_warehouse, "orders"), log_table=log_table, **arguments)

    assert [(each.start, each.end) for each in result.log.gaps] == ([tuple(map(ago, gap))] if gap else [])
    assert result.models[0].verdict == ("unknown" if gap else "unused")
    assert not gap or f"{ago(gap[0]):%Y-%m-%d}" in result.models[0].reason


def test_a_policy_that_hides_rows_of_the_log_is_named(postgres_warehouse):
    warehouse, models = postgres_warehouse, create_models(postgres_warehouse, "orders")
    log_table = create_log(warehouse, [*BOUNDS, *built("orders"), query("select id from {s}.orders", user_name="bo")])
    reader = warehouse.connect_as("log_reader")
    warehouse.run(
        f"grant usage on schema {warehouse.schema} to log_reader",
        f"grant select on all tables in schema {warehouse.schema} to log_reader",
        f"alter table {log_table} enable row level security",
        f"create policy not_bo on {log_table} using (user_name <> 'bo')",
    )
    assert check(warehouse, models=models, log_table=log_table).models[0].verdict == "used"

    warehouse.hook = get_audit_hook(reader)
    [model] = check(warehouse, models=models, log_table=log_table).models

    assert (model.verdict, "not_bo" in model.reason) == ("unknown", True)


def of_size(size, start, end, filler="x"):
    room = size - len(start.encode()) - len(end.encode())
    return f"{start}{(filler * room).encode()[:room].decode(errors='ignore')}{end}"


@pytest.mark.parametrize(
    ("texts", "is_cut"),
    [
        ([of_size(1023, "select '", "' as a, 1 as b")], True),
        ([of_size(1023, "select id from other.t where note = '", "' and amt > 1")], True),
        ([of_size(1023, "select id from other.t where note = '", "' and amt > 1", "é")], True),
        ([of_size(777, "select id from other.t where note in ('", "")], True),
        ([of_size(777, "select id from other.t where note = '", "' and")], True),
        ([of_size(777, "select id from other.t o where note = '", "' and o.am")], True),
        ([of_size(777, "select 1 from other.t where note = '", "'"), of_size(777, f"{DBT} create view v (", "")], True),
        (["select o.id, o.amt, o.no"], True),
        ([of_size(1023, "select id from other.t where note = '", "';")], False),
        ([of_size(1023, "insert into other.t values ('", "")], False),
        ([of_size(1100, "select id from other.t where note = '", "' and amt > 1")], False),
        ([of_size(1023, "select 1 from other.t where note = '", "'"), of_size(2000, f"{DBT} select '", "'")], False),
    ],
    ids=lambda value: f"{value[0][:12]}-{len(value[0])}" if isinstance(value, list) else None,
)
def test_a_text_that_the_log_cut_off_might_have_read_anything(duckdb_warehouse, texts, is_cut):
    found = judged(duckdb_warehouse, ["orders"], [query(text) for text in texts])

    assert unused(found) == (set() if is_cut else {"orders"})
    assert not is_cut or "cut" in found["orders"]["reason"]


@pytest.mark.parametrize("text", ["select o.id from {s}.orders o where o.no", "select o.to_jsonb from {s}.orders o"])
def test_what_only_looks_like_a_column_might_read_any_of_its_tables(postgres_warehouse, text):
    assert unused(judged(postgres_warehouse, ["orders", "users"], [query(text)])) == {"users"}


def test_a_read_under_a_former_name_is_a_doubt_about_that_table_alone(warehouse):
    rows = [
        query("select amt from {s}.orders_old", 9),
        query("alter table {s}.orders_old rename to orders", 5),
        query("select amt from {s}.blue", 9),
        *(
            query(f"{DBT} alter table {{s}}.{old} rename to {new}", 5)
            for old, new in (("blue", "spare"), ("green", "blue"), ("spare", "green"))
        ),
        query("select id, total from {s}.sales", 9),
        query("alter table {s}.sales rename column total to amt", -3),
        query("select id from {s}.idle_old", 40),
        query("alter table {s}.idle_old rename to idle", 20),
        query(f"{DBT} alter table {{s}}.idle__dbt_tmp rename to idle", 2),
    ]
    found = judged(warehouse, ["orders", "blue", "green", "sales", "idle"], rows)

    others = {f"{name}.{column}" for name in ("orders", "blue", "green") for column in ("id", "note")}
    assert unused(found) == {"idle", "sales.note", *others}
    assert "before a rename" in found["green"]["reason"]


def test_a_column_that_a_rebuild_may_have_renamed_is_a_doubt_but_a_typing_error_is_not(duckdb_warehouse):
    rows = [
        query(f"{DBT} create table {{s}}.orders__dbt_tmp as (select id, price as total, note from raw.orders)", 10),
        query("select total from {s}.orders", 9),
        query(f"{DBT} create table {{s}}.orders__dbt_tmp as (select id, price as amt, note from raw.orders)", 8),
        query("select totl from {s}.users", 9),
    ]
    found = judged(duckdb_warehouse, ["orders", "users"], rows)

    assert unused(found) == {"orders.id", "orders.note", "users.id", "users.amt", "users.note"}


@pytest.mark.parametrize(
    ("prepared", "expected"),
    [("p", {"users", "orders.note"}), ("another", set())],
)
def test_an_execute_might_read_what_was_prepared_before_the_window(duckdb_warehouse, prepared, expected):
    rows = [query(f"prepare {prepared} as select amt from {{s}}.orders where id = $1", 40), query("EXECUTE p(1)")]

    assert unused(judged(duckdb_warehouse, ["orders", "users"], rows)) == expected


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_view_is_followed_as_it_was_defined_when_it_was_read(warehouse):
    names = ["earlier", "long_ago", "under_dropped", "today", "idle"]
    models = create_models(warehouse, *names)
    warehouse.create_view("v", f"select id from {warehouse.relation('today')}")
    defined = {"long_ago": 60, "earlier": 40, "today": 5}
    rows = [
        *(query(f"{DBT} create view {{s}}.v__dbt_tmp as select id from {{s}}.{t}", day) for t, day in defined.items()),
        query(f"{DBT} create view {{s}}.dropped as select amt from {{s}}.under_dropped", 50),
        query("select id from {s}.v", 9),
        query("select amt from {s}.dropped", 9),
    ]
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])

    assert pick(by_name(check(warehouse, models=models, log_table=log_table)), "verdict") == {
        **dict.fromkeys(["earlier", "under_dropped"], "unknown"),
        **dict.fromkeys(["long_ago", "idle"], "unused"),
        "today": "used",
    }


@pytest.mark.parametrize(("read", "verdict"), [(9, "unknown"), (2, "unused")])
def test_a_view_whose_earlier_definition_is_not_in_the_log_might_have_led_anywhere(duckdb_warehouse, read, verdict):
    duckdb_warehouse.create_view("v", "select 1 as id")
    rows = [query("select id from {s}.v", read), query("create or replace view {s}.v as select 1 as id", 5)]
    rows = [{**row, "database_name": "{d}"} for row in rows]

    assert judged(duckdb_warehouse, ["orders"], rows)["orders"]["verdict"] == verdict


def test_a_function_that_is_written_like_a_column_might_read_any_column(postgres_warehouse):
    warehouse = postgres_warehouse
    orders, users = create_models(warehouse, "orders", "users")
    warehouse.run(f"create function {warehouse.schema}.gross(o {orders}) returns int language sql as 'select o.amt'")
    rows = [*daily(last=0), *built("orders", "users"), query("select o.gross, u.id from {s}.orders o, {s}.users u")]

    found = by_name(check(warehouse, models=[orders, users], columns="all", log_table=create_log(warehouse, rows)))

    assert unused(found) == {"users.amt", "users.note"}

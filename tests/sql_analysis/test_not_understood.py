"""What cannot be resolved might read the tables that it mentions, and no others."""

import logging

import pytest
import sqlglot

from tests.sql_analysis.shop import DIALECTS, Shop

everywhere = pytest.mark.parametrize("dialect", DIALECTS)
UNPARSABLE = {
    "select id from mart.orders where amt in (1, 2": "?orders",
    "select id from mart.orders where note = 'never closed": "?orders",
    "selec id frm ORDERS": "?orders",
    "orders": "?orders",
    "select (( from dev.orders, orders_archive, old_users where 1": "",
    "select (( from orders where note = 'users' /* users */ and 1": "?orders",
    "select (( from mart.ord": "?orders",
    "select (( from mart.": "?orders ?users",
    "insert into users select (( from orders where 1": "?orders",
    "select email from users; select (( from orders where 1": "?orders users(email)",
    "select " + "(" * 5000 + "amt" + ")" * 5000 + " from orders": "?orders",
    "select " + "case when true then " * 900 + "1" + " end" * 900 + " from orders": "?orders",
    "select " + "array[" * 35 + "amt from orders": "?orders",
    "select 1 from orders where id in (" + "1, " * 40_000 + "1)": "?orders",
    "select 1 from orders" + " join orders using (id)" * 600: "?orders",
    "with t0 as (select * from orders), "
    + ", ".join(f"t{n + 1} as (select *, * from t{n})" for n in range(60))
    + " select 1 from t60": "?orders",
}


@everywhere
def test_a_text_that_is_broken_huge_or_deep_puts_only_what_it_mentions_in_doubt(dialect):
    shop = Shop(dialect)
    assert [shop.told(sql) for sql in UNPARSABLE] == list(UNPARSABLE.values())
    assert not any(shop.resolve(sql).understood for sql in UNPARSABLE)


@everywhere
def test_every_column_of_such_a_table_is_in_doubt(dialect):
    reads = Shop(dialect).resolve("select id from orders where ((")
    assert {column.lower() for _, column in reads.maybe_columns} == {"id", "amt", "note"}


@everywhere
def test_a_bare_name_in_it_still_goes_by_the_session(dialect):
    assert Shop(dialect).told("select id from orders where ((", schemas=["dev"]) == ""


@everywhere
def test_a_text_of_the_length_at_which_snowflake_cuts_is_not_trusted_even_if_it_parses(dialect):
    def told(ending):
        return Shop(dialect).told("select " + ending.rjust(100_000 - len("select ")))

    assert told("id from orders") == "?orders"
    assert told("id from mart.us") == "?users"
    assert told("id, amt") == "?orders ?users"


@pytest.mark.parametrize(
    ("dialect", "sql", "told"),
    [
        ("snowflake", "execute immediate 'select id from mart.orders'", "?orders"),
        ("snowflake", "execute immediate $$ begin select 1; select id from orders; end $$", "?orders"),
        ("snowflake", "select amt from identifier($name)", "?orders ?users"),
        ("snowflake", "select amt from table(?)", "?orders ?users"),
        ("snowflake", "call export_table('orders')", "?orders"),
        ("bigquery", 'execute immediate "select id from\\nmart.orders"', "?orders"),
        ("bigquery", "execute immediate statement", ""),
        ("bigquery", "select (( from `db.mart.ord*` where 1", "?orders"),
        ("postgres", "do $$ begin perform id from orders; end $$", "?orders"),
        ("postgres", "do $$ begin execute 'select * from ' || name; end $$", "?orders ?users"),
        ("postgres", "select * from crosstab('select id, amt from orders') as t (a int)", "?orders"),
        ("postgres", "select * from crosstab($1) as t (a int)", "?orders ?users"),
        ("snowflake", "select * from table(forecast(table(mart.orders)))", "?orders"),
        ("snowflake", "select * from table(m!forecast(system$reference('TABLE', 'mart.orders')))", "?orders"),
        ("snowflake", "select f(system$query_reference('select id from orders'))", "?orders"),
        ("snowflake", "show tables ->> select amt from orders, $1", "?orders"),
        ("duckdb", "from histogram(orders, amt)", "?orders"),
        ("duckdb", "from query('select id from orders')", "?orders"),
        ("duckdb", "from query_table(getvariable('t'))", "?orders ?users"),
    ],
)
def test_dynamic_sql_might_read_what_it_could_name(dialect, sql, told):
    shop = Shop(dialect)
    assert (shop.told(sql), shop.resolve(sql).understood) == (told, False)


def test_a_name_with_blanks_is_found_in_a_broken_text():
    assert Shop("postgres", {"order lines": "id"}).told('select (( from "order lines" where 1') == "?order lines"


@everywhere
def test_a_querys_text_reaches_no_log_and_no_answer(dialect, caplog):
    caplog.set_level(logging.DEBUG)
    shop = Shop(dialect)
    texts = [
        "select id from mart.orders where note = 'private-value'",
        "select id from mart.orders where note = 'private-value' and ((",
        "select json_extract(note, '$.[private-value') from orders",
        "create odd thing 'private-value'",
    ]
    answers = [shop.resolve(text) for text in texts]
    assert "private" not in caplog.text + repr(answers)
    sqlglot.parse_one(texts[-1], read=dialect)
    assert "private" in caplog.text, "Only our own parsing is silenced."


HANDED = {
    "select * from run_sql('table orders')": "?orders",
    "select export('mart.orders')": "?orders",
    "select util.export('MART', 'Orders', 10)": "?orders",
    "select export(name => lower('ORDERS'))": "?orders",
    "select export('mart.' || 'orders', cast('users' as text))": "?orders ?users",
    "select export('mart.*')": "?orders ?users",
    "select export(now(), 'orders') from from": "?orders",
    "select export('dev.orders'), export('old_orders'), export('valid from')": "",
    "select id from users where email = 'orders' or email in ('orders') or email like 'orders'": "users(email id)",
    "select my_sum(case when email = 'orders' then id end) from users": "users(email id)",
    "select coalesce(email, 'orders'), jsonb_build_object('orders', id) from users": "users(email id)",
    "select pg_total_relation_size('mart.orders')": "",
    "select coalesce(1, 'orders') from from where 1 in ('orders')": "",
}


@everywhere
def test_a_function_that_we_do_not_know_might_read_a_table_that_its_strings_name(dialect):
    assert {sql: Shop(dialect).told(sql) for sql in HANDED} == HANDED


@everywhere
def test_a_date_part_is_no_table(dialect):
    assert Shop(dialect, {"day": "id"}).resolve("select date_trunc('day', id) from users").understood

"""Which table a name means, and what kind of statement reads it. The notation is that of `Shop.told`."""

import pytest

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis import KnownTable, Resolver
from tests.sql_analysis.shop import DIALECTS, Shop

everywhere = pytest.mark.parametrize("dialect", DIALECTS)


@everywhere
def test_a_bare_name_goes_by_the_sessions_schema(dialect):
    shop, sql = Shop(dialect), "select id from orders"
    assert shop.told(sql, schemas=["mart"]) == "orders(id)"
    assert shop.told(sql, schemas=["dev"]) == ""
    assert shop.told(sql, database="other") == ""
    assert shop.told(sql, schemas=[]) == "?orders"
    assert shop.resolve(sql, schemas=[]).maybe_columns == {(shop.relation("orders"), shop.fold("id"))}


@everywhere
def test_the_first_schema_on_the_search_path_hides_the_others(dialect):
    shop = Shop(dialect, {"dev.orders": "id"})
    assert shop.told("select 1 from orders, users", schemas=["dev", "mart"]) == "dev.orders() users()"


@everywhere
def test_without_the_sessions_database_a_name_is_sure_only_if_one_database_has_it(dialect):
    shop = Shop(dialect, {"other.mart.users": "id"})
    assert shop.told("select 1 from mart.orders, mart.users", database=None) == "orders() ?other.mart.users ?users"
    assert shop.told("select 1 from other.mart.users, other.mart.orders") == "other.mart.users()"


@pytest.mark.parametrize(
    ("dialect", "found", "missed"),
    [
        ("postgres", ['"mart"."orders"', "MART.Orders", "db.mart.orders"], ['mart."Orders"', '"mart.orders"']),
        ("snowflake", ['"MART"."ORDERS"', "mart . orders", '"MART"."orders"'], ["db..orders"]),
        ("duckdb", ['"MART"."Orders"', "db.orders"], ["main.orders", "'orders.csv'"]),
        ("bigquery", ["`db.mart.orders`", "`db`.mart.`orders`", "`mart.orders`"], ["mart.Orders", "db-2.mart.orders"]),
    ],
)
def test_quotes_and_letter_case_are_read_as_the_warehouse_reads_them(dialect, found, missed):
    told = {name: Shop(dialect).told(f"select 1 from {name}") for name in found + missed}
    assert told == dict.fromkeys(found, "orders()") | dict.fromkeys(missed, "")


def test_snowflake_falls_back_on_the_public_schema():
    shop = Shop("snowflake", {"public.rates": "id"})
    assert shop.told("select 1 from rates") == shop.told("select 1 from db..rates") == "public.rates()"


def test_a_hand_filled_log_may_spell_the_session_in_another_case():
    shop = Shop("snowflake")
    assert shop.resolver.resolve("select 1 from orders", Namespace("db", ("mart",))).direct == {shop.relation("orders")}


@pytest.mark.parametrize(("stored", "typed"), [("x" * 63, "x" * 70), ("Ärger", "ÄRGER"), ('a";--b', '"a"";--b"')])
def test_odd_postgres_names_are_found(stored, typed):
    table = Relation("db", "mart", stored)
    resolver = Resolver(DIALECTS["postgres"], [KnownTable(table, [stored, "other"])])
    assert resolver.resolve(f"select {typed} from mart.{typed}", Namespace("db")).named == {(table, stored)}


def test_a_wildcard_reads_every_table_that_it_matches():
    shop = Shop("bigquery", {"day_1": "id x", "day_2": "id", "days": "id", "dev.day_3": "id"})
    assert shop.told("select x from `db.mart.day_*` where _table_suffix > '0'") == "day_1(x) day_2()"


@pytest.mark.parametrize(
    ("dialect", "move", "told"),
    [
        ("postgres", "set search_path to \"$user\", Mart, 'public'", "orders(id)"),
        ("postgres", "SET LOCAL search_path = 'mart'", "orders(id)"),
        ("postgres", "set search_path = other", ""),
        ("postgres", "set search_path to default", "?orders"),
        ("postgres", "reset search_path", "?orders"),
        ("postgres", "select set_config('search_path', 'mart', false)", "?orders"),
        ("postgres", "set timezone = 'UTC'", ""),
        ("duckdb", "use mart", "orders(id)"),
        ("duckdb", "set search_path = 'main,db.mart'", "orders(id)"),
        ("snowflake", "use schema mart", "orders(id)"),
        ("snowflake", "use db.mart; use role mart; use warehouse w", "orders(id)"),
        ("snowflake", "use schema mart; use database db", ""),
        ("snowflake", "use schema identifier($s)", "?orders"),
        ("bigquery", "set @@dataset_id = 'mart'", "?orders"),
    ],
)
def test_a_statement_moves_the_session_for_those_after_it(dialect, move, told):
    assert Shop(dialect).told(f"select 1 from users; {move}; select id from orders;", schemas=["dev"]) == told


STATEMENTS = {
    "insert into users select id, note from orders": ">orders +users",
    "insert into users values (1, 'from orders')": "+users",
    "create table scratch as select * from orders": ">orders",
    "create or replace view users as with orders as (select 1) select * from orders": "+users",
    "create table mart.orders__dbt_tmp as (select * from users)": "+orders >users",
    "alter table mart.scratch rename to orders": "+orders",
    "merge into orders o using users u on o.id = u.id when matched then update set note = u.email": "+orders >users",
    "update orders set amt = 1 where id in (select id from users)": "+orders >users",
    "delete from orders where amt = 0": "+orders",
    "drop table orders; grant select on users to x; truncate table orders; describe users": "",
    "explain select * from orders": "",
    "begin; select id from orders; select id, amt from orders; commit": "orders(amt id)",
    "insert into scratch select * from users; select amt from orders": "orders(amt) >users",
    "-- nothing\n;;": "",
    "\ufeffSELECT id\r\nFROM orders -- x\r\n": "orders(id)",
}
SPECIAL = {
    "postgres": {
        "copy orders (id) to stdout": ">orders",
        "copy (select id from orders) to stdout with csv header": ">orders",
        "copy orders from stdin": "+orders",
        "select id into scratch from orders": ">orders",
        "insert into scratch table orders": ">orders",
        "with gone as (delete from orders using users returning *) select * from gone": "+orders >users",
        "create materialized view m as select id from orders with no data": ">orders",
        'declare "c" no scroll cursor with hold for select amt from orders': "orders(amt)",
        "prepare p (numeric(8, 2)) as select amt from orders where id = $1": "orders(amt id)",
        "explain (analyze, buffers) select * from orders": ">orders",
        "vacuum analyze orders; create index on orders (id); alter table users add x int": "",
    },
    "duckdb": {"copy orders to 'o.parquet'": ">orders", "create table t as from orders": ">orders"},
    "snowflake": {
        "copy into @stage from orders": ">orders",
        "copy into 's3://b/x' from (select id from orders)": ">orders",
        "copy into orders from @stage": "+orders",
        "create or replace transient table users clone orders": ">orders +users",
        "insert all into users into scratch select * from orders": ">orders +users",
        "set n = (select count(*) from orders)": ">orders",
    },
    "bigquery": {
        "export data options (uri = 'gs://b/*') as select id from orders": ">orders",
        "create table scratch copy orders": ">orders",
        "declare n int64 default (select max(id) from orders)": ">orders",
        "begin select amt from orders; end": "orders(amt)",
    },
}


@everywhere
def test_only_a_select_is_a_query_and_a_writes_target_is_not_read(dialect):
    shop, cases = Shop(dialect), STATEMENTS | SPECIAL[dialect]
    assert {sql: shop.told(sql) for sql in cases} == cases
    assert [sql for sql in cases if not shop.resolve(sql).understood] == []

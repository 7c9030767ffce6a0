"""The columns that writes and exports read, queries that read nothing, and statements that change names."""

import random
import re
from pathlib import Path

import pytest

from airflow_dbt_audit.sql_analysis.name_changes import MAY_CHANGE, ObjectRename, may_change
from airflow_dbt_audit.sql_analysis.readers.probes import MAY_PROBE
from airflow_dbt_audit.sql_analysis.readers.queries import QueryReader
from tests.sql_analysis.shop import DIALECTS, Shop

everywhere = pytest.mark.parametrize("dialect", DIALECTS)
WRITES = {
    "update orders set amt = 1 where note = 'x'": "orders.note",
    "update orders set amt = amt + 1": "orders.amt",
    "update orders set amt = 1": "",
    "update orders o set note = u.email from users u where u.id = o.amt": "orders.amt users.email users.id",
    "delete from orders where amt = 0": "orders.amt",
    "insert into users (id, email) select amt, 'x' from orders": "orders.amt",
    "insert into users (id) values (1)": "",
    "select email from (select * from users union all select id, note from orders) t": "users.email* users.id*",
    "create table t as select * from users where id > 0": "users.email* users.id",
    "merge into orders o using users u on o.id = u.id when matched then update set note = u.email "
    "when not matched then insert (amt) values (1)": "orders.id users.email users.id",
}
POSTGRES_WRITES = {
    "copy orders (id, amt) to stdout": "orders.amt orders.id",
    "copy users to stdout with csv header": "users.email* users.id*",
    'COPY (SELECT "id" FROM "mart"."orders" WHERE ctid > \'(0,0)\'::tid) TO STDOUT (FORMAT "binary")': "orders.id",
    "copy (select amt from orders) to program 'gzip' with (format csv, force_quote (amt), null '')": "orders.amt",
    "delete from orders using users where email = note returning amt": "orders.amt orders.note users.email",
    "insert into orders values (1) on conflict (id) do update set note = orders.amt": "orders.amt orders.id",
    "select amt into temporary t from orders": "orders.amt",
}


def matches(posix, text):
    return bool(re.search(posix.replace("[:space:]", r"\s"), text.lower()))


@everywhere
def test_a_write_reads_the_columns_that_it_refers_to_but_not_those_that_it_sets(dialect):
    def told(sql):
        reads = Shop(dialect).resolve(sql)
        marks = ((reads.other_named, ""), (reads.other_star, "*"), (reads.maybe_columns, "?"))
        return " ".join(sorted(f"{table.name}.{name}{mark}".lower() for found, mark in marks for table, name in found))

    cases = WRITES | (POSTGRES_WRITES if dialect == "postgres" else {})
    assert {sql: told(sql) for sql in cases} == cases


@pytest.mark.parametrize(
    ("sql", "told"),
    [
        ("select id from orders order by amt using >, id using operator(pg_catalog.<) nulls last", "orders(amt id)"),
        ("select id from orders tablesample system (10) repeatable (1)", "orders(id)"),
        ("select id from orders o tablesample bernoulli ($1) repeatable ($2) where amt > 0", "orders(amt id)"),
        ("select * from dblink('s', 'select amt from mart.orders') as t (a int)", "?orders"),
        ("select dblink_open('s', 'c', 'select email from users', true)", "?users"),
        ("select * from dblink('s', 'select 1 from ' || $1) as t (a int)", "?orders ?users"),
        ("select run_it('select amt from orders')", "?orders"),
        ("select schema_to_xml('mart', true, true, '')", "?orders ?users"),
        ("select o.id, o.amt, o.no", "?orders ?users"),
        ("select id, amt, no", "?orders ?users"),
        ("select o.id, coalesce(o.amt,", "?orders ?users"),
        ("select current_user, 1 as id, id + 1, pg_catalog.version()", ""),
    ],
)
def test_rarer_postgres_queries(sql, told):
    assert Shop("postgres").told(sql) == told


@everywhere
@pytest.mark.parametrize(
    ("probe", "read"),
    [
        ("select true as x from orders where 1 <> 1 limit 0", "select true as x from orders where 1 <> 2 limit 1"),
        ("select id from orders limit 0", "select id from orders limit 10"),
        ("select * from (select id from orders) q where 1=0", "select * from (select id from orders) q where 1=1"),
        ("select id from orders where amt > 0 and (0 = 1)", "select id from orders where amt > 0 or (0 = 1)"),
        ("select id from orders where false", "select count(*), (select 1 from orders) from users where false"),
    ],
)
def test_a_query_that_asks_for_no_row_is_no_read_whichever_comes_first(dialect, probe, read):
    for texts in ([probe, read], [read, probe]):
        shop = Shop(dialect)
        assert {text: "orders" in shop.told(text) for text in texts} == {probe: False, read: True}
    assert matches(MAY_PROBE, probe), "A warehouse would group it with the reads of its shape."


def test_a_query_fails_without_a_column_that_it_leaves_out_of_a_star():
    assert {name for _, name in Shop("duckdb").resolve("select * exclude (note) from orders").other_named} == {"note"}


def test_a_probe_is_known_without_its_constants():
    shop = Shop("postgres")
    assert shop.told('select $1 as "_" from orders where $2 <> $3 limit $4') == ""
    assert shop.told("select id from orders where $1 = $2 limit $3") == "orders(id)"


def test_snowflake_may_fold_quoted_names_unless_a_table_or_column_is_so_spelt():
    shop = Shop("snowflake")
    assert shop.told('select "o"."amt" from "db"."mart"."orders" o') == "orders(amt)"


@pytest.mark.parametrize(
    ("sql", "changes"),
    [
        ("alter table if exists mart.a rename to b", {"db.mart.a>db.mart.b"}),
        ("alter table a swap with dev.b", {"db.mart.a>db.dev.b", "db.dev.b>db.mart.a"}),
        ("alter materialized view dev.a set schema mart", {"db.dev.a>db.mart.a"}),
        ("alter schema blue rename to mart", {"db.blue>db.mart"}),
        ('alter table a rename column "X" to y', {"db.mart.a.X>db.mart.a.y"}),
        ("alter table a rename x to y", {"db.mart.a.x>db.mart.a.y"}),
        ("create or replace view v__dbt_tmp as select 1", {"db.mart.v"}),
        ("alter table a__dbt_tmp rename to a; alter table a rename constraint x to y", set()),
    ],
)
def test_renames_and_definitions_of_views_are_told(sql, changes):
    def spelt(change):
        paths = change if isinstance(change, ObjectRename) else [change.view]
        return ">".join(".".join(filter(None, path)) for path in paths)

    assert set(map(spelt, Shop("postgres").resolve(sql).changes)) == changes
    assert may_change(sql)
    assert matches(MAY_CHANGE, sql)


def test_a_bug_of_ours_does_not_pass_for_a_query_that_was_not_understood(monkeypatch):
    monkeypatch.setattr(QueryReader, "_select", None)
    with pytest.raises(TypeError):
        Shop("postgres").resolve("select id from orders")


def mangled(randomly, count):
    """Queries that are cut off, or have words left out, repeated or taken from others."""
    texts = [*Path(__file__).with_name("analyst_queries.sql").read_text().split(";"), *WRITES, *POSTGRES_WRITES]
    tokens = [re.findall(r"'[^']*'|\w+|\S", re.sub("--.*", "", text)) for text in texts if text.strip()]
    for _ in range(count):
        words, other = randomly.choice(tokens), randomly.choice(tokens)
        at, start = randomly.randrange(len(words)), randomly.randrange(len(other))
        put_in = other[start : start + randomly.randrange(4)]
        yield " ".join([*words[:at], *put_in, *words[at + randomly.choice([0, 1, 2, 999]) :]])


@everywhere
def test_no_mangled_query_is_an_error(dialect):
    shop = Shop(dialect)
    assert {shop.resolve(text).understood for text in mangled(random.Random(3), 250)} == {True, False}

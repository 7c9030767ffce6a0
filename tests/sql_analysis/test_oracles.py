"""The resolver against what real engines say of the same queries."""

import re
from pathlib import Path

import duckdb
import pytest

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis import KnownTable, Resolver
from airflow_dbt_audit.versions import at_least
from tests.sql_analysis.shop import DIALECTS

QUERIES = dict(
    re.findall(r"^-- (.+)\n((?!--|\n)[\s\S]+?);$", Path(__file__).with_name("analyst_queries.sql").read_text(), re.M)
)
TABLES = """
create type {schema}.address as (city text, note text);
create table {schema}.orders (
  id int, user_id int, amt numeric, note text, status text, created_at timestamp, tags text[]);
create table {schema}.users (
  id int, name text, email text, country text, manager_id int, created_at timestamp, address {schema}.address);
create table {schema}.items (order_id int, product_id int, qty int);
create table {schema}.products (id int, sku text, name text, price numeric);
create table {schema}.events (
  id int, kind text, "Kind" text, "user id" int, payload jsonb, created_at timestamp,
  year int, day int, count int, date date);
create table {other}.orders (id int, amt numeric, legacy text);
create table {other}.refunds (id int, reason text);
"""
DEPENDENCIES = """
select v.relname, n.nspname, t.relname, a.attname
from pg_class v join pg_rewrite r on r.ev_class = v.oid
join pg_depend d on d.objid = r.oid and d.classid = 'pg_rewrite'::regclass and d.refclassid = 'pg_class'::regclass
join pg_class t on t.oid = d.refobjid and t.relkind = 'r' join pg_namespace n on n.oid = t.relnamespace
left join pg_attribute a on a.attrelid = t.oid and a.attnum = d.refobjsubid
where v.relnamespace = '{schema}'::regnamespace
"""


def test_agrees_with_pg_depend_on_every_query_as_written_and_as_postgres_prints_it(postgres_warehouse):
    box = postgres_warehouse
    schemas = [box.schema, box.new_schema()]

    def placed(sql):
        return sql.replace("{schema}", schemas[0]).replace("{other}", schemas[1])

    # Postgres 13 lacks the function, and what it computes does not matter here.
    signature = f"{box.schema}.date_bin(interval, timestamptz, timestamptz)"
    box.run(f"create function {signature} returns int as 'select 1' language sql")
    path = placed("set search_path = {schema}, {other};")
    # The outer query gives the view no columns, so that the inner ones need no distinct names.
    views = (f"create view q{n} as select from ({placed(sql)}) q" for n, sql in enumerate(QUERIES.values()))
    box.run(placed(TABLES) + path + ";".join(views))
    dependencies = box.rows(placed(DEPENDENCIES))
    printed = dict(box.rows(f"select viewname, definition from pg_views where schemaname = '{box.schema}'"))
    tables = [table for table in box.hook.tables(box.database, schemas) if table.kind == "table"]
    resolver = Resolver(box.hook.dialect, [KnownTable(t.relation, [c.name for c in t.columns]) for t in tables])

    expected, found = {}, {}
    for number, (name, sql) in enumerate(QUERIES.items()):
        rows = [
            (Relation(box.database, *names), column) for view, *names, column in dependencies if view == f"q{number}"
        ]
        for form, text in (("written", placed(sql)), ("printed", printed[f"q{number}"])):
            reads = resolver.resolve(text, Namespace(box.database, tuple(schemas)))
            expected[name, form] = ({table for table, _ in rows}, {row for row in rows if row[1]}, set())
            found[name, form] = (reads.direct, reads.named | reads.star, reads.maybe_tables | reads.maybe_columns)
    assert len(QUERIES) >= 90
    assert {key: value for key, value in found.items() if value != expected[key]} == {}


DUCKDB_COLUMNS = {
    "orders": {"id": "int", "amt": "int", "note": "text", "tags": "text[]", "doc": "json", "addr": "struct(zip text)"},
    "users": {"uid": "int", "email": "text", "day": "date"},
}


@pytest.mark.parametrize(
    "sql",
    [
        "from orders select amt",
        "select total: amt + 1, total * 2 from orders",
        "select note.lower().trim(), addr.zip.upper() from orders",
        "select o.addr.zip, addr['zip'] from orders o",
        "select addr.* from orders",
        "select [note.upper() for note in tags if len(note) > amt] from orders",
        "select list_transform(tags, lambda note: note || id) from orders",
        "select json_type(doc -> 'note') from orders",
        "select {'note': amt}, struct_pack(id := tags) from orders",
        "select id from orders qualify row_number() over (order by amt) = 1",
        "select sum(id) as total from orders group by all having total > 1",
        "select id from orders semi join users on uid = amt",
        "select email from orders asof join users on amt >= uid",
        "select x from orders, (select amt + 1 as x)",
        "select date_diff('day', day, day), date_part(email, day) from users",
        "select amt from (select * from orders) where id in (select uid from (from users))",
        "with t as (select * from orders join users on id = uid) select email from t",
        "select email from (select * from orders union all by name select * from users)",
        "select x from (select * rename (amt as x) from orders)",
        "select id from (select * replace (amt + 1 as id) from orders)",
        "select 1 from orders where exists (select * from users)",
        "select min(columns('^am')) from orders",
        "select columns(['id', 'note']) from orders",
        "pivot orders on note in ('a') using sum(amt) group by id",
        "from orders pivot (sum(amt) for note in ('a') group by id)",
        "select v from (unpivot orders on id, amt into name k value v)",
        "select NOTE from 'orders'",
        "select amt from query_table('orders')",
    ],
)
def test_named_columns_are_those_without_which_duckdb_refuses_the_query(sql):
    with duckdb.connect() as connection:

        def binds_without(missing):
            for table, columns in DUCKDB_COLUMNS.items():
                kept = ", ".join(f"{name} {kind}" for name, kind in columns.items() if name != missing)
                connection.execute(f"create or replace table {table} ({kept})")
            try:
                connection.execute(sql)
            except duckdb.Error:
                return False
            return True

        if not at_least("duckdb", "1.3") and not binds_without(None):
            pytest.skip("This DuckDB does not know the syntax yet.")
        assert binds_without(None)
        needed = {name for columns in DUCKDB_COLUMNS.values() for name in columns if not binds_without(name)}
    if "replace" in sql:
        needed.remove("id")  # Its values are never read.
    tables = [KnownTable(Relation("memory", "main", name), list(columns)) for name, columns in DUCKDB_COLUMNS.items()]
    reads = Resolver(DIALECTS["duckdb"], tables).resolve(sql, Namespace("memory", ("main",)))
    assert ({column for _, column in reads.named}, reads.maybe_columns) == (needed, set())

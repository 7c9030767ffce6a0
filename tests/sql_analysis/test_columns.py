"""Which columns a SELECT names, and which only a star brings in. The notation is that of `Shop.told`."""

import pytest

from tests.sql_analysis.shop import DIALECTS, Shop

EVERYWHERE = {
    "select * from orders": "orders(amt* id* note*)",
    "select id from orders where amt > 0": "orders(amt id)",
    "select count(*) from orders": "orders()",
    "select * from orders where amt > 0": "orders(amt id* note*)",
    "select * from orders order by 2": "orders(amt id* note*)",
    "select id from (select * from orders) t": "orders(id)",
    "with t as (select * from orders) select t.* from t where note = ''": "orders(amt* id* note)",
    "select 1 from users where exists (select * from orders)": "orders() users()",
    "select count(*) from (select distinct * from orders) t": "orders(amt* id* note*)",
    "select email from (select * from users union all select id, note from orders) t": "orders(id note) users(email)",
    "select b from (select 1 a, 2 b union all select * from users) t": "users(email)",
    "select a from (select 1 a, 2 b union distinct select * from users) t": "users(email* id)",
    "select u.* from orders join users u using (id)": "orders(id) users(email* id)",
    # A column that has since been dropped.
    "select gone, o.lost, amt from orders o where id > 0": "orders(amt id)",
    "select id from (select * from users union all select * from orders) t": "orders(amt*? id*? note*?) users(id)",
    # Unknown tables beside known ones.
    "select amt, whatever, x.note from orders join elsewhere x on x.id = 1": "orders(amt)",
    "select 1 from orders where exists (select 1 from elsewhere where note = '')": "orders(note?)",
    "select 1 from elsewhere where exists (select 1 from orders where note = '')": "orders(note)",
    "select amt from elsewhere where id in (select id from orders)": "orders(id)",
    "select x from (select * from elsewhere union all select * from users) t": "users(email*? id*?)",
    # Any field of a whole row may be picked out later.
    "select to_json(o), id from orders o": "orders(amt*? id note*?)",
}
SPECIAL = {
    "postgres": {
        "select row_to_json(u.*) from users u": "users(email*? id*?)",
        "select 1 from plans order by interval desc": "plans(interval)",
        "table users": "users(email* id*)",
        "select 1 from users natural join elsewhere": "users(email? id?)",
        "select amt from orders where id = $1 and note in ($2, $3) limit $4": "orders(amt id note)",
        "select date $1, timestamp with time zone $2, now() - interval $3, extract($4 from amt) from orders": (
            "orders(amt)"
        ),
        "select $1, note ->> $2 from orders where id in ($3 /*, ... */) order by $4": "orders(id note)",
        "select * from orders join users using (id) order by 4": "orders(amt* id note*) users(email id)",
    },
    "duckdb": {
        "select * exclude (note) from orders": "orders(amt* id*)",
        "select * exclude (o.id) from orders o, users": "orders(amt* note*) users(email* id*)",
        "select * replace (amt + 1 as note) from orders": "orders(amt id*)",
        "select max(columns(* exclude (id))) from orders": "orders(amt*? note*?)",
        "select columns(c -> c like 'a%') from orders": "orders(amt*? id*? note*?)",
        "select columns('(a+)+$') from users": "users(email*? id*?)",
        "select 1 from orders t where exists (from users t where t.amt > 0)": "orders(amt?) users()",
        "select #2 from orders": "orders(amt)",
        "select 1 from orders order by all": "orders()",
        "select sum(id) as amt from orders having amt > 1": "orders(id)",
        "pivot orders on note using sum(amt)": "orders(amt id* note)",
        "summarize users": "users(email* id*)",
        "from users": "users(email* id*)",
    },
    "snowflake": {
        "select * exclude note rename amt as total from orders": "orders(amt id*)",
        "select * ilike '%O%' from orders": "orders(note*)",
        "select $2, o.$3 from orders o": "orders(amt note)",
        "select note:amt.id::int from orders": "orders(note)",
        "select f.value:id from orders, lateral flatten(input => note) f": "orders(note)",
        "select value from orders o, table(flatten(o.note))": "orders(note)",
        "select object_construct(*) from users": "users(email*? id*?)",
        "select identifier('amt') from identifier('mart.orders')": "orders(amt)",
        "select amt from table('db.\"MART\".orders') t where t.id = 1": "orders(amt id)",
        "select identifier($c) from users": "users(email? id?)",
        "select amt * 2 as twice from orders where twice > 1": "orders(amt)",
        "select * from orders pivot (sum(amt) for note in ('a', 'b')) p": "orders(amt id* note)",
        "select k from orders unpivot (v for k in (amt, id))": "orders(amt id)",
        "select id from orders at(offset => -60) start with amt = 1 connect by note = prior note": (
            "orders(amt id note)"
        ),
        "with t as (select id from users union all select id + 1 from t) select * from t": "users(id)",
        "select id from orders // join users": "orders(id)",
    },
    "bigquery": {
        "select * except (note) from orders": "orders(amt* id*)",
        "select o.* except (id) replace (1 as note) from orders o": "orders(amt*)",
        "select note.city.zip, o.amt.x from orders o": "orders(amt note)",
        "select o.note.* from orders o": "orders(note)",
        "select item.amt from orders, unnest(note) as item": "orders(note)",
        "select item from orders o left join o.note item": "orders(note)",
        "select (select count(*) from o.note) from orders o": "orders(note)",
        "select array_agg(u limit 1)[offset(0)].email from users u": "users(email*? id*?)",
        "select array(select as struct * from users)": "users(email*? id*?)",
        "select lower(note) as amt from orders group by amt order by upper(amt)": "orders(note)",
        "select AMT, O.Note from `db.mart.orders` o # from users": "orders(amt note)",
        'select "note", r"\\"", """ from users """ from orders': "orders()",
        "select id from orders where id = @amt": "orders(id)",
        "from orders |> where amt > 1 |> select id": "orders(amt id)",
        "from orders |> as o |> where o.amt > 1 |> select id": "orders(amt id)",
    },
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_columns_are_named_starred_or_in_doubt(dialect):
    shop, cases = Shop(dialect, {"plans": "interval"}), EVERYWHERE | SPECIAL[dialect]
    assert {sql: shop.told(sql) for sql in cases} == cases


def test_a_pattern_variable_does_not_hide_the_column_after_it():
    sql = "select * from orders match_recognize (order by id measures count(*) as n pattern (x+) define x as x.amt > 1)"
    reads = Shop("snowflake").resolve(sql)
    assert {"ID", "AMT"} <= {column for _, column in reads.named | reads.maybe_columns}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_long_flat_queries_are_understood(dialect):
    shop = Shop(dialect)
    assert shop.told("select 1 from orders where " + " or ".join(["amt = 1"] * 1500)) == "orders(amt)"
    assert shop.told(" union all ".join(["select id from users"] * 1100)) == "users(id)"

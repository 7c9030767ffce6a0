"""Reads through views. The notation is that of `Shop.told`."""

import pytest

from tests.sql_analysis.shop import DIALECTS, Shop

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.mark.parametrize(
    ("definition", "sql", "told"),
    [
        ("select id a, amt b from orders", "select a from v", "~orders(id) v(a)"),
        ("select id a, amt b from orders", "select * from v", "~orders(amt* id*) v(a* b*)"),
        ("select id a, amt b from orders", "select count(*) from v", "~orders() v()"),
        ("select id a, amt b from orders", "select b from v, orders", "orders(amt) v(b)"),
        ("select id a, amt b from orders", "insert into t select a from v", ">orders >v"),
        ("select id a, amt b from orders where note = ''", "select 1 from v", "~orders(note) v()"),
        ("select id a, amt + length(note) b from orders", "select b from v", "~orders(amt note) v(b)"),
        ("select note a, sum(amt) b from orders group by 1", "select b from v", "~orders(amt note) v(b)"),
        ("select distinct id a, amt b from orders", "select a from v", "~orders(amt id) v(a)"),
        ("with t as (select id, amt from orders) select id a, amt b from t", "select b from v", "~orders(amt) v(b)"),
        ("create view mart.v (b, a) as select id a, amt b from orders;", "select a from v", "~orders(amt) v(a)"),
        ("create view v odd options as select id a, amt b from orders", "select a from v", "~orders(id) v(a)"),
        ("select * from users", "select b from v", "~users(email) v(b)"),
        (
            "select id a, amt b from orders union all select * from users",
            "select b from v",
            "~orders(amt) ~users(email) v(b)",
        ),
        ("select id a, amt b from orders where ((", "select a from v", "?orders v(a)"),
    ],
)
def test_a_view_passes_on_what_is_asked_of_it_and_what_decides_its_rows(dialect, definition, sql, told):
    assert Shop(dialect, {"v": ("a b", definition)}).told(sql) == told


def test_a_views_bare_names_lie_in_its_own_schema_and_not_the_sessions(dialect):
    shop = Shop(dialect, {"dev.orders": "id", "v": ("id", "select id from orders")})
    assert shop.told("select id from mart.v", schemas=["dev"]) == "~orders(id) v(id)"


def test_views_are_followed_to_any_depth(dialect):
    chain = {f"v{n}": ("x", f"select x from v{n - 1}") for n in range(1, 1100)}
    shop = Shop(dialect, {"v0": ("x", "select amt as x from orders"), **chain})
    reads = shop.resolve("select x from v1099")
    assert (shop.relation("orders"), shop.fold("amt")) in reads.named
    assert len(reads.indirect) == 1100
    assert shop.resolver.under(shop.relation("v1")) == {shop.relation("v0"), shop.relation("orders")}


def test_views_that_read_each_other_end(dialect):
    shop = Shop(dialect, {"a": ("id", "select id from b"), "b": ("id", "select a.id from a, users")})
    assert shop.told("select id from a") == "a(id) ~b(id) ~users()"


def test_a_view_that_might_be_read_puts_all_under_it_in_doubt(dialect):
    shop = Shop(dialect, {"v": ("a", "select id as a from orders where amt > 0")})
    for reads in (shop.resolve("select a from v", schemas=[]), shop.resolve("select a from v where ((")):
        assert reads.maybe_tables == {shop.relation("v"), shop.relation("orders")}
        assert {column.lower() for _, column in reads.maybe_columns} == {"a", "id", "amt"}


def test_a_view_whose_columns_are_not_known_might_pass_on_any(dialect):
    assert Shop(dialect, {"v": ("", "select id, amt from orders")}).told("select id from v") == "~orders(amt? id?) v()"

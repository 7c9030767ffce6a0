"""Texts that differ only in literals are parsed once, and texts that read different things are never merged."""

import random
from itertools import product

import pyarrow as pa
import pytest

from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.sql_analysis.literal_marks import with_marks
from tests.sql_analysis.shop import DIALECTS, Shop

everywhere = pytest.mark.parametrize("dialect", DIALECTS)


@everywhere
@pytest.mark.parametrize(
    "template",
    [
        "select id, {n}.5 from orders where note = 'it''s {n}' and amt>{n} limit {n}",
        "/* user {n} */ select id from orders where id in ({ids}) -- run {n}",
        "select * from orders where id = {n} + 100 order by 2",
        "select note, round(sum(amt), {n}) from orders where note = 'x{n}' group by 1 order by 2",
        "select label(amt, 'run {n}') from orders",
        "select id from orders where id = {n} and note = '{n}' and ((",
    ],
)
def test_texts_that_differ_in_literals_and_comments_are_parsed_once(dialect, template):
    shop = Shop(dialect)
    answers = {shop.resolve(template.format(n=n, ids=", ".join(["7"] * n))) for n in range(1, 40)}
    assert (len(answers), shop.resolver.parsed) == (1, 1)


@pytest.mark.parametrize(
    ("dialect", "template", "values"),
    [
        ("postgres", "select * from orders order by {}", ["1", "2", "'1'"]),
        ("postgres", "select 1 from day_{}", ["1", "2"]),
        ("postgres", 'select 1 from "day_{}"', ["1", "2"]),
        ("postgres", "select amt {} from orders", ["/* x */", "'x'"]),
        ("postgres", "select '\\' from {} --'", ["orders", "users"]),
        ("postgres", "select E'\\'', $a$ ' $a$ from {} --'", ["orders", "users"]),
        ("postgres", "select /* /* */ ' */ 1 from {} --'", ["orders", "users"]),
        ("postgres", 'select 1 as "\'" from {} as "\'"', ["orders", "users"]),
        ("postgres", "set search_path = '{}'; select 1 from orders", ["mart", "dev"]),
        ("postgres", "do $$ begin perform 1 from {}; end $$", ["orders", "users"]),
        ("postgres", "select run('{}')", ["a", "select id from orders", "select 1"]),
        ("postgres", "select run('{}')", ["a", "-- ids\nselect id from orders", "/* ids */ select id from users"]),
        ("postgres", "select export('{}')", ["a", "mart.orders", "users", "dev.orders", "mart.*", ""]),
        ("postgres", "select export(E'{}')", ["a", "table\\norders"]),
        ("duckdb", "from export(name = '{}')", ["a", "orders"]),
        ("duckdb", "from export(['a', '{}'])", ["a", "orders"]),
        ("snowflake", "select * from table(export($${}$$))", ["a", "orders"]),
        ("bigquery", 'select util.export("{}")', ["a", "orders"]),
        ("duckdb", "select 1 from '{}'", ["orders", "users"]),
        ("duckdb", "select columns('{}') from orders", ["amt", "id"]),
        ("duckdb", "select columns('{}') from orders", ["", "id"]),
        ("duckdb", "select #{} from orders", ["1", "2"]),
        ("snowflake", "select ${} from orders", ["1", "2"]),
        ("snowflake", "select 1 from identifier('{}') where id = 1", ["orders", "users", "\\x6frders"]),
        ("snowflake", "select 1 from table($${}$$)", ["orders", "users"]),
        ("snowflake", "select '\\'' from {} --'", ["orders", "users"]),
        ("snowflake", "select 1 // it's\nfrom {} --'", ["orders", "users"]),
        ("snowflake", "execute immediate 'select 1 from {}'", ["orders", "users"]),
        ("bigquery", "select 1 from db-{}.mart.orders", ["1", "2"]),
        ("bigquery", "select ''' ' ''', \"'\" # '\nfrom {} --'", ["orders", "users"]),
    ],
)
def test_texts_that_read_different_things_are_kept_apart(dialect, template, values):
    tables = {"day_1": "id", "day_2": "id", "db-1.mart.orders": "id"}
    texts = [template.format(value) for value in values]
    alone = [Shop(dialect, tables).told(text) for text in texts]
    assert alone[0] != alone[1]
    for step in (1, -1):
        shop = Shop(dialect, tables)
        assert [shop.told(text) for text in texts[::step]] == alone[::step]


@everywhere
def test_the_answer_never_depends_on_what_was_resolved_before(dialect):
    randomly = random.Random(5)
    literals = ["1", "2", "3", "'amt'", "'users'", "'orders'", "''", "$$users$$", "/* 1 */", '"id"', "'", "-1"]
    templates = [
        "select * from orders order by {}, {}",
        "select {}, * from users group by {}",
        "select identifier({}) from identifier({})",
        "select columns({}) from {}",
        "select * ilike {} from orders where id in ({}, 1)",
        "execute immediate {} {}",
    ]
    shop = Shop(dialect)
    for _ in range(400):
        text = randomly.choice(templates).format(*randomly.choices(literals, k=2))
        assert shop.told(text) == Shop(dialect).told(text), text


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
def test_texts_with_the_same_marks_read_the_same(dialect):
    randomly, shop, session = random.Random(3), Shop(dialect, {"day_10": "id"}), Namespace("db", ("mart",))
    around = ["{}", "'{}'", '"{}"', "E'{}'", "$${}$$", "/* {} */", "-- {}\n", "f('{}')", "'a--{}'", "day_{}"]
    inside = [
        "10",
        "22",
        "amt",
        "",
        "'",
        "''",
        "\\",
        '", note, "',
        "$$, note, $$",
        "*/ note, /*",
        "select 1 from users",
    ]
    answers, added_up = {}, 0
    for first, second in product(around, repeat=2):
        template = f"select id, {first}, {second} from orders where id > 15"
        texts = [template.format(*randomly.choices(inside, k=2)) for _ in range(12)]
        for text, marked in zip(texts, with_marks(pa.array(texts)).to_pylist(), strict=True):
            if marked and answers.get(marked):
                assert shop.resolver.resolve(text, session) is answers[marked], text
                added_up += 1
            elif marked and marked not in answers:
                answers[marked] = shop.resolver.resolve_marked(text, marked, session)
    assert added_up > 50


@pytest.mark.parametrize(
    ("text", "is_added_up"),
    [
        ("-- run 7\nselect note from orders where note > '2026-01-31' and id in (10, 20) group by 1", True),
        ("select date_trunc('day', id), label(amt, 10) from orders where note = 'users'", True),
        ("select columns('amt') from orders", False),
        ("select export('a')", False),
        ('select id as "top 10" from orders', False),
    ],
)
def test_a_marked_text_stands_for_others_only_if_no_mark_hides_what_matters(text, is_added_up):
    [marked] = with_marks(pa.array([text])).to_pylist()
    assert bool(Shop("duckdb").resolver.resolve_marked(text, marked, Namespace("db", ("mart",)))) is is_added_up

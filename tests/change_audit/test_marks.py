"""A change to a model's SQL is traced to the columns that it can reach, and never to fewer."""

import pytest

from airflow_dbt_audit.change_audit.causes import marks
from airflow_dbt_audit.change_audit.compiled_sql import same_but_for_comments
from airflow_dbt_audit.sql_analysis.column_origins import query_origins
from airflow_dbt_audit.sql_analysis.parsing import parse
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect

DIALECT, ROWS = DuckDBDialect(), {"*"}


def text(tree):
    return tree.sql("duckdb", comments=False, normalize=True)


def reached(tree, mark):
    found = query_origins(text(tree), DIALECT, [marks.MARKS])
    by_name = {**found.columns, "*": found.rows}
    names = {name for name, origins in by_name.items() if any(origin.column == mark for origin in origins)}
    return ROWS if "*" in names else names


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("<select a from t|SELECT A -- Same.\nFROM T>", set()),
        ("select <a, b|b, a> from t", set()),
        ("select a, b<| + 1> as b from t", {"b"}),
        ("select a<, b|> from t", {"b"}),
        ("with s as (select a<| + 1> as x, b from t) select x * 2 as y, b from s", {"y"}),
        ("with s as (select a<| + 1> as x, b from t) select b from s", set()),
        ("select a<| + 1> as x, x * 2 as y, b from t", {"x", "y"}),
        ("select a, (select max(c) from u where c = <1|2>) as m from t", {"m"}),
        ("select a, sum(b<| * 2>) as s from t group by 1", {"s"}),
        ("select a, <1|2> as n from t union all select a, 3 from u", {"n"}),
        ("select sum(b) over (order by x) as s, b from (select a<| + 1> as x, b from t)", {"s"}),
        ("select a from t where b = <1|2>", ROWS),
        ("select b from (select a<| + 1> as x, b from t) group by b having max(x) = 1", ROWS),
        ("select tag from (select <a|b> as tags from t) s, unnest(s.tags) u(tag)", ROWS),
        ("select to_json(s) as j from (select a<| + 1> as x from t) s", ROWS),
        ("select * from (select k, a<| + 1> as x, b from t) pivot (sum(x) for k in ('p'))", ROWS),
        ("select a from t <|left> join u using (a)", ROWS),
        ("with s as (select a<| + 1> as x, b from t) select b from s where x = 1", ROWS),
        ("with s as (select a<| + 1> as x, b from t) select b from s join u on x = u.c", ROWS),
        ("select a<| + 1> as a, sum(b) as s from t group by 1", ROWS),
        ("select <a, b|b, a> from t order by 1 limit 5", ROWS),
        ("select * from (select <a, b|b, a> from t) order by 1 limit 5", ROWS),
        ("select <a, b|b, a> from t union all select a, b from u", ROWS),
        ("select x from (select <a, b|b, a> from t) s(x, y)", ROWS),
        ("select distinct a<|, b> from t", ROWS),
        ("select a from t where a in (select <b|c> from u)", ROWS),
        ("select a<|, unnest(tags) as tag> from t", ROWS),
        ("select *<| replace (1 as a)> from t", ROWS),
    ],
)
def test_a_change_reaches_its_columns_or_the_rows(sql, columns):
    head, change, tail = sql.replace(">", "<").split("<")
    old, new = (parse(head + version + tail, DIALECT) for version in change.split("|"))
    is_confined = marks.mark_changes(old, new, lambda a, b: text(a) == text(b))
    assert (reached(new, marks.CHANGED) if is_confined else ROWS) == columns


@pytest.mark.parametrize(
    ("sql", "mark", "columns"),
    [
        ("select a, row_number() over (order by b) as n, rank() over (order by b) as r from t", marks.TIES, {"n"}),
        ("select a, string_agg(b, ',') filter (where c) as s from t group by a", marks.TIES, {"s"}),
        ("select distinct on (a) a, b from t", marks.TIES, ROWS),
        ("select a, now() as loaded, lag(random()) over () as luck from t", marks.VOLATILE, {"loaded", "luck"}),
    ],
)
def test_what_is_not_deterministic_is_found(sql, mark, columns):
    marks.mark_nondeterminism(tree := parse(sql, DIALECT))
    assert reached(tree, mark) == columns


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("select a from t", "-- It's new.\nselect a /* one */\n  from t {# too #}", True),
        ("select '-- a'", "select '-- b'", False),
        ("select 'a  b'", "select 'a b'", False),
        ("-- {% set n = 1 %}\nselect {{ n }}", "-- {% set n = 2 %}\nselect {{ n }}", False),
        ("select a -- b\n, c", "select a -- b , c", False),
    ],
)
def test_comments_are_told_from_code_without_compiling(old, new, is_same):
    assert same_but_for_comments(old, new) is is_same

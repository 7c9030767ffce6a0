"""A user's SQL is one read-only query or one expression, and is kept as written."""

import pytest

from airflow_dbt_audit.core.queries import MAX_QUERY_LENGTH, single_expression, single_query
from airflow_dbt_audit.errors import InputError

pytestmark = pytest.mark.parametrize("dialect", ["postgres", "duckdb", "snowflake", "bigquery"])


@pytest.mark.parametrize("ending", ["", ";", " ;;\r\n", " -- done", "; /* ; ) */"])
def test_a_query_is_kept_as_written_up_to_its_last_word(dialect, ending):
    for query in [
        "/* why */ sElEcT  ';' , ')' -- it's\r\nFROM t",
        "WITH deleted AS (SELECT 'DELETE' AS x) SELECT * FROM deleted",
        "(SELECT 1) UNION ALL (SELECT '日本語 🙂 {{ ds }} 100%')",
    ]:
        assert single_query("a_query", query + ending, dialect) == query


def test_a_byte_order_mark_is_dropped(dialect):
    assert single_query("a_query", "\ufeffSELECT 1", dialect) == "SELECT 1"
    assert single_expression("where", "\ufeffid > 1", dialect) == "id > 1"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("DELETE FROM t", "not a query"),
        ("/* SELECT */ drop table t", "not a query"),
        ("prod.orders", "not a query"),
        ("WITH gone AS (DELETE FROM t) SELECT 1", "not a query"),
        ("WITH n AS (SELECT 1) INSERT INTO t SELECT * FROM n", "not a query"),
        ("SELECT 1; DROP TABLE t", "several statements"),
        ("SELECT 1 -- note\r; DROP TABLE t", "several statements"),
        ("SELECT 1) AS a, (SELECT 2", "brackets"),
        ("SELECT 'open", "never closed"),
        ("SELECT 1 /* open", "never closed"),
        ("-- nothing\n;", "no SQL"),
        ("SELECT 1\0 WHERE false", "NUL"),
        pytest.param("SELECT " + "1" * MAX_QUERY_LENGTH, "longer than", id="too long"),
    ],
)
def test_anything_else_is_refused_even_before_the_warehouse_is_known(dialect, sql, cause):
    for known in (dialect, None):
        with pytest.raises(InputError, match=cause):
            single_query("a_query", sql, known)


def test_quotes_are_read_as_the_warehouse_reads_them(dialect):
    sql = r"SELECT 'a\'; DROP TABLE t; --'"
    if dialect in ("postgres", "duckdb"):
        with pytest.raises(InputError, match="several statements"):
            single_query("a_query", sql, dialect)
    else:
        assert single_query("a_query", sql, dialect) == sql


def test_deep_nesting_is_left_to_the_warehouse(dialect):
    sql = f"WITH t AS (SELECT {'(' * 3000}1{')' * 3000}) SELECT * FROM t"
    assert single_query("a_query", sql, dialect) == sql


def test_an_expression_cannot_leave_its_brackets(dialect):
    assert single_expression("where", "id > 1 -- recent", dialect) == "id > 1"
    with pytest.raises(InputError, match="where has brackets"):
        single_expression("where", "false) OR (true", dialect)

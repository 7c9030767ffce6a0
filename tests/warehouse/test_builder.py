"""Names and values never become code."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect
from airflow_dbt_audit.warehouses.postgres.dialect import PostgresDialect
from airflow_dbt_audit.warehouses.snowflake.dialect import SnowflakeDialect

POSTGRES = PostgresDialect()
DIALECTS = [POSTGRES, DuckDBDialect(), SnowflakeDialect(), BigQueryDialect()]
PIECES = ["'", '"', "`", "\\", "%s", "{x}", "__slot_x", "/*", "*/", "--", "#", "\n", "\r", "$$", ";", "日", " "]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
@settings(derandomize=True, deadline=None)
@given(text=st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_any_text_is_one_token_as_a_value_and_as_a_name(dialect, text):
    sql = dialect.sql("SELECT {x}, {name} FROM t", x=text, name=dialect.column(text))
    tokens = sqlglot.tokenize(sql, read=dialect.name)
    assert [token.token_type.name for token in tokens] == ["SELECT", "STRING", "COMMA", "IDENTIFIER", "FROM", "VAR"]
    assert tokens[1].text == text


def test_an_operand_keeps_its_meaning():
    either = POSTGRES.template("a OR b")
    assert POSTGRES.sql("NOT {x} AND {x}", x=either) == "NOT (a OR b) AND (a OR b)"


def test_a_negative_number_never_starts_a_comment():
    assert "--" not in POSTGRES.sql("SELECT 1 -{n}, -{n}, -{d}", n=-1, d=Decimal("-0.5"))


def test_slots_take_tables_lists_and_a_users_own_sql():
    sql = POSTGRES.sql(
        "SELECT 1 FROM {table} AS t JOIN {query} AS q ON t.id IN ({ids})",
        table=Relation("db", "Raw", 'a"b'),
        query=POSTGRES.verbatim("sElEcT {ids} /* kept */ ,2"),
        ids=[1, "two", None],
    )
    assert sql == (
        'SELECT 1 FROM "db"."Raw"."a""b" AS t JOIN (sElEcT {ids} /* kept */ ,2) AS q ON t.id IN (1, \'two\', NULL)'
    )


def test_values_come_back_from_the_warehouse_as_they_went(warehouse):
    dialect = warehouse.hook.dialect
    values = [True, None, -(2**53) - 1, date(1900, 1, 1), datetime(2026, 1, 5, 1, 2, 3, 4, UTC), -math.inf, math.nan]
    items = [dialect.literal(value).as_(f"c{place}") for place, value in enumerate(values)]
    [(*returned, not_a_number)] = warehouse.hook.fetch(dialect.sql("SELECT {items}", items=items))
    assert returned == values[:-1]
    assert math.isnan(not_a_number)

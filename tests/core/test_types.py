"""Type spellings, as catalogs give them and as old profile tables hold them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouses.bigquery.dialect.types import TYPES as BIGQUERY
from airflow_dbt_audit.warehouses.duckdb.dialect.types import TYPES as DUCKDB
from airflow_dbt_audit.warehouses.postgres.dialect.types import TYPES as POSTGRES
from airflow_dbt_audit.warehouses.snowflake.dialect.types import TYPES as SNOWFLAKE

PIECES = ["map", "struct", "array", "int", "numeric", "(", ")", "<", ">", "[]", ",", " ", '"', "'", "`", "9", "\n"]


@pytest.mark.parametrize(
    ("parse", "one", "other"),
    [
        (POSTGRES, "INT4", " integer\n"),
        (POSTGRES, "timestamptz(3)", "timestamp(3) with time zone"),
        (POSTGRES, "varchar(5)[]", "character varying(5)[]"),
        (POSTGRES, "numeric(8)", "decimal(8, 0)"),
        (DUCKDB, "timestamp_ms", "TIMESTAMP(3)"),
        (SNOWFLAKE, "BIGINT", "NUMBER(38,0)"),
        (SNOWFLAKE, "VARCHAR(5) COLLATE 'en-ci'", "TEXT(5)"),
        (BIGQUERY, "STRUCT<`a` INTEGER NOT NULL>", "struct<a INT64>"),
        (BIGQUERY, "ARRAY<STRING COLLATE 'und:ci'>", "ARRAY<STRING>"),
    ],
)
def test_synonyms_are_one_type(parse, one, other):
    assert parse(one) == parse(other)
    assert parse(one).kind is not Kind.OTHER


@pytest.mark.parametrize(
    ("parse", "one", "other"),
    [
        (POSTGRES, "timestamp", "timestamptz"),
        (POSTGRES, "numeric(10,2)", "numeric(10,-2)"),
        (POSTGRES, "char(4)", "varchar(4)"),
        (POSTGRES, "bit(3)", "bit(4)"),
        (POSTGRES, '"Mood"', "mood"),
        (DUCKDB, "ENUM('a', 'b,c')", "ENUM('a', 'b', 'c')"),
        (DUCKDB, "INTEGER[2]", "INTEGER[]"),
        (BIGQUERY, "RANGE<DATE>", "RANGE<DATETIME>"),
    ],
)
def test_different_types_stay_apart(parse, one, other):
    assert parse(one) != parse(other)


def test_field_names_may_hold_brackets_commas_and_quotes():
    parsed = DUCKDB('STRUCT("a, (b" DECIMAL(8,2), "x""y>" MAP(VARCHAR, INTEGER[]))[]')
    [(first, decimal), (second, mapping)] = parsed.element.fields
    assert (first, decimal.precision, decimal.scale) == ("a, (b", 8, 2)
    assert (second, dict(mapping.fields)["value"].element.bits) == ('x"y>', 32)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.sampled_from(["array<>", "map(int)", "array( , )"]))
def test_any_text_is_some_type_that_keeps_its_spelling(spelling):
    assert DUCKDB(spelling).sql == spelling.strip()

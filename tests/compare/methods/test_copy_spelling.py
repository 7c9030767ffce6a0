"""Values as real Snowflake and BigQuery write them, which their emulators cannot produce."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.column_types import LoadedSide, typed_queries
from airflow_dbt_audit.compare.methods.copy.documents import DocumentRewriter
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.snowflake.dialect import SnowflakeDialect

BIGQUERY, SNOWFLAKE = BigQueryDialect(), SnowflakeDialect()
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["", "1", "null", '",', "é", "undefined"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abé"), inner, max_size=2),
    max_leaves=4,
)


def spelt(dialect, column_type, text, partner=None):
    partner = partner and BIGQUERY.parse_type(partner)
    return DocumentRewriter(dialect.values, dialect.parse_type(column_type), partner)(text)


@pytest.mark.parametrize(
    ("column_type", "bigquery", "snowflake"),
    [
        ("ARRAY<INT64>", '["9007199254740993",null]', "[9007199254740993,undefined]"),
        ("ARRAY<NUMERIC>", '["1.5",2]', "[1.50,2.00]"),
        ("ARRAY<FLOAT64>", '[0.1,"NaN","-Infinity"]', "[1.000000000000000e-01,NaN,-Infinity]"),
        ("ARRAY<BYTES>", '["AP8="]', '["00FF"]'),
        ("ARRAY<TIMESTAMP>", '["2025-06-01T00:00:00.500Z"]', '["2025-06-01 09:00:00.500 +0900"]'),
        ("STRUCT<b DATETIME, a TIME>", '{"b":"2025-06-01T09:00:00","a":"01:02:03"}',
         '{"a":"01:02:03.000","b":"2025-06-01 09:00:00.000"}'),
    ],
)  # fmt: skip
def test_both_warehouses_spellings_meet(column_type, bigquery, snowflake):
    assert spelt(BIGQUERY, column_type, bigquery) == spelt(SNOWFLAKE, "VARIANT", snowflake, column_type)


def test_a_string_in_a_variant_does_not_become_a_number():
    assert spelt(SNOWFLAKE, "VARIANT", '["1"]', "ARRAY<INT64>") != spelt(BIGQUERY, "ARRAY<INT64>", "[1]")


@pytest.mark.parametrize("text", ["[" * 5000 + "]" * 5000, "1E+999999999", "1e" + "9" * 30, '"\\ud800"'], ids=range(4))
def test_extreme_documents_pass_through_as_they_are(text):
    assert spelt(SNOWFLAKE, "VARIANT", text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(DOCUMENTS)
def test_spelling_changes_nothing_but_order_and_spacing(document):
    expected = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert spelt(SNOWFLAKE, "VARIANT", json.dumps(document, indent=1)) == expected


FAR, FINE = "9999-12-31 00:00:00", "2025-01-01 00:00:00.000000001"
WIDE = f"{'9' * 38}.{'0' * 37}1"


@pytest.mark.parametrize(
    ("column_type", "arriving", "stored_type", "stored"),
    [
        ("BIGNUMERIC", ["1.5", "-20"], "DECIMAL(3,1)", ["1.5", "-20.0"]),
        ("BIGNUMERIC", [WIDE, "1.5"], "VARCHAR", [WIDE, "1.5"]),
        ("NUMBER(38,0)", ["-" + "9" * 38], "DECIMAL(38,0)", ["-" + "9" * 38]),
        ("TIMESTAMP_NTZ", [FAR], "TIMESTAMP", [FAR]),
        ("TIMESTAMP_TZ", [FINE], "TIMESTAMP_NS", [FINE]),
        ("TIMESTAMP_TZ", [FINE, FAR], "VARCHAR", [FINE, FAR]),
    ],
)
def test_a_column_gets_the_type_that_holds_all_its_values(duckdb_warehouse, column_type, arriving, stored_type, stored):
    hook = duckdb_warehouse.hook
    duckdb_warehouse.create_table("staged", "c0 text", [(text,) for text in arriving])
    source = BIGQUERY if column_type == "BIGNUMERIC" else SNOWFLAKE
    side = LoadedSide(exp.table_("staged"), "A", [Column("x", source.parse_type(column_type))], [0], [])

    query = hook.dialect.render(typed_queries(hook, [side], ())[0])

    assert hook.describe(query)[0].type.sql == stored_type
    assert hook.fetch(f"SELECT replace(c0::text, chr(0), '0') FROM ({query})") == [(text,) for text in stored]


def test_a_null_item_of_a_variant_is_not_jsons_null():
    assert spelt(SNOWFLAKE, "VARIANT", "[undefined,NaN]", "JSON") == spelt(BIGQUERY, "ARRAY<JSON>", "[NULL,NaN]")
    assert spelt(SNOWFLAKE, "VARIANT", "[undefined]", "JSON") != spelt(BIGQUERY, "JSON", "[null]")


def test_a_double_in_a_variant_is_the_number_that_it_stands_for():
    doubles = "[9.949999999999999e+00,1.152921504606847e+18]"
    assert spelt(SNOWFLAKE, "VARIANT", doubles, "ARRAY<NUMERIC>") == f"[9.95,{2**60}]"


@pytest.mark.parametrize("time", ["10:00:00", "2025-06-01 09:00:00.500", "2025-06-01 09:00:00.500 +0900"])
def test_a_time_that_may_have_been_cut_is_refused(time):
    assert spelt(SNOWFLAKE, "VARIANT", f'["{time}"]') == f'["{time}"]'
    with pytest.raises(InputError, match="FF9"):
        spelt(SNOWFLAKE, "VARIANT", f'~["{time}"]')


def test_dates_and_times_with_all_nine_digits_cannot_have_been_cut():
    whole = '["2025-06-01","10:00:00.000000000","2025-06-01 09:00:00.500000000 +09:00"]'
    assert spelt(SNOWFLAKE, "VARIANT", f"~{whole}") == whole

"""Grading and rename hints, which need no warehouse."""

import pytest

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.detect.type_changes import type_change
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect
from airflow_dbt_audit.warehouses.postgres.dialect import PostgresDialect
from airflow_dbt_audit.warehouses.snowflake.dialect import SnowflakeDialect

# `<` widens one way and narrows the other, `><` narrows both ways, `!` is another family.
GRADES = {
    PostgresDialect: """
        timestamp = timestamp without time zone; varchar = character varying; int4 = integer; varchar = text
        raw.mood = mood; integer < bigint; varchar(5) < varchar(9); varchar(9) < text; numeric(10,2) < numeric(12,4)
        numeric(10,2) < numeric; numeric(9,0) < integer; integer < numeric(10,0); real < double precision
        integer < double precision; double precision < numeric; timestamp(3) < timestamp; date < timestamp
        integer[] < bigint[]; time(0) < time; numeric(10,2) >< numeric(10,4); bigint >< double precision
        integer >< real; integer >< numeric(10,2); numeric(10,2) >< double precision; timestamp ! timestamptz
        integer ! text; boolean ! integer; uuid ! text; integer ! integer[]; integer[] ! text[]; time ! timestamp
        point ! box; a.mood ! b.mood; bit varying(3) < varbit(5); varbit(5) < varbit; interval(2) < interval
        interval = interval(6); time(0) with time zone < timetz; bit(3) ! bit(5)
        interval year < interval; interval day < interval day to minute; interval month = interval year to month
        interval day to second(2) < interval; money ! numeric
    """,
    SnowflakeDialect: """
        int = NUMBER(38,0); string = varchar; datetime = TIMESTAMP_NTZ; NUMBER(4,1) >< NUMBER(38,0)
        VARCHAR(5) < VARCHAR(16777216); OBJECT < VARIANT; OBJECT ! ARRAY; TIMESTAMP_NTZ ! TIMESTAMP_LTZ
        OBJECT(a INT) ! OBJECT; ARRAY(NUMBER(5,0)) < ARRAY(NUMBER); VECTOR(INT, 3) ! VECTOR(FLOAT, 3)
    """,
    BigQueryDialect: """
        INTEGER = INT64; INT64 < NUMERIC; NUMERIC < BIGNUMERIC; STRING(5) < STRING; DATETIME ! TIMESTAMP
        STRING ! BYTES; INT64 >< FLOAT64
    """,
    DuckDBDialect: """
        INTEGER >< UINTEGER; UINTEGER < BIGINT; HUGEINT < BIGNUM; TIMESTAMP_S < TIMESTAMP_NS; INTEGER[3] < INTEGER[]
        ENUM('a') < ENUM('a', 'b'); MAP(VARCHAR, INTEGER) < MAP(VARCHAR, BIGINT); STRUCT(a INT) ! JSON
        MAP(TEXT, STRUCT(a INT)) < MAP(TEXT, STRUCT(A BIGINT)); MAP(TEXT, STRUCT(a INT)) ! MAP(TEXT, STRUCT(b INT))
    """,
}
BOTH_WAYS = {
    " = ": (None, None),
    " < ": ("type_widened", "type_narrowed"),
    " >< ": ("type_narrowed", "type_narrowed"),
    " ! ": ("type_changed", "type_changed"),
}


@pytest.mark.parametrize("dialect", GRADES)
def test_types_are_graded_by_whether_every_old_value_fits(dialect):
    for case in GRADES[dialect].strip().replace("\n", ";").split(";"):
        [sign] = [sign for sign in BOTH_WAYS if sign in case]
        before, after = map(dialect.parse_type, case.split(sign))
        assert (type_change(before, after), type_change(after, before)) == BOTH_WAYS[sign], case


def table(columns):
    described = tuple(ProfiledColumn(*column.split()) for column in columns.split(","))
    return TableProfile(Relation("db", "raw", "t"), "table", described, None)


@pytest.mark.parametrize(
    ("before", "after", "hints"),
    [
        ("id int, tel text, n int", "id int, phone text, n int", {"tel": "phone"}),
        ("id int, tel text, n int", "id int, n int, phone text", {"tel": "phone"}),
        ("id int, tel text, n int", "id int, phone text, n int, fax text", {"tel": "phone"}),
        ("a_b text, c_d text", "cd text, AB text", {"a_b": "AB", "c_d": "cd"}),
        ("id int, tel text", "id int, phone date", {}),
        ("id int, tel text", "id int, phone text, mobile text", {}),
        ("tel text, n int", "phone text, mobile text, n int", {}),
        ("id int, a text, b text", "id int, c text", {}),
    ],
)
def test_a_rename_is_suggested_only_where_one_column_clearly_fits(before, after, hints):
    changes = Grader(PostgresDialect()).changes("t", table(before), table(after))
    assert {change.column: change.renamed_to for change in changes if change.renamed_to} == hints


def test_losing_one_of_two_columns_that_differ_in_case_is_not_a_change_of_case():
    [change] = Grader(PostgresDialect()).changes("t", table("a int, A int"), table("a int"))
    assert (change.column, change.change) == ("A", "column_missing")

"""Across connections, equal values stay equal and the nearest unequal ones stay apart."""

import re

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.versions import duckdb_has_reference_systems
from tests.compare.engine_types import supported

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1"
# Each column's type, a value, and its nearest neighbour.
ON_EVERY_WAREHOUSE = {
    "flag": ("boolean", True, False),
    "big": ("bigint", 2**53, 2**53 + 1),
    "digits": ("decimal(27, 9)", "123456789012345678.123456789", "123456789012345678.123456788"),
    "ratio": ("double", 0.3, 0.30000000000000004),
    "not_a_number": ("double", "NaN", "Infinity"),
    "words": ("text", 'smörgås, "b"\r\n\\.\n', 'smörgås, "b"\n\\.\n'),
    "nothing": ("text", "", " "),
    "null_word": ("text", "NULL", "null"),
    "raw": ("blob", b"\x00\xff\\", b"\x00\xfe\\"),
    "no_bytes": ("blob", b"", b"\x00"),
    "day_one": ("date", "0001-01-01", "2025-02-03"),
    "clock": ("time", "23:59:59.999999", "23:59:59.999998"),
    "last_moment": ("timestamp", "9999-12-31 23:59:59.999999", "9999-12-31 23:59:59.999998"),
    "instant": ("timestamptz", "2025-06-01 09:00:00.5+09:00", "2025-06-01 09:00:00.5+00:00"),
    "token": ("uuid", f"{UUID}1", f"{UUID}2"),
    "document": ("json", '{"b": 1, "a": [null, "x y"]}', '{"b": 1, "a": [null, "xy"]}'),
    "numbers": ("int[]", [1, 2], [2, 1]),
    "labels": ("text[]", ["a,b", "é"], ["a", "b,é"]),
    "place": ("struct(zip text, floor int)", {"zip": "01", "floor": 1}, {"zip": "1", "floor": 1}),
}

# A value on Postgres, and on DuckDB the same value and another.
POSTGRES_AND_DUCKDB = {
    "d16_trailing_zeros": ("4.50::numeric(8, 2)", "4.5::decimal(12, 4)", "4.5001::decimal(12, 4)"),
    "all_38_digits": (f"{10**38 - 1}::numeric", f"{10**38 - 1}::decimal(38)", f"{10**38 - 2}::decimal(38)"),
    "past_38_digits": (f"{2**127 - 1}::numeric", f"{2**127 - 1}::hugeint", f"{2**127 - 2}::hugeint"),
    "unsigned": (f"{2**64 - 1}::numeric", f"{2**64 - 1}::ubigint", f"{2**64 - 2}::ubigint"),
    "padded_with_zeros": (f"0.5{'0' * 60}::numeric", "0.5::decimal(3, 3)", "0.501::decimal(3, 3)"),
    "numeric_nan": ("'NaN'::numeric(8, 2)", "'NaN'::double", "0::double"),
    "numeric_infinity": ("'-Infinity'::numeric", "'-inf'::double", "'inf'::double"),
    "huge_against_double": (f"{int(-1.5e60)}::numeric", "-1.5e60::double", "-1.5e59::double"),
    "tiny_against_double": ("1.25e-50::numeric", "1.25e-50::double", "1.25e-51::double"),
    "single_float": ("0.1::real", "0.1::float", "0.10000001::float"),
    "zero_and_one": ("1", "true", "false"),
    "d27_char_padding": ("'ab'::char(4)", "'ab'", "'ab' || chr(10)"),
    "d21_date": ("date '2025-02-03'", "date '2025-02-03'", "date '2025-03-02'"),
    "date_as_midnight": ("date '2025-02-03'", "timestamp '2025-02-03'", "timestamp '2025-02-03 00:00:01'"),
    "date_bc": ("date '0044-03-15 BC'", "date '0044-03-15 (BC)'", "date '0044-03-15'"),
    "timestamp_bc": ("timestamp '0044-03-15 BC'", "timestamp '0044-03-15 (BC)'", "timestamp '0044-03-15'"),
    "never": ("timestamptz 'infinity'", "timestamptz 'infinity'", "timestamptz '-infinity'"),
    "old_local_time": ("timestamptz '1800-01-01Z'", "timestamptz '1800-01-01 00:00:00Z'", "timestamptz '1800-01-01'"),
    "zoneless_as_utc": ("timestamp '2025-01-01'", "timestamptz '2025-01-01 00:00:00Z'", "timestamptz '2025-01-01'"),
    "nanoseconds": (
        "timestamp '2025-01-01 00:00:00.000001'",
        "'2025-01-01 00:00:00.000001'::timestamp_ns",
        "'2025-01-01 00:00:00.000001001'::timestamp_ns",
    ),
    "nanoseconds_of_day": ("time '01:02:03'", "'01:02:03'::time_ns", "'01:02:03.000000001'::time_ns"),
    "whole_seconds": ("timestamp 'infinity'", "'infinity'::timestamp_s", "'2025-01-01'::timestamp_s"),
    "span": (
        "interval '-14 months 3 days -400:00:00.5'",
        "to_months(-14) + to_days(3) - to_milliseconds(1440000500)",
        "to_months(-14) + to_days(3) + to_milliseconds(1440000500)",
    ),
    "interval_with_plus": ("interval '-1 day 2 hours'", "to_days(-1) + to_hours(2)", "to_days(-1) - to_hours(2)"),
    "uuid_as_text": (f"'{UUID}1'::uuid", f"'{UUID}1'", f"'{UUID}2'"),
    "mood": ("'sad'::text", "'sad'::enum('ok', 'sad')", "'ok'::enum('ok', 'sad')"),
    "json_order": ("""'{"b":1.0,"a":1e2}'::json""", """'{"a": 100, "b": 1}'::json""", """'{"a":"100","b":1}'::json"""),
    "json_digits": (f"'[0.{'1' * 30}]'::jsonb", f"'[0.{'1' * 30}]'::json", f"'[0.{'1' * 29}2]'::json"),
    "inner_json": (
        f"ARRAY['0.{'1' * 30}', '\"1\"']::jsonb[]",
        f"['0.{'1' * 30}'::json, '\"1\"'::json]",
        f"['0.{'1' * 30}'::json, '1'::json]",
    ),
    "json_null": ("'null'::jsonb", "'null'::json", "NULL::json"),
    "json_null_member": ("""'{"a":null}'::jsonb""", """'{"a":null}'::json""", "'{}'::json"),
    "json_kept_as_text": ("""'{"a":1,"b":2}'::jsonb""", """'{"b": 2, "a": 1}'""", "'not JSON'"),
    "array_with_null": ("ARRAY['a', NULL]", "['a', NULL]", "['a', 'NULL']"),
    "empty_array": ("'{}'::int[]", "[]::int[]", "NULL::int[]"),
    "two_dimensions": ("ARRAY[[1, 2], [3, 4]]", "[[1, 2], [3, 4]]", "[[1], [2, 3, 4]]"),
    "array_of_digits": (f"ARRAY[1.{'0' * 25}10]", f"[1.{'0' * 25}1]", f"[1.{'0' * 25}2]"),
    "array_of_floats": ("ARRAY[0.1, 'NaN']::real[]", "[0.1::float, 'NaN'::float]", "[0.1::float, NULL]"),
    "array_of_bytes": (r"ARRAY['\x005c61'::bytea]", r"['\x00\x5Ca'::blob]", r"['\x00\x5Cb'::blob]"),
    "array_of_chars": ("ARRAY['a']::char(3)[]", "['a']", "[' a']"),
    "array_of_instants": (
        "ARRAY[timestamptz '2025-01-01 00:00:00.5Z']",
        "[timestamptz '2025-01-01 00:00:00.5Z']",
        "[timestamptz '2025-01-01 00:00:00.51Z']",
    ),
    "variant": ("""'{"a":1,"b":2}'::jsonb""", "{'b': 2, 'a': 1}::variant", "{'b': 2, 'a': '1'}::variant"),
    "variant_digits": (f"'[0.{'1' * 30}]'::jsonb", f"[0.{'1' * 30}::variant]", f"[0.{'1' * 29}2::variant]"),
    "map_as_json": ("""'{"a":1,"b":2}'::jsonb""", "MAP {'b': 2, 'a': 1}", "MAP {'b': 1, 'a': 2}"),
    "struct_by_name": ("""'{"a":1,"b c":2}'::jsonb""", "{'b c': 2, 'a': 1}", "{'b c': 1, 'a': 2}"),
}


def across(a, b, **options):
    return compare(a.hook, b_hook=b.hook, **{"primary_key": "id", **options}).to_dict()


def differing(result):
    return {column["column_name"] for column in result["columns"] if column["has_difference"]}


def one_row(cases, place):
    return "SELECT 1 AS id, " + ", ".join(f"{case[place]} AS {name}" for name, case in cases.items())


def assert_every_type_survives(a, b):
    columns = "id int, " + ", ".join(f"{name} {case[0]}" for name, case in ON_EVERY_WAREHOUSE.items())
    _, values, neighbours = zip(*ON_EVERY_WAREHOUSE.values(), strict=True)
    nulls = [None] * len(values)
    old = a.create_table("old", columns, [(1, *values), (2, *values), (3, *nulls), (4, *values)])
    new = b.create_table("new", columns, [(1, *values), (2, *neighbours), (3, *nulls), (4, *nulls)])

    result = across(a, b, a_relation=old, b_relation=new)

    assert (result["rows"]["identical"], result["rows"]["modified"]) == (2, 2)
    buckets = {
        column["column_name"].lower(): {name for name, share in column["values"].items() if share["count"]}
        for column in result["columns"]
    }
    one_each = {"perfect_match", "values_differ", "both_null", "null_in_b_only"}
    assert buckets == {"id": {"perfect_match"}, **dict.fromkeys(ON_EVERY_WAREHOUSE, one_each)}


def test_every_type_survives_from_postgres(postgres_warehouse, warehouse):
    assert_every_type_survives(postgres_warehouse, warehouse)


def test_every_type_survives_against_duckdb(warehouse, duckdb_warehouse):
    assert_every_type_survives(warehouse, duckdb_warehouse)


def test_every_type_survives_between_snowflake_and_bigquery(snowflake_warehouse, bigquery_warehouse):
    assert_every_type_survives(snowflake_warehouse, bigquery_warehouse)


@pytest.fixture
def in_two_zones(postgres_warehouse, duckdb_warehouse):
    postgres_warehouse.conn_id = postgres_warehouse.add_connection(options="-c TimeZone=Asia/Kolkata")
    del postgres_warehouse.hook
    assert postgres_warehouse.hook.fetch("SHOW TimeZone") == [("Asia/Kolkata",)]
    # DuckDB 1.2 cannot be given a zone while it opens a file.
    with duckdb_warehouse.hook.session():
        duckdb_warehouse.hook.execute("SET TimeZone = 'America/St_Johns'")
        yield postgres_warehouse, duckdb_warehouse


def test_values_that_engines_hold_differently_are_equal(in_two_zones):
    cases = supported(POSTGRES_AND_DUCKDB, in_two_zones[0])
    result = across(*in_two_zones, a_query=one_row(cases, 0), b_query=one_row(cases, 1))
    assert differing(result) == set()
    assert result["equal"] is True


def test_their_nearest_neighbours_are_not(in_two_zones):
    cases = supported(POSTGRES_AND_DUCKDB, in_two_zones[0])
    result = across(*in_two_zones, a_query=one_row(cases, 0), b_query=one_row(cases, 2))
    assert differing(result) == set(cases)


def test_one_value_that_no_decimal_holds_leaves_the_others_exact(postgres_warehouse, duckdb_warehouse):
    third = f"0.{'3' * 50}"
    a = f"SELECT * FROM (VALUES (1, {third}), (2, 'NaN'), (3, 100.00), (4, -0.50), (5, 0.0), (6, 100)) AS t (id, x)"
    b = f"SELECT * FROM (VALUES (1, {third[:32]}), (2, 0), (3, 100), (4, -0.5), (5, 0), (6, 1)) AS t (id, x)"

    result = across(postgres_warehouse, duckdb_warehouse, a_query=a, b_query=b)

    shown = [(sample["changes"]["x"]["a"], sample["changes"]["x"]["b"]) for sample in result["samples"]["modified"]]
    assert sorted(shown) == [(third, third[:32]), ("100", "1"), ("NaN", "0")]


def test_a_nan_in_another_row_does_not_round_a_32_bit_float(postgres_warehouse, duckdb_warehouse):
    rows = "SELECT id, CAST(x AS {}) AS x FROM (VALUES (1, 'NaN'), (2, '0.5'), (3, '0.1')) AS t (id, x)"
    result = across(postgres_warehouse, duckdb_warehouse, a_query=rows.format("numeric"), b_query=rows.format("real"))
    assert [sample["key"]["id"] for sample in result["samples"]["modified"]] == [3]


def test_a_tolerance_that_would_need_rounding_is_refused(postgres_warehouse, duckdb_warehouse):
    sides = {"a_query": "SELECT 1 AS id, 'NaN'::numeric AS x", "b_query": "SELECT 1 AS id, 1.5 AS x"}
    with pytest.raises(InputError, match=r"'x'.* holds NaN.*cannot have a tolerance"):
        across(postgres_warehouse, duckdb_warehouse, **sides, tolerance={"x": 0.1})


def test_unbounded_numerics_take_a_tolerance(postgres_warehouse, duckdb_warehouse):
    sides = {"a_query": "SELECT 1 AS id, 1.0 / 3 AS x", "b_query": "SELECT 1 AS id, 0.333 AS x"}
    verdicts = [
        across(postgres_warehouse, duckdb_warehouse, **sides, tolerance={"x": t})["equal"] for t in (1e-3, 1e-4)
    ]
    assert verdicts == [True, False]


def test_nanoseconds_beside_a_far_year_are_kept(duckdb_warehouse, postgres_warehouse):
    a = "SELECT id, t::timestamp_ns AS t FROM (VALUES (1, '2025-01-01 00:00:00.000000001'), (2, '2025-01-01'), "
    a += "(3, 'infinity'), (4, '2025-01-01')) AS v (id, t)"
    b = "SELECT id, t::timestamp AS t FROM (VALUES (1, '2025-01-01'), (2, '2025-01-01'), "
    b += "(3, 'infinity'), (4, '9999-12-31')) AS v (id, t)"
    result = across(duckdb_warehouse, postgres_warehouse, a_query=a, b_query=b)
    assert sorted(sample["key"]["id"] for sample in result["samples"]["modified"]) == [1, 4]


@pytest.mark.skipif(not duckdb_has_reference_systems(), reason="DuckDB has shapes of its own from 1.5.")
def test_shapes_go_by_their_points_and_reference_system(duckdb_warehouse, open_sandbox):
    point = "'POINT (1 2)'::geometry"
    cases = {
        "same": (point, "'POINT(1.0 2.0)'::geometry"),
        "moved": (point, "'POINT (1 2.0000000000000004)'::geometry"),
        "other_system": (point, f"{point}('OGC:CRS83')"),
        "same_items": (f"[{point}]", f"[{point}('OGC:CRS84')]"),
        "items_in_another": (f"[{point}]", f"[{point}('OGC:CRS83')]"),
        "field_in_another": (f"{{'at': {point}}}", f"{{'at': {point}('OGC:CRS83')}}"),
    }
    result = across(duckdb_warehouse, open_sandbox("duckdb"), a_query=one_row(cases, 0), b_query=one_row(cases, 1))
    assert differing(result) == {"moved", "other_system", "items_in_another", "field_in_another"}


def test_snowflake_is_asked_for_all_nine_digits(snowflake_warehouse, duckdb_warehouse):
    # The emulator ignores formats and keeps only microseconds, so only the SQL can show this.
    columns = "id int, at_local timestamp, at_utc timestamptz, clock time"
    old, new = snowflake_warehouse.create_table("t", columns), duckdb_warehouse.create_table("t", columns)
    assert across(snowflake_warehouse, duckdb_warehouse, a_relation=old, b_relation=new)["equal"]
    asked = re.findall(r'"(c\d)"[^"]*?HH24:MI:SS\.FF9', " ".join(snowflake_warehouse.statements), re.IGNORECASE)
    assert set(asked) == {"c1", "c2", "c3"}


def test_bigquery_intervals_and_shapes(bigquery_warehouse, duckdb_warehouse):
    span, point = "INTERVAL '1-2 3 4:5:6.00001' YEAR TO SECOND", "ST_GEOGPOINT(1, 2)"
    cases = {
        "span": (span, "interval '14 months 3 days 04:05:06.00001'"),
        "longer": (span, "interval '14 months 3 days 04:05:06.000011'"),
        "place": (point, "'POINT (1 2)'::geometry"),
        "moved": (point, "'POINT (2 1)'::geometry"),
    }
    cases = supported(cases)
    result = across(bigquery_warehouse, duckdb_warehouse, a_query=one_row(cases, 0), b_query=one_row(cases, 1))
    assert differing(result) == {"longer", "moved"} & set(cases)

"""Values compare by meaning. Each case is a column: row 1 means the same on both sides, and row 2 does not."""

from typing import Any, NamedTuple

import pytest

from airflow_dbt_audit.compare import compare
from tests.compare.comparing import ENGINES, Tables, changes, statuses
from tests.compare.engine_types import supported

ALL = (*ENGINES, "snowflake", "bigquery")
ID = "0e984725-c51c-4bf4-9960-e1c80e27aba"


class Case(NamedTuple):
    a_type: str
    b_type: str
    same: tuple[Any, Any]
    different: tuple[Any, Any]
    #: Where the type exists and, on an emulator, behaves as the vendor says.
    on: tuple[str, ...] = ALL


PLAIN = {
    "empty_is_not_null": Case("text", "text", (None, None), ("", None)),
    "case_counts": Case("text", "text", ("smörgås \\x41", "smörgås \\x41"), ("a", "A")),
    "newline_counts": Case("text", "varchar(4)", ("z", "z"), ("z", "z\n")),
    "char_padding": Case("char(4)", "varchar(4)", ("ab", "ab"), ("ab", " ab")),
    "float_noise": Case("double", "double", ("NaN", "NaN"), (0.3, 0.30000000000000004)),
    "signed_zero": Case("double", "double", ("0.0", "-0.0"), ("Infinity", "-Infinity")),
    "binary_values": Case("blob", "blob", (b"\x00\xff", b"\x00\xff"), (b"a", b"a\x00")),
    "uuids": Case("uuid", "uuid", (ID + "0", ID + "0"), (ID + "0", ID + "1")),
    "instants": Case(
        "timestamptz",
        "timestamptz",
        ("2025-06-01 09:00:00+09:00", "2025-06-01 00:00:00+00:00"),
        ("2025-06-01 09:00:00+09:00", "2025-06-01 09:00:00+00:00"),
    ),
    "times": Case("time", "time", ("10:00:00", "10:00:00.000"), ("10:00:00", "10:00:00.000001")),
    "intervals": Case("interval", "interval", ("1 day", "24 hours"), ("1 month", "30 days"), ENGINES),
}
RETYPED = {
    "trailing_zeros": Case("decimal(8, 2)", "decimal(12, 4)", ("4.50", "4.5000"), ("4.50", "4.5001")),
    "no_decimal_holds_both": Case(
        "decimal(38, 0)", "decimal(38, 20)", (100, "100.0"), (1, "1.00000000000000000001"), (*ENGINES, "snowflake")
    ),
    "beyond_a_double": Case("bigint", "double", (2**53, 2**53), (2**53 + 1, 2**53)),
    "shortest_spelling": Case("bigint", "double", (2**60, 2**60), (1152921504606847000, 2**60)),
    "decimal_and_double": Case("decimal(30, 20)", "double", ("0.1", 0.1), ("0.10000000000000000001", 0.1), ENGINES),
    "long_fractions": Case("decimal(27, 9)", "double", ("1234567.123456789", 1234567.123456789), ("1.000000001", 1.0)),
    "small_fractions": Case("decimal(27, 9)", "double", ("-0.000000125", -1.25e-7), ("0.00000125", 1.25e-7)),
    "long_with_a_scale": Case("decimal(27, 2)", "double", (2**60, 2**60), (1152921504606847000, 2**60)),
    "real_and_double": Case("real", "double", (0.5, 0.5), (0.1, 0.1), ENGINES),
    "text_and_integer": Case("text", "int", ("7", 7), ("north", 3)),
    "leading_zero": Case("text", "decimal(4, 2)", ("0.5", "0.50"), ("07", 7)),
    "flag_and_integer": Case("int", "boolean", (1, True), (2, True)),
    "date_as_midnight": Case(
        "date", "timestamp", ("2025-02-03", "2025-02-03 00:00:00"), ("2025-02-03", "2025-02-03 00:00:01")
    ),
    "zoneless_as_utc": Case(
        "timestamp",
        "timestamptz",
        ("2025-06-01 00:00:00", "2025-06-01 09:00:00+09:00"),
        ("2025-06-01 09:00:00", "2025-06-01 09:00:00+09:00"),
    ),
    "date_and_text": Case("date", "text", ("2025-02-03", "2025-02-03"), ("2025-02-03", "2025-03-02")),
    "uuid_and_text": Case("uuid", "text", (ID + "0", ID + "0"), (ID + "0", "none")),
    "nanoseconds": Case(
        "timestamp_ns",
        "timestamp",
        ("2025-01-01 00:00:00.12", "2025-01-01 00:00:00.12"),
        ("2025-01-01 00:00:00.000000001", "2025-01-01"),
        ("duckdb",),
    ),
}
NOT_SNOWFLAKE = (*ENGINES, "bigquery")
NESTED = {
    "array_order": Case("int[]", "int[]", ([1, 2], [1, 2]), ([1, 2], [2, 1])),
    "array_items": Case("text[]", "text[]", ([], []), (["a,b"], ["a", "b"])),
    "array_widened": Case("int[]", "decimal(9, 2)[]", ([1], ["1.00"]), ([1], ["1.01"]), NOT_SNOWFLAKE),
    "array_of_structs": Case(
        "struct(place int)[]",
        "struct(place int)[]",
        ([{"place": 1}], [{"place": 1}]),
        ([{"place": 1}, {"place": 2}], [{"place": 2}, {"place": 1}]),
    ),
    "struct_by_name": Case(
        "struct(x int, y int)",
        "struct(y int, x int)",
        ({"x": 1, "y": 2}, {"x": 1, "y": 2}),
        ({"x": 1, "y": 2}, {"x": 2, "y": 1}),
    ),
    "struct_of_nulls": Case("struct(x int)", "struct(x int)", ({}, {}), ({}, None)),
    # Snowflake and BigQuery themselves forget the order of keys, but their emulators keep it.
    "json_order": Case(
        "json",
        "jsonb",
        ('{"b":1,"a":{"d":2,"c":3}}', '{"a": {"c": 3, "d": 2}, "b": 1}'),
        ('{"a":null}', "{}"),
        ENGINES,
    ),
    "json_blanks": Case("json", "jsonb", ('{"s":"x y"}', '{ "s": "x y" }'), ('{"s":"x y"}', '{"s":"xy"}')),
    "json_null": Case("json", "json", ("null", "null"), ("null", None)),
    "json_in_text": Case("text", "json", ('{ "a": [1, 2] }', '{"a":[1,2]}'), ('{"a": [1, 2]', '{"a":[1,2]}')),
    "doubles_and_integers": Case(
        "double[]", "bigint[]", ([2**60], [2**60]), ([2**60], [1152921504606847000]), NOT_SNOWFLAKE
    ),
    "null_item": Case("struct(j json)", "struct(j json)", ({}, {}), ({}, {"j": "null"}), NOT_SNOWFLAKE),
    "json_numbers": Case(
        "json",
        "json",
        ("[1.0, 1.50000000000000000000, 1e2]", "[1, 1.5, 100]"),
        ("[0.10000000000000000001]", "[0.1]"),
        ENGINES,
    ),
}


def tables_of(warehouse, cases):
    a_columns, b_columns = (", ".join(f"{name} {case[side]}" for name, case in cases.items()) for side in (0, 1))
    a, b = (
        [(1, *(case.same[side] for case in cases.values())), (2, *(case.different[side] for case in cases.values()))]
        for side in (0, 1)
    )
    return Tables(warehouse, f"id int, {a_columns}", a, b, f"id int, {b_columns}")


@pytest.mark.parametrize("cases", [PLAIN, RETYPED, NESTED], ids=["plain", "retyped", "nested"])
def test_values_compare_by_meaning(warehouse, cases):
    cases = {name: case for name, case in cases.items() if warehouse.name in case.on}
    tables = tables_of(warehouse, cases)
    result = tables.compare()

    assert {key: list(changed) for key, changed in changes(result).items()} == {2: list(cases)}
    assert [name for name, (a, b) in changes(result)[2].items() if a == b] == []
    assert tables.compare(depth="checksum", where="id = 1")["equal"]


@pytest.mark.warehouses(*ENGINES)
def test_the_checksum_and_a_repeated_key_see_each_difference(warehouse):
    cases = {name: case for name, case in (PLAIN | RETYPED | NESTED).items() if warehouse.name in case.on}
    tables = tables_of(warehouse, cases)

    assert [name for name in cases if tables.compare(depth="checksum", columns=name)["equal"]] == []
    assert list(changes(tables.compare(primary_key="nullif(id, 1)"))[2]) == list(cases)


@pytest.mark.warehouses(*ENGINES)
def test_retyped_columns_warn_and_show_each_side_in_its_own_type(warehouse):
    a, b = [(1, 0, "north", "4.50", 2**63)], [(1, True, 3, 4.25, 1)]
    types = "id int, f int, c text, x decimal(8, 2), big decimal(38, 0)"
    result = Tables(warehouse, types, a, b, "id int, f boolean, c int, x double, big decimal(38, 0)").compare()

    assert changes(result)[1] == {"f": (0, True), "c": ("north", 3), "x": ("4.5", 4.25), "big": (str(2**63), 1)}
    assert [entry["type_match"] for entry in result["schema"]] == [True, False, False, False, True]
    assert result["warnings"][0].startswith("Types differ in 3 columns: f (")


POINT, EITHER = "'POINT(1 2)'::geometry", "union(n int, s varchar)"
NATIVE = {
    "postgres": {
        "enum": ("'ok'::mood", "'ok'::text", "'sad'::mood"),
        "domain": ("5::positive", "5", "6::positive"),
        "citext_like": ("'a' COLLATE loose", "'a' COLLATE \"C\"", "'A' COLLATE loose"),
        "point": ("point(1, 2)", "point(1.0, 2.0)", "point(2, 1)"),
        "box_of_equal_area": ("box '(0,0),(1,4)'", "box '(1,4),(0,0)'", "box '(0,0),(2,2)'"),
        "xml": ("xml '<a/>'", "xml '<a/>'", "xml '<b/>'"),
        "range": ("int4range(1, 3)", "int4range(1, 2, '[]')", "int4range(1, 4)"),
        "dimensions": ("array[[1, 2]]", "array[[1, 2]]", "array[[1], [2]]"),
        "padded_items": ("array['a']::char(3)[]", "array['a']", "array['b']::char(3)[]"),
        "numeric_nan": ("'NaN'::numeric", "'NaN'::float8", "'Infinity'::numeric"),
    },
    "duckdb": {
        "enum": ("'ok'::enum('ok', 'sad')", "'ok'::enum('x', 'ok')", "'sad'::enum('ok', 'sad')"),
        "no_case": ("'a' collate nocase", "'a'", "'A' collate nocase"),
        "map": ("map {'a': 1, 'b': 2}", "map {'b': 2, 'a': 1}", "map {'a': 2, 'b': 1}"),
        "deep": (
            "[{'xs': [[1.0]], 'j': '{\"a\":1}'::json}]",
            "[{'j': '{ \"a\":1}'::json, 'xs': [[1]]}]",
            "[{'xs': [[1.0], []], 'j': '{\"a\":1}'::json}]",
        ),
        "unnamed": ("row(1, 'a')", "row(1, 'a')", "row(1, 'b')"),
        "huge": ("(2 ** 100)::hugeint", "(2 ** 100)::uhugeint", "(2 ** 100)::hugeint + 1"),
        "shape": ("'POINT(1 2)'::geometry", "'POINT (1.0 2.0)'::geometry", "'POINT(1 2.0000000001)'::geometry"),
        "reference_system": (f"{POINT}('OGC:CRS84')", POINT, f"{POINT}('OGC:CRS83')"),
        "tagged": (f"1::{EITHER}", f"1::{EITHER}", f"union_value(s := '1')::{EITHER}"),
        "json_power": ("'9007199254740992'::json", "'9007199254740992.0'::json", "'9007199254740993e0'::json"),
        "json_underflow": ("'0'::json", "'0e0'::json", "'1e-400'::json"),
        "variant": ("{'a': 1, 'b': 2}::variant", "{'b': 2, 'a': 1}::variant", "{'a': '1', 'b': 2}::variant"),
    },
}


@pytest.mark.warehouses(*ENGINES)
def test_a_warehouses_own_types_and_collations(warehouse):
    is_postgres = warehouse.name == "postgres"
    cases = supported(NATIVE[warehouse.name], warehouse if is_postgres else None)
    if is_postgres:
        warehouse.run("CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    if "citext_like" in cases:
        warehouse.run("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    for place, name in enumerate(("original", "same", "different")):
        values = ", ".join(f'{spellings[place]} AS "{column}"' for column, spellings in cases.items())
        warehouse.run(f"CREATE VIEW {name} AS SELECT 1 AS id, {values}")

    def against(name, **arguments):
        return compare(warehouse.hook, a_relation="original", b_relation=name, **arguments).to_dict()

    assert changes(against("same", primary_key="id")) == {}
    assert against("same", depth="checksum")["equal"]
    assert list(changes(against("different", primary_key="id"))[1]) == list(cases)
    for name in cases:
        assert statuses(against("different", primary_key=name, columns=name)) == {"added": 1, "removed": 1}, name
        assert against("different", depth="checksum", columns=name)["equal"] is False, name


@pytest.mark.warehouses("postgres")
def test_the_sessions_zone_changes_nothing(warehouse):
    warehouse.conn_id = warehouse.add_connection(options="-c TimeZone=Asia/Tokyo")
    del warehouse.hook
    cases = {"instants": PLAIN["instants"], "zoneless_as_utc": RETYPED["zoneless_as_utc"]}

    assert changes(tables_of(warehouse, cases).compare()) == {
        2: {
            "instants": ("2025-06-01 00:00:00+00:00", "2025-06-01 09:00:00+00:00"),
            "zoneless_as_utc": ("2025-06-01 09:00:00", "2025-06-01 00:00:00+00:00"),
        }
    }


def test_the_checksum_is_fooled_neither_by_pairs_nor_by_boundaries(warehouse):
    unequal = {
        "pairs that cancel": ([("a", "b")] * 2, [("c", "d")] * 2),
        "a shifted boundary": ([("a-b", "c")], [("a", "b-c")]),
        "NULL and empty": ([(None, "a")], [("", "a")]),
        "NULL and its name": ([(None, "a")], [("null", "a")]),
        "NULL in another column": ([(None, "a")], [("a", None)]),
        "values that swap rows": ([("a", "b"), ("c", "d")], [("a", "d"), ("c", "b")]),
    }
    a, b = ([(at, *row) for at, sides in enumerate(unequal.values()) for row in sides[side]] for side in (0, 1))
    tables = Tables(warehouse, "id int, x text, y text", a, b)

    assert [n for at, n in enumerate(unequal) if tables.compare(depth="checksum", where=f"id = {at}")["equal"]] == []

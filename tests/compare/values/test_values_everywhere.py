"""A pair of values gets one answer: on one connection and across two, at every depth, as a key, and when masked."""

from functools import partial

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import ENGINES, conflicts, statuses
from tests.compare.engine_types import supported

LONG, ITS_DOUBLE, ITS_SPELLING = 1234567890123456789, 1234567890123456768, 1234567890123456800
DOUBLE = f"'{LONG}'::float8"
# A's value, and in one type of B's the same value and another.
ON_BOTH = {
    "long_double": (DOUBLE, f"{ITS_DOUBLE}::decimal(30, 2)", f"{ITS_SPELLING}::decimal(30, 2)"),
    "longer_double": ("'1e23'::float8", "99999999999999991611392::decimal(38)", f"{10**23}::decimal(38)"),
    "long_real": ("'123456792'::real", "123456792::decimal(12, 1)", "123456790::decimal(12, 1)"),
    "small_double": ("'-1.25e-7'::float8", "-0.000000125::decimal(20, 15)", "-0.00000125::decimal(20, 15)"),
    "long_doubles": (f"array[{DOUBLE}]", f"array[{ITS_DOUBLE}::decimal(30)]", f"array[{ITS_SPELLING}::decimal(30)]"),
    "doubles_and_integers": (f"array['{2**60}'::float8, '-0']", f"array[{2**60}, 0]", f"array[{2**60 + 24}, 0]"),
    "small_doubles": ("array['1e-5'::float8, null]", "array[0.00001, null]", "array[0.00001, 0]"),
    "reals_and_decimals": ("array[0.5::real]", "array[0.50]", "array[0.51]"),
    "flags_and_integers": ("array[true, false]", "array[1, 0]", "array[1, 2]"),
    "dates_as_midnight": (
        "array[date '2025-02-03']",
        "array[timestamp '2025-02-03']",
        "array[timestamp '2025-02-03 00:00:01']",
    ),
    "zoneless_items": (
        "array[timestamp '2025-02-03 10:00:00.5']",
        "array[timestamptz '2025-02-03 19:00:00.5+09']",
        "array[timestamptz '2025-02-03 10:00:00.5+09']",
    ),
    "intervals": ("array[interval '1 day']", "array[interval '24 hours']", "array[interval '25 hours']"),
    "null_item": ("array[null::json]", "array[null::json]", "array['null'::json]"),
    "json_null_item": ("array['null'::json]", "array[' null'::json]", "array[null::json]"),
    "null_in_two_types": ("array[null::int]", "array[null::json]", "array['null'::json]"),
    "null_in_a_document": ("array[1, null]", "'[1.0, null]'::json", "'[1, 0]'::json"),
    "times_in_a_document": (
        "array[timestamp '2025-02-03']",
        "to_json(array[timestamp '2025-02-03'])",
        "to_json(array[timestamp '2025-02-04'])",
    ),
    "json_in_text": ("""'{"a": 1, "bb": [], "c": 2}'::text""", """'{"c":2,"a":1.0,"bb":[]}'::json""", """'{}'::json"""),
    "broken_json_in_text": ("""'{"a": 1}'::json""", """'{ "a" : 1e0 }'::text""", """'{"a": 1'::text"""),
    "trailing_comma_in_text": ("""'[",]"]'::json""", """'[ ",]"]'::text""", """'[",]",]'::text"""),
    "string_in_text": ("""'"a"'::json""", """'"\\u0061"'::text""", "'a'::text"),
    "array_in_text": ("array[1, 2]", "'[1, 2.0]'::text", "'[2, 1]'::text"),
    "json_in_texts": ("""array['{"a": 1}']""", """array['{"a":1}'::json]""", """array['{"a":2}'::json]"""),
    "two_texts": ("""'{"a": 1}'::text""", """'{"a": 1}'::text""", """'{"a":1}'::text"""),
    "double_and_json": ("'1e-7'::float8", "'0.00000010'::json", "'0.000001'::json"),
    "json_zero": ("'[-0.0, -0, 0e5]'::json", "'[0, 0, 0]'::json", "'[0, 0, 1e-400]'::json"),
    "json_long_numbers": (
        f"'[1{'0' * 30}1, 1e-30, 1e500]'::json",
        f"'[1.{'0' * 30}10e31, 0.{'0' * 29}1, 10e499]'::json",
        f"'[1{'0' * 30}2, 1e-30, 1e500]'::json",
    ),
    "json_nul": (
        r"""'{"b":"\u0000","a":1}'::json""",
        r"""'{"a":1,"b":"\u0000"}'::json""",
        """'{"a":1,"b":""}'::json""",
    ),
    "json_nul_apart": (r"""'"\u0000"'::json""", r"""' "\u0000"'::json""", r"""'"\u00010000"'::json"""),
    "json_nul_and_digits": (r"""'["\u00001", 1e0]'::json""", r"""'["\u00001", 1]'::json""", "'[1, 1e0]'::json"),
    "json_backslash": (r"""'"\\u0000"'::json""", r"""'"\u005cu0000"'::json""", r"""'"\u0000"'::json"""),
    "json_braces": (
        """'{"}": {"b": [{"y": 1, "x": {}}], "a": "{,"}, "": 0}'::json""",
        """'{"": 0, "}": {"a": "{,", "b": [{"x": {}, "y": 1}]}}'::json""",
        """'{"": 0, "}": {"a": "{,", "b": [{"x": 1, "y": {}}]}}'::json""",
    ),
}
TYPES = """
CREATE TYPE note AS (body jsonb, amount float8); CREATE TYPE memo AS (amount numeric, body json);
CREATE DOMAIN payload AS jsonb; CREATE TYPE stay AS (span interval, seen tstzrange, price money)
"""
OWN = {
    "postgres": {
        "jsonb_null_item": ("array[null]::jsonb[]", "array[null]::jsonb[]", "array['null'::jsonb]"),
        "domain_null_item": ("array[null]::payload[]", "array[null]::payload[]", "array['null']::payload[]"),
        "null_field": ("(null, 1)::note", "(1.0, null)::memo", "(1, 'null')::memo"),
        "null_field_in_array": ("array[(null, 1)::note]", "array[(null, 1)::note]", "array[('null', 1)::note]"),
        "null_unnamed_field": ("row(null::jsonb)", "row(null::jsonb)", "row('null'::jsonb)"),
        "null_row": ("(null, null)::note", "(null, null)::note", "null::note"),
        "long_field": (f"(null, {DOUBLE})::note", f"({ITS_DOUBLE}, null)::memo", f"({ITS_SPELLING}, null)::memo"),
        "row_and_json": ("('[]', 1)::note", """'{"amount": 1, "body": []}'::jsonb""", "'{}'::jsonb"),
        "bounds": ("'{1,2}'::int[]", "'[1:2]={1,2}'::int[]", "'[0:1]={1,2}'::int[]"),
        "own_bounds": ("'[0:1]={1,2}'::int[]", "'[0:1]={1,2.0}'::numeric[]", "'[2:3]={1,2}'::numeric[]"),
        "inner_bounds": ("'{{1},{2}}'::float8[]", "'{{1},{2}}'::int[]", "'[1:2][0:0]={{1},{2}}'::int[]"),
        "dimensions": ("'{{1},{2}}'::float8[]", "'{{1},{2}}'::int[]", "'{{1,2}}'::int[]"),
        "no_items": ("'{}'::float8[]", "'{}'::int[]", "null::int[]"),
        "percent_items": ("array['%s', '0']", """array['"%s"', '0']::json[]""", """array['"0"', '0']::json[]"""),
        "money": ("1234.5::money", "1234.5", "1234.51"),
        "money_and_double": ("1234.5::money", "1234.5::float8", "1234.51::float8"),
        "money_items": ("array[1234.5::money]", "array[1234.5]", "array[1234.51]"),
        "number_range": ("numrange(1.0, 2)", "numrange(1, 2.00)", "numrange(1, 2, '[]')"),
        "open_range": ("int4range(null, 2)", "numrange(null, 2)", "'empty'::numrange"),
        "range_and_text": ("numrange(1.0, 2)", "'[1.0,2)'::text", "'[1.0,3)'::text"),
        "instants_in_a_row": (
            "('1 day', '[2025-01-01Z,)', 1)::stay",
            "('24 hours', '[2025-01-01 09:00+09,)', 1)::stay",
            "('24 hours', '[2025-01-01 09:00Z,)', 1)::stay",
        ),
        "huge_double": ("'1e60'::float8", f"{int(1e60)}", f"{10**60}"),
        "half_a_pair": (r"""'"\ud800"'::json""", r"""' "\ud800"'::json""", r"""'"\ud801"'::json"""),
        "a_whole_pair": (r"""'"\ud83d\ude00"'::json""", """'"😀"'::jsonb""", r"""'"\u0001"'::jsonb"""),
    },
    "duckdb": {
        "null_field": ("{'j': null::json}", "{'J': null::json}", "{'J': 'null'::json}"),
        "null_entry": ("map {1: null::json}", "map {1: null::json}", "map {1: 'null'::json}"),
        "long_field": (f"{{'x': {DOUBLE}}}", f"{{'x': {ITS_DOUBLE}}}", f"{{'x': {ITS_SPELLING}}}"),
        "long_key": (f"map {{{DOUBLE}: 1}}", f"map {{{ITS_DOUBLE}: 1}}", f"map {{{ITS_SPELLING}: 1}}"),
        "struct_and_json": ("{'Zip': 1, 'a': 2}", """'{"a": 2, "Zip": 1}'::json""", """'{"a": 1, "Zip": 2}'::json"""),
        "map_and_struct": ("map {'a': 1, 'a b': 2}", "{'a b': 2, 'a': 1}", "{'a b': 1, 'a': 2}"),
        "unnamed_fields": ("row(1, 2)", "row(1, 2)", "row(3, 2)"),
        "one_nanosecond": (
            "['2025-01-01 00:00:00.000000001'::timestamp_ns]",
            "['2025-01-01 00:00:00.000000001'::timestamp_ns]",
            "['2025-01-01 00:00:00'::timestamp_ns]",
        ),
        "nanosecond_in_text": (
            "'2025-01-01 00:00:00.000000001'::timestamp_ns",
            "'2025-01-01 00:00:00.000000001'",
            "'2025-01-01 00:00:00'",
        ),
        "huge_integer": ("'1e23'::double", "99999999999999991611392::hugeint", f"{10**23}::hugeint"),
    },
}


def sides(cases):
    """Row 0 is the same on both sides. Each further row differs in one column."""
    rows = f" FROM generate_series(0, {len(cases)}) AS numbers (id)"
    a = (f"{a} AS {name}" for name, (a, _, _) in cases.items())
    b = (
        f"CASE WHEN id = {row} THEN {other} ELSE {same} END AS {name}"
        for row, (name, (_, same, other)) in enumerate(cases.items(), 1)
    )
    return {"a_query": f"SELECT id, {', '.join(a)}{rows}", "b_query": f"SELECT id, {', '.join(b)}{rows}"}


@pytest.fixture
def cases(warehouse):
    if warehouse.name == "postgres":
        warehouse.run(TYPES)
    return ON_BOTH | OWN[warehouse.name]


def second_hook(warehouse):
    """Another connection to the same tables, in another time zone."""
    if warehouse.name == "postgres":
        options = warehouse.connection["extra"].get("options", "")
        return get_audit_hook(warehouse.add_connection(options=f"{options} -c TimeZone=Asia/Tokyo"))
    return get_audit_hook(warehouse.add_connection())


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize("way", ["one connection", "two connections", "masked"])
def test_each_pair_has_one_answer(warehouse, cases, way):
    if way == "one connection":
        # The types now come from the catalog. A table cannot have a row without a name for its type.
        cases = {name: case for name, case in cases.items() if "unnamed" not in name}
        warehouse.run(*(f"CREATE TABLE {side[0]} AS {query}" for side, query in sides(cases).items()))
        run = partial(compare, warehouse.hook, a_relation="a", b_relation="b", sample_limit=0)
    else:
        run = partial(compare, warehouse.hook, b_hook=second_hook(warehouse), **sides(cases), sample_limit=0)
    if way == "masked":
        run = partial(run, mask_columns=list(cases))

    assert conflicts(run(primary_key="id").to_dict()) == dict.fromkeys(cases, 1)
    as_keys = run(primary_key=["id", *cases]).to_dict()
    assert statuses(as_keys) == {"identical": 1, "added": len(cases), "removed": len(cases)}
    assert run(depth="checksum", where="id = 0").equal


@pytest.mark.warehouses(*ENGINES)
def test_the_checksum_sees_each_difference(warehouse, cases):
    def agree(a, _, b):
        return compare(warehouse.hook, a_query=f"SELECT {a} AS x", b_query=f"SELECT {b} AS x", depth="checksum").equal

    with warehouse.hook.session():
        assert [name for name, case in cases.items() if agree(*case)] == []


def test_each_pair_has_that_answer_between_two_engines(postgres_warehouse, duckdb_warehouse):
    postgres, duckdb = postgres_warehouse.hook, duckdb_warehouse.hook
    for a, b in ((postgres, duckdb), (duckdb, postgres)):
        result = compare(a, b_hook=b, **sides(ON_BOTH), primary_key="id").to_dict()
        assert conflicts(result) == dict.fromkeys(ON_BOTH, 1)


def test_rows_and_arrays_of_postgres_meet_those_of_duckdb(postgres_warehouse, duckdb_warehouse):
    postgres_warehouse.run(TYPES)
    cases = {
        "null_field": ("(null, 1)::note", "{'body': null::json, 'amount': 1}", "{'body': 'null'::json, 'amount': 1}"),
        "bounds": ("case when id = 2 then '[0:1]={1,2}' else '{1,2}'::int[] end", "[1, 2]", "[1, 2]"),
        "money": ("1234.5::money", "1234.5", "1234.51"),
        "square_of_texts": ("array[['1'], ['2']]", "[['1'], ['2']]", "[['1', '2']]"),
        "early_dates": ("array[date '0044-03-15 BC']", "[date '0044-03-15 (BC)']", "[date '0044-03-15']"),
    }
    result = compare(postgres_warehouse.hook, b_hook=duckdb_warehouse.hook, **sides(cases), primary_key="id")
    assert conflicts(result.to_dict()) == dict.fromkeys(cases, 1)


@pytest.mark.parametrize("is_across", [False, True])
def test_types_of_later_postgres_versions(postgres_warehouse, is_across):
    later = {
        "multirange": ("'{[1.0,2)}'::nummultirange", "'{[1,2)}'::nummultirange", "'{}'::nummultirange"),
        "endless": ("'infinity'::interval", "'infinity'::interval", "'-infinity'::interval"),
        "endless_or_null": ("'-infinity'::interval", "'-infinity'::interval", "null::interval"),
        "endless_items": ("array['infinity'::interval]", "array['infinity'::interval]", "array['1 day'::interval]"),
    }
    cases = supported(later, postgres_warehouse)
    if not cases:
        pytest.skip("Postgres 13 has neither multiranges nor infinite intervals.")
    b_hook = second_hook(postgres_warehouse) if is_across else None
    run = partial(compare, postgres_warehouse.hook, b_hook=b_hook, **sides(cases))

    assert conflicts(run(primary_key="id").to_dict()) == dict.fromkeys(cases, 1)
    assert [run(depth="checksum", where=f"id {sign} 0").equal for sign in "=>"] == [True, False]


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize("is_across", [False, True])
def test_a_tolerance_takes_reals_as_they_are_spelt(warehouse, is_across):
    cases = {
        "reals": ("10.00::real", "10.01::real", "10.011::real"),
        "larger_reals": ("1000.00::real", "1000.01::real", "1000.02::real"),
        "real_and_decimal": ("10.01::real", "10.00", "9.999"),
        "real_and_double": ("10.00::float8", "10.01::real", "10.011::real"),
        "whole_real": ("'123456792'::real", "123456792", "123456790"),
        "widened": ("0.1::real", "0.1000000015::float8", "0.10000001::float8"),
        "share": ("0.1::real", "0.11::real", "0.111::real"),
    }
    if warehouse.name == "postgres":
        cases["money"] = ("1234.5::money", "1234.51", "1234.52")
    tolerance = dict.fromkeys(cases, 0.01) | {"widened": 1e-10, "share": {"relative": 0.1}}
    b_hook = second_hook(warehouse) if is_across else None
    for key in ("id", "nullif(id, 0)"):
        result = compare(warehouse.hook, b_hook=b_hook, **sides(cases), primary_key=key, tolerance=tolerance)
        assert conflicts(result.to_dict()) == dict.fromkeys(cases, 1)

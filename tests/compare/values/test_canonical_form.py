"""This is the one table of values and their canonical forms. Every warehouse must give them, in SQL and in a copy."""

from typing import Any, NamedTuple

import pytest
from sqlglot import exp

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource, copy_sides
from airflow_dbt_audit.compare.methods.member_types import with_members
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS
from tests.compare.comparing import ENGINES, conflicts
from tests.compare.engine_types import supported

ALL = (*ENGINES, "snowflake", "bigquery")
TYPED_MEMBERS = (*ENGINES, "bigquery")
UUID = "0e984725-c51c-4bf4-9960-e1c80e27aba0"


class Form(NamedTuple):
    type: str
    value: Any
    form: str
    #: The type exists on these, and on an emulator behaves as the vendor says.
    on: tuple[str, ...] = ALL
    partner: str | None = None


class Spelt(dict):
    """Warehouses take this value in different spellings."""


def before_christ(rest=""):
    return Spelt(postgres=f"0044-03-15{rest} BC", duckdb=f"0044-03-15 (BC){rest}")


FORMS = [
    Form("boolean", True, "true"),
    Form("boolean", False, "0", partner="int"),
    Form("bigint", -(2**53) - 1, "-9007199254740993"),
    Form("decimal(8, 2)", "100.00", "100"),
    Form("decimal(8, 2)", "-0.50", "-0.5"),
    Form("decimal(8, 2)", "0.00", "0"),
    Form("decimal(3, 3)", "0.050", "0.05", ENGINES),
    Form("decimal(27, 9)", "123456789012345678.000000001", "123456789012345678.000000001"),
    Form("double", "-0.0", "0"),
    Form("double", "0.30000000000000004", "0.30000000000000004"),
    Form("double", "-1.25e-7", "-0.000000125"),
    Form("double", "1e23", "99999999999999991611392"),
    Form("double", "NaN", "NaN"),
    Form("double", "-Infinity", "-Infinity"),
    Form("real", "0.1", "0.10000000149011612", ENGINES),
    Form("text", " é\\'😀 ", " é\\'😀 "),
    Form("text", "", ""),
    Form("char(4)", "ab", "ab"),
    Form("uuid", UUID.upper(), UUID, ENGINES),
    Form("blob", b"\x00\xff\\", "\\x00ff5c"),
    Form("blob", b"", "\\x"),
    Form("date", "2025-02-03", "2025-02-03"),
    Form("date", "2025-02-03", "2025-02-03 00:00:00", partner="timestamptz"),
    Form("date", before_christ(), "0044-03-15 (BC)", ENGINES),
    Form("time", "10:00:00.000", "10:00:00"),
    Form("time", "23:59:50.000010", "23:59:50.00001"),
    Form("timestamp", "2025-02-03 10:00:00.500", "2025-02-03 10:00:00.5"),
    Form("timestamp", "9999-12-31 00:00:00", "9999-12-31 00:00:00"),
    Form("timestamp", before_christ(" 10:00:00"), "0044-03-15 (BC) 10:00:00", ENGINES),
    Form("timestamp_ns", "2025-02-03 10:00:00.000000010", "2025-02-03 10:00:00.00000001", ("duckdb",)),
    Form("timestamptz", "2025-02-03 01:00:00.250+09:00", "2025-02-02 16:00:00.25+00:00"),
    Form("timestamptz", "2025-02-03 01:00:00+09:00", "2025-02-02 16:00:00", partner="timestamp"),
    Form("timestamptz", before_christ(" 10:00:00+00"), "0044-03-15 (BC) 10:00:00+00:00", ENGINES),
    Form("timestamptz", "-infinity", "-infinity", ENGINES),
    Form("interval", "14 months 1 day 01:00:00.5", "P14MT90000.5S", ENGINES),
    Form("json", '{"bb": [1.0, 1e2, null], "c": "x y", "a": {}}', '{"a":{},"bb":[1,100,null],"c":"x y"}'),
    Form("json", "null", "null"),
    Form("text", '{"b": 1.50, "a": 2}', '{"a":2,"b":1.5}', partner="json"),
    Form("text[]", ['a"b', "é\x1f"], '["a\\"b","é\\u001f"]'),
    Form("int[]", [], "[]"),
    Form("decimal(8, 2)[]", ["1.50", None], "[1.5,null]", ENGINES),
    Form("blob[]", [b"\xff"], '["\\\\xff"]', TYPED_MEMBERS),
    Form(
        "timestamptz[]",
        ["2025-02-03 09:00:00+09:00", "2025-02-03 09:00:00.5+00:00"],
        '["2025-02-03","2025-02-03 09:00:00.5"]',
        TYPED_MEMBERS,
    ),
    Form("struct(zip int, Floor boolean)", {"zip": 1, "Floor": True}, '{"floor":true,"zip":1}', TYPED_MEMBERS),
]
#: Apart from documents, a warehouse must write every kind exactly but these.
INEXACT = {"snowflake": {Kind.FLOAT}, "bigquery": {Kind.FLOAT}}


@pytest.fixture
def cases(warehouse):
    return [case for case in FORMS if warehouse.name in case.on]


@pytest.fixture
def sides(warehouse, cases):
    """A's first row holds the values and its second NULLs. B has the partners' types and no rows."""
    values = [case.value[warehouse.name] if isinstance(case.value, Spelt) else case.value for case in cases]
    a = source(warehouse, "a", [case.type for case in cases], [(*values, 1), (*[None] * len(cases), 2)])
    return a, source(warehouse, "b", [case.partner or case.type for case in cases], [])


def source(warehouse, name, types, rows):
    hook, names = warehouse.hook, [f"c{number}" for number in range(len(types) + 1)]
    table = warehouse.create_table(name, ", ".join(map(" ".join, zip(names, [*types, "int"], strict=True))), rows)
    outputs = ", ".join(f"{column} AS {warehouse.quote(column)}" for column in names)
    query = f"SELECT {outputs} FROM {warehouse.quote(warehouse.database)}.{table}"
    known = with_members(hook, [column.type for column in hook.describe(query)])
    return CopySource(hook, name, hook.dialect.verbatim(query), list(map(Column, names, known)))


def fetch(hook, query, outputs):
    """Give the two rows, whose last output is their number, without that number."""
    named = [exp.alias_(output, f"f{number}") for number, output in enumerate(outputs)]
    rows = hook.fetch(hook.dialect.sql("SELECT {named} FROM {query} AS q", named=named, query=query))
    return [list(row[:-1]) for row in sorted(rows, key=lambda row: row[-1])]


def assert_forms(cases, found, nulls):
    assert [(case.type, text) for case, text in zip(cases, found, strict=True)] == [(c.type, c.form) for c in cases]
    # BigQuery stores a NULL array as an empty one.
    assert {text for case, text in zip(cases, nulls, strict=True) if not case.type.endswith("[]")} == {None}


def test_each_warehouse_gives_the_form_in_its_sql_and_in_a_copy(warehouse, cases, sides):
    a, b = sides
    dialect, values = warehouse.hook.dialect, warehouse.hook.dialect.values
    pairs = [(own.name, own.type, other.type) for own, other in zip(a.columns, b.columns, strict=True)]
    is_exact = [values.writes_exactly(*types) for _, *types in pairs]
    inexact = {own.kind for (_, own, other), exact in zip(pairs, is_exact, strict=True) if not exact and own == other}
    assert inexact - DOCUMENTS == INEXACT.get(warehouse.name, set())

    forms = [values.form(dialect.column(name), *types) for (name, *types), yes in zip(pairs, is_exact) if yes]  # noqa: B905
    exact_cases = [case for case, yes in zip(cases, is_exact[:-1], strict=True) if yes]
    assert_forms(exact_cases, *fetch(warehouse.hook, a.query, forms))
    assert any(case.type.endswith("[]") for case in exact_cases) == (warehouse.name in TYPED_MEMBERS)

    # Both sides are copied at the same time, so each needs a session of its own.
    b = b._replace(warehouse=warehouse.hook.clone())
    # A masked column is stored as the hash of its form, so without a hash the copy holds the form of every type.
    with copy_sides(a, b, max_rows=2, measured=(), masked=range(len(pairs)), hash_text=lambda _, form: form) as copies:
        assert_forms(cases, *fetch(copies.warehouse, copies.a[0], [exp.column(name) for name, *_ in pairs]))

    with copy_sides(a, b, max_rows=2, measured=(), masked=(), hash_text=None) as copies:
        (query, own), (_, others), scratch = copies.a, copies.b, copies.warehouse
        typed = zip(a.columns, own, others, strict=True)
        forms = [scratch.dialect.values.form(exp.column(column.name), *types) for column, *types in typed]
        assert_forms(cases, *fetch(scratch, query, forms))


@pytest.mark.warehouses(*ENGINES)
def test_a_warehouses_own_equality_and_checksum_agree_with_the_form(warehouse, cases, sides):
    # B holds each value as the warehouse reads it from the form.
    a, _ = sides
    dialect = warehouse.hook.dialect
    readable = [
        (column, case.form)
        for column, case in zip(a.columns, cases, strict=False)
        if not (case.partner or column.type.element or column.type.fields or "BC" in case.form)
        and case.type not in ("blob", "interval")
    ]
    old = dialect.sql(
        "SELECT 1 AS id, {values} FROM {rows} AS q WHERE {number} = 1",
        values=[dialect.column(column.name) for column, _ in readable],
        rows=a.query,
        number=dialect.column(a.columns[-1].name),
    )
    constants = [dialect.values.constant(form, column.type).as_(column.name) for column, form in readable]
    queries = {"a_query": old, "b_query": dialect.sql("SELECT 1 AS id, {constants}", constants=constants)}

    assert conflicts(compare(warehouse.hook, **queries, primary_key="id").to_dict()) == {}
    assert compare(warehouse.hook, **queries, depth="checksum").equal


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize(
    ("own", "partner"),
    [("float8", "text"), ("int", "json"), ("int[]", "json"), ("text[]", "text[]"), ("date[]", "text[]")],
)
def test_a_form_that_rests_on_the_warehouses_own_text_is_not_exact(warehouse, own, partner):
    dialect = warehouse.hook.dialect
    assert not dialect.values.writes_exactly(dialect.parse_type(own), dialect.parse_type(partner))


def test_an_infinite_instant_with_nanoseconds_is_not_copied_as_null(duckdb_warehouse, open_sandbox):
    if not supported({"instant": ("::timestamptz_ns",)}):
        pytest.skip("DuckDB has instants with nanoseconds from 2.0.")
    a, b = (f"SELECT {value}::timestamptz_ns AS seen" for value in ("'infinity'", "NULL"))
    assert compare(duckdb_warehouse.hook, b_hook=open_sandbox("duckdb").hook, a_query=a, b_query=b).equal is False

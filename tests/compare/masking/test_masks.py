"""A secret that is planted in a masked column, and in the SQL about it, is in no output, error or log."""

import logging
import random
import traceback

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import AccessDeniedError, AuditError, InputError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.reports.formats import FORMATS, render
from tests.compare.comparing import ENGINES, Tables, changes

# It is put together here so that no line of source in a traceback holds it.
SECRET = "zq" + "7731xw"
COLUMNS = "id int, ssn text, plain int"
A = [(1, f"{SECRET}-1", 1), (2, f"{SECRET}-2", 1), (3, f"{SECRET}-3", 1), (3, f"{SECRET}-3", 2)]
B = [(1, f"{SECRET}-9", 2), (4, f"{SECRET}-2", 1), (3, f"{SECRET}-4", 1)]
#: For each argument, values that work and values that fail in each phase: when read, described and run.
CHOICES = {
    "primary_key": [
        "id",
        None,
        ["id", "SSN"],
        f"replace(ssn, '{SECRET}', 'x')",
        "to_json(audited)",
        f"ssn || {SECRET}",
    ],
    "where": [
        None,
        None,
        f"ssn <> '{SECRET}'",
        f"ssn <> '{SECRET}' and nope = 1",
        "cast(ssn as numeric) > 0",
        f"'{SECRET}\0'",
    ],
    "event_time": [None, None, "ssn"],
    "depth": ["rows", "rows", "rows", "checksum", "counts"],
    "b_query": [
        None,
        None,
        None,
        "select * from {b} where ssn <> '{secret}'",
        "select id, cast(ssn as numeric) as ssn from {b}",
    ],
}


def everything_shown(hook, caplog, **arguments):
    """Whether a comparison gave a result, and all the text that it gave."""
    caplog.clear()
    try:
        result = compare(hook, **arguments)
    except AuditError as error:
        chain = [error]
        while link := chain[-1].__cause__ or chain[-1].__context__:
            chain.append(link)
        texts = [f"{link!r} {vars(link)} {traceback.format_exception(link)}" for link in chain]
        return False, "\n".join([*texts, caplog.text])
    return True, "\n".join([repr(result), *(render(result.to_dict(), name) for name in FORMATS), caplog.text])


def assert_masked(hook, caplog, **arguments):
    """The secret shows without the mask, so its absence with the mask means something."""
    assert SECRET in everything_shown(hook, caplog, **arguments)[1]
    assert SECRET not in everything_shown(hook, caplog, **arguments, mask_columns=["ssn"])[1]


@pytest.fixture(autouse=True)
def _all_our_logs(caplog):
    for logger in ("airflow_dbt_audit", "airflow", "sqlglot"):
        caplog.set_level(logging.DEBUG, logger)


def test_a_planted_secret_shows_nowhere_whatever_the_arguments(warehouse, caplog):
    tables, chance = Tables(warehouse, COLUMNS, A, B), random.Random(10)
    other, details = get_audit_hook(warehouse.add_connection()), warehouse.relation("details")
    outcomes = set()
    for _ in range(24 if warehouse.name in ENGINES else 5):
        given = {name: chance.choice(values) for name, values in CHOICES.items()}
        given["b_query"] = given["b_query"] and given["b_query"].format(b=tables.b, secret=SECRET)
        given |= {"a_relation": tables.a, "b_relation": None if given["b_query"] else tables.b}
        given["b_hook"] = other if chance.random() < 0.15 else None
        if given["primary_key"] and given["depth"] == "rows" and warehouse.name in ENGINES:
            given |= {"details_table": details, "details": "all", "include_columns": "ssn"}
        has_result, shown = everything_shown(warehouse.hook, caplog, **given, mask_columns=["Ssn"])
        assert SECRET not in shown, given
        outcomes.add(has_result)

    assert outcomes == {True, False}
    if warehouse.name in ENGINES:
        stored = str(warehouse.rows(f"SELECT * FROM {details}"))
        assert ("***" in stored, SECRET in stored) == (True, False)


@pytest.mark.warehouses("duckdb")
def test_a_line_of_a_file_that_cannot_be_read_is_withheld(warehouse, caplog, tmp_path):
    (file := tmp_path / "l.csv").write_bytes(f"id,ssn\n1,{SECRET}\n".encode())
    view = warehouse.create_view("over_file", f"SELECT * FROM '{file}'")
    file.write_bytes(f"id,ssn\n1,{SECRET}\n2,{SECRET}".encode() + b"\xff\n")

    assert_masked(warehouse.hook, caplog, a_query=f"select * from '{file}'", b_query="select 1 as id, 'x' as ssn")
    assert_masked(warehouse.hook, caplog, a_relation=view, b_query="select 1 as id, 'x' as ssn")


@pytest.mark.warehouses("duckdb")
@pytest.mark.parametrize("kind", ["{}", "{}[]", "struct(inner_part {})"])
def test_the_labels_of_a_masked_enum_are_withheld(warehouse, caplog, kind):
    labels = kind.format(f"enum('it''s :)', '{SECRET}')")
    warehouse.run(f"CREATE TABLE a (id int, ssn {labels})", "CREATE TABLE b (id int, ssn text)")
    sides = {"a_relation": "a", "b_relation": "b", "primary_key": "id"}

    for arguments in ({}, {"tolerance": {"ssn": 1}}, {"event_time": "ssn"}):
        assert_masked(warehouse.hook, caplog, **sides, **arguments)


@pytest.mark.warehouses("duckdb")
def test_an_expression_is_withheld_also_where_it_stands_for_a_name(warehouse, caplog):
    tables, expression = Tables(warehouse, COLUMNS, A, B), f"replace(ssn, '{SECRET}', 'x')"
    sides = {"a_relation": tables.a, "b_relation": tables.b}

    assert_masked(warehouse.hook, caplog, **sides, primary_key=["id", expression])
    assert_masked(warehouse.hook, caplog, **sides, event_time=expression)
    assert_masked(warehouse.hook, caplog, a_relation=tables.a, b_query=f"select id, {expression} from b")


@pytest.mark.warehouses("postgres")
def test_a_mask_covers_every_spelling_of_its_name(warehouse):
    tables = Tables(warehouse, 'id int, ssn text, "SSN" text, ssn2 text', [(1, "a", "a", "a")], [(1, "b", "b", "b")])

    [sample] = tables.compare(mask_columns="ssn")["samples"]["modified"]
    assert {name: change["b"] for name, change in sample["changes"].items()} == {
        "ssn": "***",
        "SSN": "***",
        "ssn2": "b",
    }


@pytest.mark.warehouses("postgres")
@pytest.mark.parametrize("state", ["P0001", "42501", "40001"])
def test_an_error_that_a_views_function_raises_is_withheld_whatever_its_class(warehouse, caplog, state):
    tables = Tables(warehouse, COLUMNS, A, B)
    warehouse.run(
        "CREATE FUNCTION checked(text) RETURNS text LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE 'bad %', $1 USING ERRCODE = '{state}'; END $$;"
        "CREATE VIEW v AS SELECT id, checked(ssn) AS ssn FROM b"
    )

    assert_masked(warehouse.hook, caplog, a_relation=tables.a, b_relation="v")
    if state == "42501":
        with pytest.raises(AccessDeniedError, match="lacks a grant"):
            tables.compare(b_relation="v", mask_columns="ssn")


@pytest.mark.warehouses("duckdb")
def test_masks_leave_other_keys_and_our_own_complaints_readable(warehouse):
    tables = Tables(warehouse, COLUMNS, A[:1], B[:1])

    assert changes(tables.compare(mask_columns="ssn", primary_key="id * 2")) == {
        2: {"ssn": ("***", "***"), "plain": (1, 2)}
    }
    with pytest.raises(InputError, match=r"^where cannot be applied to main\.a\. DuckDB .* does not exist\. Check"):
        tables.compare(mask_columns="ssn", where="nope = 1")
    with pytest.raises(InputError, match=r"exclude_columns names 'plan'.* Nearest: plain"):
        tables.compare(mask_columns="ssn", exclude_columns="plan")


@pytest.mark.warehouses(*ENGINES)
@pytest.mark.parametrize(
    ("where", "cure"),
    [
        ("nope = '{}'", "Check each name"),
        ("ssn <> <> '{}'", "syntax error"),
        ("cast(ssn || '{}' as int) = 1", "Check the casts"),
        ("sqrt(ssn || '{}') = 1", "Add a cast"),
    ],
)
def test_a_withheld_error_still_names_the_connection_and_the_cure(warehouse, where, cure):
    with pytest.raises(AuditError, match=f"connection '{warehouse.hook.conn_id}'.*{cure}") as raised:
        Tables(warehouse, COLUMNS, A, B).compare(mask_columns="ssn", where=where.format(SECRET))

    assert SECRET not in str(raised.value)


@pytest.mark.warehouses("postgres")
def test_a_withheld_error_says_which_grant_or_limit_is_to_blame(warehouse):
    tables, reader = Tables(warehouse, COLUMNS, A, B), get_audit_hook(warehouse.connect_as(f"{warehouse.schema}_r"))
    given = {"a_relation": tables.a, "b_relation": tables.b, "primary_key": "id", "mask_columns": "ssn"}
    warehouse.run(f"GRANT USAGE ON SCHEMA {warehouse.schema} TO PUBLIC; GRANT SELECT ON a, b TO PUBLIC")

    with pytest.raises(AccessDeniedError, match="To set up details_table"):
        compare(reader, **given, details_table=warehouse.relation("details"))
    reader.statement_timeout = 0.1
    with pytest.raises(AuditError, match="raise the hook parameter statement_timeout"):
        compare(reader, **given, where="pg_sleep(30) is null")


def test_the_details_table_counts_a_masked_null_but_does_not_show_it(warehouse):
    tables = Tables(warehouse, "id int, flag boolean", [(1, None), (2, True)], [(1, False), (3, None)])
    details = warehouse.relation("details")

    result = tables.compare(mask_columns="flag", details_table=details, include_columns="flag")

    assert changes(result) == {1: {"flag": ("***", "***")}}
    cells = "primary_key, a_value, b_value, null_in_a, null_in_b, flag"
    rows = warehouse.rows(f"SELECT {cells} FROM {details} WHERE LOWER(column_name) = 'flag' ORDER BY 1")
    assert list(map(tuple, rows)) == [
        ("1", "***", "***", True, False, "***"),
        ("2", "***", None, False, False, None),
        ("3", None, "***", False, True, "***"),
    ]


@pytest.mark.warehouses("duckdb")
def test_an_optional_mask_matches_as_loosely_as_any_other(warehouse):
    tables = Tables(warehouse, 'id int, "ssn " text', [(1, "a")], [(1, "b")])
    masks = ["ssn", "absent"]

    assert changes(tables.compare(mask_columns=masks, optional_columns=masks)) == {1: {"ssn ": ("***", "***")}}

"""For every type that a dialect knows, Python and the macros write the same default, and the warehouse takes it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError, WarehouseError
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.safe_select.defaults import castable_type, typed_default
from tests.dbt.cases import HOSTILE, as_jinja
from tests.dbt.macro_runner import CompilationError, Macros
from tests.support.manifests import write_project

NUMBERS = [0, "-0.0", 1, " +07 ", -1, 0.5, ".25", "1.50", "1e3", 1e-7, 1e39, "1e-999", 127, 128, -128, -129, 255, 256]
NUMBERS += [2**31, 2**63 - 1, 2**63, -(2**63), 10**38 - 1, 10**38, Decimal("999999.99"), "0.005", float("nan"), "1_0"]
MOMENTS = ["1900-01-01", "9999-12-31", "0000-01-01", "2024-02-29", "1900-02-29", "2024-13-01", "01/02/2024"]
MOMENTS += ["2024-01-02 00:00", "2024-01-02T03:04:05.678Z", "2024-01-02 03:04:05-05:00", "2024-01-02 24:00:00"]
MOMENTS += [date(2024, 1, 2), datetime(2024, 1, 2, 3), datetime(2024, 1, 2, tzinfo=UTC)]
OTHERS = [None, True, "No", "", HOSTILE, "a\tb\r", "12:30:00", "00000000-0000-0000-0000-00000000000A"]
VALUES = [*NUMBERS, *MOMENTS, *OTHERS]
#: Types that each warehouse, or its emulator, is asked to cast to.
TYPES = {
    "duckdb": "TINYINT; UTINYINT; BIGINT; HUGEINT; DECIMAL(8,2); DECIMAL(2,2); FLOAT; DOUBLE; VARCHAR; BOOLEAN; DATE;"
    "TIMESTAMP; TIMESTAMP_NS; TIMESTAMP WITH TIME ZONE; TIME; UUID; JSON; INTEGER[]; ENUM('a', 'b'' --');"
    'STRUCT("a b" DECIMAL(4,1))',
    "postgres": "smallint; integer; bigint; numeric; numeric(8,2); numeric(2,-1); real; double precision; character(2);"
    "character varying(3); boolean; date; timestamp(3) without time zone; timestamp with time zone; uuid; jsonb;"
    "time without time zone; numeric(4,1)[]; inet",
    "snowflake": "NUMBER(18,0); NUMBER(8,2); FLOAT; VARCHAR(3); BOOLEAN; DATE; TIMESTAMP_NTZ; TIMESTAMP_TZ; VARIANT",
    "bigquery": "INT64; NUMERIC; NUMERIC(8, 2); FLOAT64; STRING(3); BYTES(4); BOOL; DATE; DATETIME; TIMESTAMP; TIME;"
    "JSON; ARRAY<STRING(3)>; STRUCT<a NUMERIC(4, 1) NOT NULL>",
}


class Writers:
    def __init__(self, sandbox):
        self.dialect, self.macros = sandbox.hook.dialect, Macros(sandbox, None)

    def in_python(self, spelling, value, *, legacy_category=None):
        column = ProfiledColumn("c", spelling, legacy_category or "other", exact_type=not legacy_category)
        default = typed_default(value, castable_type(column, self.dialect), self.dialect)
        return {"sql": self.dialect.render(default.sql), "fits": default.fits}

    def in_macros(self, spelling, value, *, legacy_category=None):
        column = {"type": spelling, "default": value, "category": legacy_category, "exact_type": not legacy_category}
        return self.macros._default(column, {})

    def agreed(self, *arguments, **keywords):
        written = self.in_python(*arguments, **keywords)
        assert self.in_macros(*arguments, **keywords) == written, arguments
        return written["sql"]


@pytest.fixture(scope="module")
def writers(warehouse):
    return Writers(warehouse)


def test_every_spelling_of_every_type_gets_the_same_defaults(writers):
    telling = [None, "x", True, 0.5, -1, 200, 40_000, 2**31, 2**63, 2**127, 1e39, "1500-01-02 03:04", "12:30:00"]
    for spelling in writers.dialect.parse_type.by_name:
        for value in telling:
            writers.agreed(spelling, value)


def test_no_value_gives_a_default_that_the_warehouse_refuses(warehouse, writers):
    spellings = TYPES[warehouse.name].split(";")
    if warehouse.name == "postgres" and int(warehouse.rows("SHOW server_version_num")[0][0]) < 150000:
        spellings.remove(" numeric(2,-1)")  # A negative scale came with Postgres 15.
    casts = sorted({writers.agreed(spelling, value) for spelling in spellings for value in VALUES})
    nulls = warehouse.rows(f"SELECT {', '.join(f'({cast}) IS NULL AS c{place}' for place, cast in enumerate(casts))}")
    assert list(nulls[0]) == [cast.startswith("CAST(NULL") for cast in casts]


@pytest.mark.warehouses("postgres")
@pytest.mark.parametrize(
    ("spelling", "value", "sql"),
    [
        ("character varying(3)", "__MISSING__", "CAST('__MISSING__' AS TEXT)"),
        ("smallint", -32768, "CAST(-32768 AS smallint)"),
        ("smallint", 32768, "CAST(NULL AS smallint)"),
        ("integer", 0.5, "CAST(NULL AS integer)"),
        ("integer", "2.00", "CAST(2 AS integer)"),
        ("numeric(2,2)", 0, "CAST(0 AS numeric(2,2))"),
        ("numeric(2,2)", -1, "CAST(NULL AS numeric(2,2))"),
        ("numeric(8,2)", "0.005", "CAST(NULL AS numeric(8,2))"),
        ("numeric", f"{10**40}.1", f"CAST({10**40}.1 AS numeric)"),
        ("date", "2024-01-02 03:04", "CAST(NULL AS date)"),
        ("timestamp with time zone", "1900-01-01", "CAST('1900-01-01 00:00:00+00:00' AS timestamp with time zone)"),
        ("jsonb", "{}", "CAST(NULL AS jsonb)"),
    ],
)
def test_a_default_is_never_cut_or_rounded(writers, spelling, value, sql):
    assert writers.agreed(spelling, value) == sql


def test_a_legacy_type_that_no_cast_takes_gives_way_to_its_category(writers):
    for spelling, name, value in [("USER-DEFINED", "other", None), ("MONEY2", "numeric", 0), ("", "varchar", "x")]:
        expected = writers.dialect.type_names[Kind.DECIMAL if name == "numeric" else Kind.TEXT]
        assert writers.agreed(spelling, value, legacy_category=name).endswith(f" AS {expected})")
    assert writers.agreed("BOOLEAN", False, legacy_category="numeric") == "CAST(FALSE AS BOOLEAN)"


@pytest.mark.parametrize("spelling", ["int); drop table t; --", "int /* x", "text'", "int), CAST(1 AS int"])
def test_a_stored_type_that_is_not_one_is_refused(writers, spelling):
    with pytest.raises(InputError, match="which is not a type"):
        writers.in_python(spelling, None)
    with pytest.raises(CompilationError, match="which is not a type"):
        writers.in_macros(spelling, None)


@pytest.mark.warehouses("snowflake")
@pytest.mark.parametrize(
    ("spelling", "sql"),
    [
        ("GEOGRAPHY", "TO_GEOGRAPHY(NULL)"),
        ("GEOMETRY", "TO_GEOMETRY(NULL)"),
        ("VECTOR", "NULL"),
        ("MAP", "NULL"),
        ("VECTOR(FLOAT, 3)", "CAST(NULL AS VECTOR(FLOAT, 3))"),
        ("MAP(VARCHAR, NUMBER(38,0))", "CAST(NULL AS MAP(VARCHAR, NUMBER(38,0)))"),
        ("ARRAY(NUMBER(38,0))", "CAST(NULL AS ARRAY(NUMBER(38,0)))"),
        ("OBJECT(zip NUMBER(38,0))", "CAST(NULL AS OBJECT(zip NUMBER(38,0)))"),
    ],
)
def test_snowflake_takes_the_null_of_each_geospatial_and_structured_type(warehouse, writers, spelling, sql):
    assert writers.agreed(spelling, None) == sql
    assert warehouse.rows(f"SELECT ({sql}) IS NULL AS missing") == [(True,)]


@pytest.mark.warehouses("snowflake")
@pytest.mark.parametrize("spelling", ["GEOGRAPHY", "GEOMETRY", "VECTOR", "MAP"])
def test_the_emulator_refuses_the_casts_that_snowflake_refuses(warehouse, spelling):
    with pytest.raises(WarehouseError, match=r"(?i)invalid type|syntax error"):
        warehouse.hook.fetch(f"SELECT CAST(NULL AS {spelling}) AS missing")


@pytest.mark.warehouses("duckdb")
def test_real_dbt_writes_the_same_default_for_every_value(warehouse, writers, dbt, tmp_path):
    """dbt 2.0 has a Jinja of its own, with other numbers, dates and regular expressions."""
    values = [value for value in VALUES if isinstance(value, str | bool | None) or value in (0.5, -129, 2**63 - 1)]
    values += [
        str(2**127 - 1),
        str(2**127),
        str(-(2**127)),
        str(2**128 - 1),
        str(2**128),
        1e15,
        1e16,
        -1.25e38,
        1e39,
        1e-4,
        1.5e-5,
    ]
    spellings = [*TYPES["duckdb"].split(";"), "UHUGEINT"]
    model = f"""select 1 as one /*
        {{% for spelling in {as_jinja(spellings)} if execute %}}
          {{% for value in {as_jinja(values)} + [modules.datetime.date(2024, 1, 2)] %}}
            {{% set default = airflow_dbt_audit._default({{'type': spelling, 'default': value}}, {{}}) %}}
            @@{{{{ default.sql | replace('*', '#') }}}}@@
          {{% endfor %}}
        {{% endfor %}} */"""
    dbt(write_project(tmp_path, {"models/defaults.sql": model}), warehouse, "compile")
    written = (tmp_path / "target/compiled/shop/models/defaults.sql").read_text().split("@@")[1::2]
    expected = [writers.in_python(each, value)["sql"] for each in spellings for value in (*values, date(2024, 1, 2))]
    assert written == [sql.replace("*", "#").replace("\r", "\n") for sql in expected]

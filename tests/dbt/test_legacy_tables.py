"""Profile tables that dbt_schema_drift kept work as they are, in Python and in the macros."""

from datetime import date, datetime

import pytest

from airflow_dbt_audit.drift import safe_select, take_profile
from airflow_dbt_audit.errors import InputError
from tests.dbt.cases import unmarked
from tests.dbt.macro_runner import CompilationError, Macros

COLUMNS = ["profile_name", "table_name", "column_name", "data_type", "data_type_category"]
ROWS = [
    ("base", "ACCOUNT", "ID", "INTEGER", "numeric"),
    ("base", "ACCOUNT", "Region", "TEXT", "VARCHAR"),
    ("base", "ACCOUNT", "SCORE", "NUMBER", "numeric"),
    ("base", "ACCOUNT", "DAY", "DATE", "date"),
    ("base", "ACCOUNT", "IS_DELETED", "BOOLEAN", "other"),
    ("current", "account", "id", "INTEGER", "numeric"),
    ("current", "account", "id", "INTEGER", "numeric"),
]
USED = ["id", "region", "score", "day", "is_deleted"]


def legacy_table(warehouse, name, columns, taken_at=None):
    definitions = [f"{column} varchar" for column in columns] + (["profile_timestamp timestamp"] if taken_at else [])
    warehouse.create_table("account", "id int", [(1,)])
    return warehouse.create_table(name, ", ".join(definitions), [(*row, taken_at) if taken_at else row for row in ROWS])


def selected(warehouse, profile_table, table_name="account", **options):
    """What both give, through names typed without quotes."""
    result = safe_select(
        warehouse.hook, profile_table=profile_table, table_name=table_name, alias="a", used_columns=USED, **options
    )
    macros = Macros(warehouse, profile_table)
    assert unmarked(macros.safe_select_list_from_profiles(table_name, "a", USED, **options)) == result.select_list
    return [tuple(row) for row in warehouse.rows(f"SELECT {', '.join(USED)} FROM ({result.query}) AS q")]


EXPECTED = [(1, "__MISSING__", 0, date(1900, 1, 1), False)]


def test_five_columns_are_enough(warehouse):
    table = legacy_table(warehouse, "five", COLUMNS)
    assert selected(warehouse, table, warehouse.relation("account")) == EXPECTED
    with pytest.raises(InputError, match="has no time"):
        selected(warehouse, table, max_profile_age=60)
    with pytest.raises(CompilationError, match="has no time"):
        Macros(warehouse, table).missing_defaults_map("account", USED, max_profile_age=60)


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_six_columns_work_before_and_after_our_first_snapshot(warehouse):
    table = legacy_table(warehouse, "six", COLUMNS, datetime(2020, 1, 1))
    assert selected(warehouse, table, max_profile_age=10**9) == EXPECTED
    with pytest.raises(CompilationError, match=r"taken at 2020-01-01T00:00:00\+00:00, is older"):
        Macros(warehouse, table).missing_defaults_map("account", USED, max_profile_age=60)
    take_profile(warehouse.hook, profile_table=table, tables=warehouse.relation("account"))
    assert selected(warehouse, table, max_profile_age=600) == EXPECTED


@pytest.mark.warehouses("duckdb", "postgres")
def test_the_tables_own_columns_may_be_quoted_in_upper_case(warehouse):
    table = legacy_table(warehouse, "shouting", [f'"{column.upper()}"' for column in COLUMNS])
    assert selected(warehouse, table) == EXPECTED

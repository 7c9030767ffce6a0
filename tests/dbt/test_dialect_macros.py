"""What the macros know of each warehouse comes from its dialect, and a plug-in can bring its own."""

from pkgutil import resolve_name

import pytest

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dbt import PACKAGE_PATH
from airflow_dbt_audit.dbt.dialect_macros import dialect_macros
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect
from tests.support.manifests import write_project

DIALECTS = [
    f"airflow_dbt_audit.warehouses.{name.lower()}.dialect:{name}Dialect"
    for name in ("BigQuery", "DuckDB", "Postgres", "Snowflake")
]


def test_the_generated_macros_are_current():
    path = PACKAGE_PATH / "macros" / "warehouses" / "generated.sql"
    cure = f"Run: python -m airflow_dbt_audit.dbt.dialect_macros {' '.join(DIALECTS)} > {path}"
    assert path.read_text() == dialect_macros(resolve_name(name)() for name in DIALECTS), cure


def test_no_macro_branches_on_the_adapter():
    lines = [line for path in PACKAGE_PATH.rglob("*.sql") for line in path.read_text().splitlines()]
    assert [line for line in lines if "target.type" in line and "_fail(" not in line] == []


@pytest.mark.warehouses("duckdb")
def test_real_dbt_takes_the_macros_that_a_plug_in_brings(warehouse, dbt, tmp_path):
    class ToyDialect(DuckDBDialect):
        parse_type = TypeParser({ColumnType(Kind.INTEGER, "nibble", bits=4): ""})

    constant = "{% macro duckdb__audit_constant(value, type, kind) %}{{ return(value ~ '::' ~ type) }}{% endmacro %}"
    model = """select 1 as one -- {% for value in [7, 8] if execute -%}
        {{ airflow_dbt_audit._default({'type': 'nibble', 'default': value}, {}).sql }};{% endfor %}"""
    files = {"macros/toy.sql": dialect_macros([ToyDialect()]) + constant, "models/toy.sql": model}
    dbt(write_project(tmp_path, files), warehouse, "compile")
    assert "-- 7::nibble;NULL::nibble;" in (tmp_path / "target/compiled/shop/models/toy.sql").read_text()

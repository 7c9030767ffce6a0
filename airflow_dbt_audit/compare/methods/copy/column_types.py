"""Give copied columns their DuckDB types, where only their values can tell which type loses nothing.

A Postgres numeric may have any number of digits or be NaN, and Snowflake keeps nanoseconds for any year, but nearly
all real columns fit one of DuckDB's types. One that does not is compared in its canonical form, and so is its partner.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.versions import duckdb_has_nanosecond_times
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import ZONELESS, are_one_family

_MAX_DIGITS = 38
# This counts the digits before and after the point. NaN and the infinities, which all hold an N, count as too many.
_DIGITS = """[
    MAX(CASE WHEN CONTAINS({value}, 'N') OR CONTAINS({value}, 'n') THEN 99
        ELSE LENGTH(LTRIM(SPLIT_PART({value}, '.', 1), '-0')) END),
    MAX(LENGTH(SPLIT_PART({value}, '.', 2)))
]"""
# This counts the digits after the second, and the values that lie outside the years that TIMESTAMP_NS spans.
_FRACTIONS = "[MAX(LENGTH(SPLIT_PART({value}, '.', 2))), COUNT({value}) - COUNT(TRY_CAST({value} AS TIMESTAMP_NS))]"


class LoadedSide(NamedTuple):
    """This is one side's table in the scratch file. The source's ``columns`` are named ``c0``, ``c1``... there."""

    table: exp.Table
    label: str
    columns: Sequence[Column]
    #: The columns at these positions are still text, and need a type.
    untyped: Sequence[int]
    #: The table has these further columns, which are selected as they are.
    hashes: Sequence[str]


def typed_queries(scratch: Warehouse, sides: Sequence[LoadedSide], measured: Collection[int]) -> list[exp.Query]:
    """Write for each side the query that gives its rows in their final types."""
    fitted = [(side, _fitting_types(scratch, side)) for side in sides]
    unfit: dict[int, ColumnType] = {}
    for side, types in fitted:
        for position in (position for position, fitting in types.items() if fitting is None):
            column = side.columns[position]
            if position in measured:
                raise _cannot_measure(side, column)
            unfit[position] = ZONELESS if column.type.kind in MOMENTS else column.type
    return [_select(scratch.dialect, side, types, unfit) for side, types in fitted]


def _fitting_types(scratch: Warehouse, side: LoadedSide) -> dict[int, str | None]:
    """Return for each untyped column the type that holds all its values, or None."""
    kinds = {position: side.columns[position].type.kind for position in side.untyped}
    if not kinds:
        return {}
    probes = [
        scratch.dialect.template(_DIGITS if kind in NUMBERS else _FRACTIONS, value=exp.column(f"c{position}"))
        for position, kind in kinds.items()
    ]
    (found,) = scratch.fetch(scratch.dialect.sql("SELECT {probes} FROM {table}", probes=probes, table=side.table))
    return {
        position: (_decimal_type(*counts) if kind in NUMBERS else _time_type(kind, *counts))
        for (position, kind), counts in zip(kinds.items(), ([n or 0 for n in pair] for pair in found), strict=True)
    }


def _decimal_type(whole_digits: int, scale: int) -> str | None:
    return f"DECIMAL({max(whole_digits + scale, 1)}, {scale})" if whole_digits + scale <= _MAX_DIGITS else None


def _time_type(kind: Kind, digits: int, out_of_range: int) -> str | None:
    if digits <= 6:
        return kind.name
    if kind is Kind.TIME:
        return "TIME_NS" if duckdb_has_nanosecond_times() else None
    # Instants arrive in UTC, which is also how a timestamp without a zone is compared.
    return None if out_of_range else "TIMESTAMP_NS"


def _select(
    dialect: Dialect, side: LoadedSide, types: Mapping[int, str | None], unfit: Mapping[int, ColumnType]
) -> exp.Query:
    columns = []
    for position, column in enumerate(side.columns):
        value: exp.Expr = exp.column(f"c{position}")
        if position in unfit and are_one_family(column.type, unfit[position]):
            value = value if position in types else dialect.values.form(value, column.type, unfit[position])
        elif fitting := types.get(position):
            value = dialect.cast(value, ColumnType(column.type.kind, fitting, fitting))
        columns.append(exp.alias_(value, f"c{position}"))
    columns += map(exp.column, side.hashes)
    return dialect.template("SELECT {columns} FROM {table}", columns=columns, table=side.table)


def _cannot_measure(side: LoadedSide, column: Column) -> InputError:
    if column.type.kind in NUMBERS:
        holds = f"NaN, infinity or more than {_MAX_DIGITS} digits"
    elif column.type.kind is Kind.TIME:
        holds = "nanoseconds, for which DuckDB has a type from version 1.4"
    else:
        holds = "nanoseconds and years outside 1678-2261"
    return InputError(
        f"The column {column.name!r} of {side.label} holds {holds}. Across connections it is compared exactly, but "
        "cannot have a tolerance or be the event_time. Round it in a query, or leave those rows out with where."
    )

"""Give staged columns their DuckDB types, where only their values can tell which type loses nothing.

A Postgres numeric may have any number of digits or be NaN, and Snowflake keeps nanoseconds for any year, but nearly
all real columns fit one of DuckDB's types. One that does not is compared as canonical text, and so is its partner.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.versions import duckdb_has_nanosecond_times
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.protocol import Warehouse

_MAX_DIGITS = 38
NUMBER_LIKE = NUMBERS | {Kind.BOOLEAN}
_FAMILIES = (NUMBER_LIKE, MOMENTS, frozenset({Kind.TIME}))

# Digits before and after the point. NaN and the infinities, which all hold an N, count as too many.
_DIGITS = """[
    MAX(CASE WHEN CONTAINS({value}, 'N') OR CONTAINS({value}, 'n') THEN 99
        ELSE LENGTH(LTRIM(SPLIT_PART({value}, '.', 1), '-0')) END),
    MAX(LENGTH(RTRIM(SPLIT_PART({value}, '.', 2), '0')))
]"""
# Digits after the second, and how many values lie outside the years that TIMESTAMP_NS spans.
_FRACTIONS = """[
    MAX(LENGTH(RTRIM(SPLIT_PART({value}, '.', 2), '0'))),
    COUNT({value}) - COUNT(TRY_CAST({value} AS TIMESTAMP_NS))
]"""
_WITHOUT_ZEROS = r"REGEXP_REPLACE({text}, '(\.\d*[1-9])0+$|\.0+$', '\1')"
_WITH_WHOLE_PART = r"REGEXP_REPLACE({text}, '^(-?)\.', '\10.')"


class Staged(NamedTuple):
    """One side as it was loaded."""

    table: exp.Table
    label: str
    #: The source's columns; in the table they are ``c0``, ``c1``...
    columns: Sequence[Column]
    unsettled: Sequence[bool]


def settle(scratch: Warehouse, a: Staged, b: Staged, measured: Collection[int]) -> list[exp.Query]:
    """For each side, the query that gives its rows in their final types."""
    sides = [(side, _fitting_types(scratch, side)) for side in (a, b)]
    as_text: dict[int, frozenset[Kind]] = {}
    for side, types in sides:
        for place in (place for place, fitting in types.items() if fitting is None):
            if place in measured:
                raise _cannot_measure(side, side.columns[place])
            as_text[place] = next(family for family in _FAMILIES if side.columns[place].type.kind in family)
    return [_select(scratch.dialect, side, types, as_text) for side, types in sides]


def _fitting_types(scratch: Warehouse, side: Staged) -> dict[int, str | None]:
    """By position, the type that holds all of an unsettled column's values, or None."""
    kinds = {place: column.type.kind for place, column in enumerate(side.columns) if side.unsettled[place]}
    if not kinds:
        return {}
    probes = [
        scratch.dialect.template(_DIGITS if kind in NUMBERS else _FRACTIONS, value=exp.column(f"c{place}"))
        for place, kind in kinds.items()
    ]
    (found,) = scratch.fetch(scratch.dialect.sql("SELECT {probes} FROM {table}", probes=probes, table=side.table))
    return {
        place: _fitting_type(kind, first or 0, second or 0)
        for (place, kind), (first, second) in zip(kinds.items(), found, strict=True)
    }


def _fitting_type(kind: Kind, first: int, second: int) -> str | None:
    if kind in NUMBERS:
        return f"DECIMAL({max(first + second, 1)}, {second})" if first + second <= _MAX_DIGITS else None
    if first <= 6:
        return kind.name
    if kind is Kind.TIME:
        return "TIME_NS" if duckdb_has_nanosecond_times() else None
    # Instants arrive in UTC, which is also how a timestamp without a zone is compared.
    return None if second else "TIMESTAMP_NS"


def _select(
    dialect: Dialect, side: Staged, types: dict[int, str | None], as_text: dict[int, frozenset[Kind]]
) -> exp.Query:
    columns = []
    for place, column in enumerate(side.columns):
        value: exp.Expr = exp.column(f"c{place}")
        if column.type.kind in as_text.get(place, ()):
            value = canonical_text(dialect, value, column.type, is_text=place in types)
        elif fitting := types.get(place):
            value = dialect.cast(value, ColumnType(column.type.kind, fitting, fitting))
        columns.append(exp.alias_(value, f"c{place}"))
    return dialect.template("SELECT {columns} FROM {table}", columns=columns, table=side.table)


def canonical_text(dialect: Dialect, value: exp.Expr, of: ColumnType, *, is_text: bool) -> exp.Expr:
    """A number, or a time without its zone, as the text that it has in every type. It may have arrived as text."""
    if is_text:
        return dialect.template(_WITH_WHOLE_PART, text=dialect.template(_WITHOUT_ZEROS, text=value))
    if of.kind in NUMBER_LIKE:
        return dialect.comparison.number_text(value, ColumnType(of.kind, ""))
    return dialect.cast(dialect.cast(value, Kind.TIMESTAMP) if of.kind in MOMENTS else value, Kind.TEXT)


def _cannot_measure(side: Staged, column: Column) -> InputError:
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

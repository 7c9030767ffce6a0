"""Write the typed default for a missing column. The macros in defaults.sql follow the same rules."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.types import CATEGORY_KINDS, MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: information_schema calls some types so, though no cast takes these words.
_NAMELESS = frozenset({"", "user-defined", "record", "struct", "array"})
_NUMBER = re.compile(r"[+-]?(?=\.?\d)\d*\.?\d*(?:e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d)(:[0-5]\d(?:\.\d{1,6})?)?"
    r" ?(?:Z|([+-](?:0\d|1[0-4]):[0-5]\d))?)?",
    re.ASCII,
)
_FORMATS = {
    Kind.TIME: r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?",
    Kind.UUID: r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
}


class TypedDefault(NamedTuple):
    sql: exp.Expr
    #: A value that does not fit gives way to a typed NULL.
    fits: bool
    #: This is the constant without its type.
    value: exp.Expr


def default_types(columns: Sequence[ProfiledColumn], hook: Warehouse) -> dict[ProfiledColumn, ColumnType]:
    """Return the type of each column's default. Text replaces a type that was dropped together with its column."""
    dialect = hook.dialect
    types = {column: castable_type(column, dialect) for column in columns}
    query = dialect.defaults.dropped_types(sorted({each.sql for column, each in types.items() if column.exact_type}))
    dropped = {spelling for (spelling,) in hook.fetch(query)} if query else set()

    def as_text(gone: ColumnType) -> ColumnType:
        # It keeps its kind, so that no text default appears where NULL stood while the type was there.
        return replace(gone, sql=dialect.type_names[Kind.TEXT] + "[]" * gone.sql.endswith("]"))

    return {column: as_text(each) if each.sql in dropped else each for column, each in types.items()}


def castable_type(column: ProfiledColumn, dialect: Dialect) -> ColumnType:
    """Return the profiled type, or the widest of its category where an inexact type is none that we know."""
    parsed = dialect.parse_type(column.data_type)
    if parsed.kind is Kind.OTHER and not column.exact_type and column.category in CATEGORY_KINDS:
        return dialect.parse_type(dialect.type_names[CATEGORY_KINDS[column.category]])
    if parsed.kind is Kind.OTHER and parsed.name in _NAMELESS:
        return ColumnType(Kind.OTHER, parsed.name, sql=dialect.type_names[Kind.TEXT])
    if not _stays_in_its_cast(parsed.sql):
        raise InputError(f"The schema profile holds {parsed.sql!r}, which is not a type. Accept a new one.")
    return parsed


def _stays_in_its_cast(spelling: str) -> bool:
    """A stored type goes into SQL as it is, so outside quotes it may hold only words and paired brackets."""
    rest = re.sub(r""""[^"]*"|`[^`]*`|'[^']*'|-(?=\d)|[\w\s.,<>\[\]$]""", "", spelling)
    while "()" in rest:
        rest = rest.replace("()", "")
    return not rest


def typed_default(value: Any, column_type: ColumnType, dialect: Dialect) -> TypedDefault:
    """Cast a value to a type, or give NULL if the cast would fail or change the value."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if value is not None and column_type.kind is Kind.TEXT:
        return TypedDefault(dialect.cast(dialect.literal(text), Kind.TEXT), True, dialect.literal(text))
    if (fitted := None if value is None else _fitted(text.strip(), column_type)) is None:
        return TypedDefault(dialect.defaults.null(column_type), value is None, exp.null())
    return TypedDefault(dialect.defaults.constant(fitted, column_type), True, dialect.literal(fitted))


def _fitted(text: str, column_type: ColumnType) -> Decimal | str | bool | None:
    if column_type.kind in NUMBERS:
        return _number(text, column_type)
    if column_type.kind in MOMENTS:
        return _moment(text, column_type)
    if column_type.kind is Kind.BOOLEAN:
        return _boolean(text)
    spelling = _FORMATS.get(column_type.kind)
    return text if spelling and re.fullmatch(spelling, text, re.ASCII | re.IGNORECASE) else None


def _boolean(text: str) -> bool | None:
    try:
        return arguments.flag("default", text)
    except InputError:
        return None


def _number(text: str, column_type: ColumnType) -> Decimal | None:
    if not _NUMBER.fullmatch(text):
        return None
    if not (number := Decimal(text)):
        return Decimal(0)
    # This works on digits, since arithmetic would round to the decimal context's precision.
    whole, _, fraction = f"{number:f}".partition(".")
    number = Decimal(f"{whole}.{fraction.rstrip('0')}")
    return number if _fits(number, len(whole.lstrip("-0")), len(fraction.rstrip("0")), column_type) else None


def _fits(number: Decimal, whole_digits: int, decimals: int, column_type: ColumnType) -> bool:
    bits, precision, scale = column_type.bits, column_type.precision, column_type.scale or 0
    if column_type.kind is Kind.DECIMAL:
        return precision is None or (decimals <= scale and whole_digits <= precision - scale)
    if column_type.kind is Kind.FLOAT:
        return max(whole_digits, decimals) <= (38 if bits == 32 else 308)
    lowest = -(2 ** (bits - 1)) if bits and column_type.signed else 0
    return not decimals and (bits is None or lowest <= number < lowest + 2**bits)


def _moment(text: str, column_type: ColumnType) -> str | None:
    if not (found := _MOMENT.fullmatch(text)):
        return None
    try:
        day = date.fromisoformat(found[1])
    except ValueError:
        return None
    time, zone = (found[2] or "00:00") + (found[3] or ":00"), found[4] or "+00:00"
    # A count of nanoseconds in 64 bits reaches only so far.
    if column_type.sql.lower().endswith("_ns") and not 1678 <= day.year <= 2261:
        return None
    if column_type.kind is Kind.TIMESTAMPTZ:
        return f"{day} {time}{zone}"
    if zone != "+00:00" or (column_type.kind is Kind.DATE and time.strip("0:.")):
        return None
    return str(day) if column_type.kind is Kind.DATE else f"{day} {time}"

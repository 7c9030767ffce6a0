"""Grade a change of type by whether every old value still fits."""

import math
from fractions import Fraction

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.profiles.column_details import spelt_like
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, category
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser

WIDENED, NARROWED, CHANGED = "type_widened", "type_narrowed", "type_changed"

_DEFINITIONS = TypeParser({ColumnType(Kind.ENUM, "enum"): ""})
_BY_HARM = (None, WIDENED, NARROWED, CHANGED)
#: A float of each width holds integers of this many bits exactly.
_MANTISSA = {32: 24, 64: 53}
#: These JSON types hold one sort of value only.
_PARTIAL_JSON = frozenset({"object", "array"})
#: The one parameter of these types is an upper limit, which is this where none is given.
_LIMITED = {"varbit": math.inf, "timetz": 6, "interval": 6}
#: The coarsest comes first. An interval drops whatever is finer than its last field.
_INTERVALS = ("interval year", "interval month", "interval day", "interval hour", "interval minute", "interval")


def column_type_change(old: ProfiledColumn, new: ProfiledColumn, parse_type: TypeParser) -> str | None:
    """Grade a column's change of type, by only as much of the type as both profiles know."""
    before, after = parse_type(spelt_like(old, new)), parse_type(spelt_like(new, old))
    if all(column.exact_type or "(" in column.data_type for column in (old, new)):
        return type_change(before, after)
    if before.name == after.name:
        return None
    if Kind.OTHER in (before.kind, after.kind):
        was = old.category if before.kind is Kind.OTHER else category(before)
        now = new.category if after.kind is Kind.OTHER else category(after)
        return CHANGED if was != now and {was, now} & {"numeric", "date"} else None
    return type_change(parse_type(before.name), parse_type(after.name))


def type_change(before: ColumnType, after: ColumnType) -> str | None:
    """Return the kind of change, or None for one type under two spellings."""
    kinds = {before.kind, after.kind}
    if before == after:
        return None
    # Postgres's money has few of a number's functions, and no arithmetic with one.
    if kinds <= NUMBERS and "money" not in (before.name, after.name):
        return _grade(_number_fits(before, after))
    if kinds == {Kind.TIMESTAMP, Kind.TIMESTAMPTZ}:
        return CHANGED
    if kinds <= MOMENTS or kinds == {Kind.TIME}:
        return _grade(_resolution(before) <= _resolution(after))
    return _within_kind(before, after) if len(kinds) == 1 else CHANGED


def definition_change(before: str | None, after: str | None) -> str | None:
    """Grade the change in what a user's type stands for."""
    if before == after:
        return None
    return type_change(_DEFINITIONS(before), _DEFINITIONS(after)) if before and after else CHANGED


def holder_change(before: ColumnType, after: ColumnType) -> str | None:
    """Grade the change in the arrays around a struct, whose fields are graded as columns."""
    if before.element and after.element:
        return _array_change(before, after, holder_change(before.element, after.element))
    return CHANGED if before.element or after.element else None


def _array_change(before: ColumnType, after: ColumnType, of_elements: str | None) -> str | None:
    return _worst([of_elements, None if before.length == after.length else _grade(after.length is None)])


def _fields_change(before: ColumnType, after: ColumnType) -> str | None:
    old, new = ({name.lower(): member for name, member in side.fields} for side in (before, after))
    kept = [type_change(member, new[name]) if name in new else CHANGED for name, member in old.items()]
    return _worst([*kept, WIDENED if new.keys() - old.keys() else None])


def _within_kind(before: ColumnType, after: ColumnType) -> str | None:
    match before.kind:
        case Kind.TEXT | Kind.BINARY:
            return _grade(_bound(before.length) <= _bound(after.length))
        case Kind.ARRAY if before.element and after.element:
            return _array_change(before, after, type_change(before.element, after.element))
        case Kind.MAP | Kind.STRUCT:
            return _fields_change(before, after)
        case Kind.ENUM:
            return _grade(set(before.parameters) <= set(after.parameters))
        case Kind.INTERVAL if before.name != after.name:
            return _grade(_INTERVALS.index(before.name) < _INTERVALS.index(after.name))
        case Kind.JSON if {before.name, after.name} != _PARTIAL_JSON:
            return _grade(after.name not in _PARTIAL_JSON)
    if before.name == after.name and before.name in _LIMITED:
        old, new = (int(side.parameters[0]) if side.parameters else _LIMITED[side.name] for side in (before, after))
        return None if old == new else _grade(old < new)
    # Postgres puts the schema before a user's type only if the session's search path lacks it.
    one_type = before.name.endswith(f".{after.name}") or after.name.endswith(f".{before.name}")
    return None if one_type and before.parameters == after.parameters else CHANGED


def _number_fits(before: ColumnType, after: ColumnType) -> bool:
    if before.kind is Kind.FLOAT:
        if after.kind is Kind.FLOAT:
            return _bound(before.bits) <= _bound(after.bits)
        return after.kind is Kind.DECIMAL and after.precision is None
    (low, high, scale), (new_low, new_high, new_scale) = _range(before), _range(after)
    return new_low <= low and high <= new_high and scale <= new_scale


def _range(number: ColumnType) -> tuple[float | Fraction, float | Fraction, float]:
    """Return the lowest and highest value that a type holds exactly, and its digits after the point."""
    if number.kind is Kind.FLOAT:
        largest = 2 ** _MANTISSA[number.bits or 64]
        return -largest, largest, 0
    if number.kind is Kind.INTEGER:
        if number.bits is None:
            return -math.inf, math.inf, 0
        low = -(2 ** (number.bits - 1)) if number.signed else 0
        return low, low + 2**number.bits - 1, 0
    if number.precision is None:
        return -math.inf, math.inf, math.inf
    scale = number.scale or 0
    highest = (10**number.precision - 1) / Fraction(10) ** scale
    return -highest, highest, scale


def _resolution(moment: ColumnType) -> float:
    return -1 if moment.kind is Kind.DATE else _bound(moment.precision)


def _bound(limit: int | None) -> float:
    return math.inf if limit is None else limit


def _grade(everything_fits: bool) -> str:
    return WIDENED if everything_fits else NARROWED


def _worst(changes: list[str | None]) -> str | None:
    return max(changes, key=_BY_HARM.index)

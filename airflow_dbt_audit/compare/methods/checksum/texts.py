"""Choose the text by which both warehouses hash a field.

Equal texts must mean equal values. The reverse is needed only for a key: any other row whose texts differ is copied
and compared exactly. So wherever a warehouse's text is in doubt, it gets its side's mark, and matches nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.types import NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import CONTAINERS, PLAIN_KINDS, are_one_family
from airflow_dbt_audit.warehouse.dialect.values import INEXACT

#: A copy compares these kinds by the very text that their warehouse exports.
_COPIED_AS_TEXT = {Kind.TEXT, Kind.ENUM, Kind.UUID, Kind.INTERVAL, Kind.GEOGRAPHY, Kind.OTHER}
_EXACT_NUMBERS = {Kind.INTEGER, Kind.DECIMAL}
#: JSON has a type of its own for each of these kinds.
_KNOWN_TO_JSON = _EXACT_NUMBERS | {Kind.BOOLEAN, Kind.TEXT}
# A float's text reads back as that float, unless it is a whole number with more digits than a double has.
_LONG_WHOLE_NUMBER = "^-?[0-9]{16}"
# Beside a decimal it must also be the shortest such text, which one of up to 15 digits always is.
_LONG_NUMBER = "^.{16}"


class Hashed(NamedTuple):
    """This is one side of a field."""

    dialect: Dialect
    typed: Typed
    #: The other side has another mark.
    mark: str


class FieldTexts(NamedTuple):
    """This is the SQL for a field's text in A and in B. It is NULL exactly for NULL."""

    sql: tuple[exp.Expr, exp.Expr]
    #: Equal values always have equal texts.
    is_exact: bool
    #: The texts are never empty, and hold neither a comma nor a bar.
    is_plain: bool


_Writer = Callable[[Hashed, Hashed], exp.Expr]


def field_texts(a: Hashed, b: Hashed) -> FieldTexts | None:
    """Return both sides' texts, or None if the two warehouses cannot write such values alike."""
    if not (write := _writer(a, b)):
        return None
    is_plain = {a.typed.type.kind, b.typed.type.kind} <= PLAIN_KINDS
    is_exact = write is _form or {a.typed.type.kind, b.typed.type.kind} <= _COPIED_AS_TEXT
    return FieldTexts((write(a, b), write(b, a)), is_exact, is_plain)


def _writer(a: Hashed, b: Hashed) -> _Writer | None:
    types = (a.typed.type, b.typed.type)
    kinds = {of.kind for of in types}
    if kinds <= _COPIED_AS_TEXT:
        return _exported
    if kinds & {Kind.JSON, *CONTAINERS}:
        is_one_type = a.dialect.name == b.dialect.name and types[0] == types[1]
        return _document if is_one_type or _are_alike(*types) else None
    if _writes_exactly(a, b) and _writes_exactly(b, a):
        # Beside text, a copy shows an instant with nanoseconds without its offset.
        return _form if are_one_family(*types) or Kind.TIMESTAMPTZ not in kinds else None
    return _float if Kind.FLOAT in kinds and kinds <= NUMBERS else None


def _writes_exactly(own: Hashed, other: Hashed) -> bool:
    return own.dialect.values.writes_exactly(own.typed.type, other.typed.type)


def _are_alike(a: ColumnType, b: ColumnType) -> bool:
    """Tell whether the same JSON text means the same value in both types."""
    if Kind.JSON in (a.kind, b.kind):
        return a.kind is b.kind or _is_known_to_json(b if a.kind is Kind.JSON else a)
    if a.element and b.element:
        return _are_alike_members(a.element, b.element)
    if a.kind is b.kind is Kind.STRUCT:
        a_fields, b_fields = ({name.lower(): member for name, member in of.fields} for of in (a, b))
        is_paired = a_fields.keys() == b_fields.keys() and len(a_fields) == len(a.fields) == len(b.fields)
        return is_paired and all(_are_alike_members(member, b_fields[name]) for name, member in a_fields.items())
    return False


def _are_alike_members(a: ColumnType, b: ColumnType) -> bool:
    if a.kind in CONTAINERS:
        return a.kind is b.kind and _are_alike(a, b)
    return {a.kind, b.kind} <= _EXACT_NUMBERS or (a.kind is b.kind and a.bits == b.bits)


def _is_known_to_json(of: ColumnType) -> bool:
    if of.kind is Kind.STRUCT:
        return all(_is_known_to_json(member) for _, member in of.fields)
    return _is_known_to_json(of.element) if of.element else of.kind in _KNOWN_TO_JSON


def _form(own: Hashed, other: Hashed) -> exp.Expr:
    return own.dialect.values.form(*own.typed, other.typed.type)


def _exported(own: Hashed, other: Hashed) -> exp.Expr:
    is_same_engine = own.dialect.name == other.dialect.name
    return own.dialect.values.export(*own.typed, other.typed.type, is_same_engine=is_same_engine)


def _document(own: Hashed, other: Hashed) -> exp.Expr:
    if own.typed.type.kind is not Kind.JSON:
        return _marked(own, _exported(own, other), f"^{INEXACT}")
    return _marked(own, own.dialect.values.json_to_hash(*own.typed), f"^{INEXACT}")


def _float(own: Hashed, other: Hashed) -> exp.Expr:
    if _writes_exactly(own, other):
        return _form(own, other)
    return _marked(own, _form(own, other), _LONG_WHOLE_NUMBER if other.typed.type.kind is Kind.FLOAT else _LONG_NUMBER)


def _marked(own: Hashed, text: exp.Expr, doubtful: str) -> exp.Expr:
    """Put the side's mark in the place of a pattern that opens a text."""
    bytewise = own.dialect.values.fill(own.dialect.values.bytewise, text)
    arguments = [bytewise, *map(own.dialect.literal, (doubtful, own.mark))]
    return exp.Anonymous(this="REGEXP_REPLACE", expressions=arguments)

"""The worker brings JSON, arrays, structs and maps into the canonical form, which warehouses write in their own ways.

This is done in Python because DuckDB's JSON functions pass long numbers through a double.
"""

import json
import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.canonical import JSON_STRING, SQL_NULL
from airflow_dbt_audit.warehouse.dialect.values import INEXACT, ValueSql

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_MAX_PLAIN_EXPONENT = 400
_quote = json.JSONEncoder(ensure_ascii=False).encode
# Snowflake writes an array's NULL as a bare word that JSON does not have, and our own SQL writes another.
_UNDEFINED = "undefined"
_STRING_OR_WORD = re.compile(rf"({JSON_STRING})|({_UNDEFINED}|{SQL_NULL}|NaN|-?Infinity)")
_FRACTION = re.compile(r"(?<=:\d\d)\.\d+(?=$|[-+ Z][\d:+-]*$|\s(?:Z|BC)$)")
# This matches a double with 16 digits, or a time with fewer than nine after the second.
_MAYBE_CUT = re.compile(r'\d\.\d{15}e[-+]\d|"[^"]{0,12}\d\d:\d\d(:\d\d(\.\d{1,8})?)?(?![\d.:])[^"]{0,7}"')


class _SqlNull(str):
    """This word stands for a member that is NULL, and not JSON's null."""


class DocumentRewriter:
    """This rewrites one column's JSON texts so that equal values, and only those, have equal text.

    JSON has no type for times, binary or long numbers, so each warehouse writes them as strings in its own way. The
    column's type tells which strings those are. Where it does not, as for a VARIANT, the other side's type does.
    """

    def __init__(self, source: ValueSql, own: ColumnType, partner: ColumnType | None, label: str = "") -> None:
        self._source, self._label = source, label
        self._is_text = own.kind is Kind.TEXT
        self._is_partners_type = not (own.element or own.fields)
        self._type = partner if self._is_partners_type else own
        has_doubles = source.writes_doubles_with_exponent and not self._is_text
        self._numbers: dict[str, Any] = {"parse_int": Decimal, "parse_float": _fraction if has_doubles else Decimal}
        self._parse_json = json.JSONDecoder(parse_constant=Decimal, **self._numbers).decode

    def __call__(self, text: str) -> str:
        if not self._is_text and text.startswith(INEXACT):
            text = text.removeprefix(INEXACT)
            self._refuse_if_cut(text)
        try:
            form = self._write(self._parse(text), self._type)
        except (ValueError, ArithmeticError, RecursionError):
            return text
        # JSON may escape half of a surrogate pair, which UTF-8 cannot hold.
        return form if form.isascii() else form.encode(errors="backslashreplace").decode()

    def _refuse_if_cut(self, text: str) -> None:
        """Check a text that does not read back as its value. Only a double or a time can have lost anything."""
        if _MAYBE_CUT.search(text):
            raise InputError(
                f"The column {self._label} holds a float or a time that the warehouse cuts when it writes JSON, so "
                "it cannot be compared exactly across connections. Select such members as columns of their own in a "
                "query, or leave the column out. For times, output formats with FF9 in the connection's "
                "session_parameters also do."
            )

    def _parse(self, text: str) -> Any:
        if self._is_text or not (_UNDEFINED in text or SQL_NULL in text):
            return self._parse_json(text)
        # The parser knows only NaN and the infinities as words, and asks for each in turn.
        words = [word for _, word in _STRING_OR_WORD.findall(text) if word]
        values = (_SqlNull(word) if word in (_UNDEFINED, SQL_NULL) else Decimal(word) for word in words)
        known = _STRING_OR_WORD.sub(lambda found: found[1] or "NaN", text)
        return json.loads(known, parse_constant=lambda _: next(values), **self._numbers)

    def _write(self, value: Any, of: ColumnType | None) -> str:
        if isinstance(value, _SqlNull):
            # A member whose type is not JSON has only one kind of null.
            return "null" if value == _UNDEFINED and of and of.kind is not Kind.JSON else SQL_NULL
        if isinstance(value, dict):
            # A struct's fields, unlike JSON's keys, are the same in any letter case.
            is_struct = of and of.kind is Kind.STRUCT and len({key.lower() for key in value}) == len(value)
            fold = str.lower if is_struct else str
            members = sorted((fold(key), self._write(value[key], of and _member_type(of, key))) for key in value)
            return "{" + ",".join([f"{_quote(key)}:{item}" for key, item in members]) + "}"
        if isinstance(value, list):
            # A Postgres array's type does not say how many dimensions it has.
            element = of and (of.element or of)
            return "[" + ",".join([self._write(item, element) for item in value]) + "]"
        if of and not isinstance(value, bool | None):
            with suppress(ValueError, ArithmeticError):
                value = self._scalar(value, of)
        if isinstance(value, float):
            # Beside JSON, the double is the number that was written there.
            value = Decimal(repr(value))
        return _number(value) if isinstance(value, Decimal) else _quote(value)

    def _scalar(self, value: str | float | Decimal, of: ColumnType) -> str | float | Decimal:
        if of.kind in NUMBERS and not (self._is_partners_type and isinstance(value, str)):
            is_float32 = of.kind is Kind.FLOAT and of.bits == 32 and not self._is_partners_type
            number = _as_float32(value) if is_float32 else value
            return _exact_number(number) if isinstance(number, float) else Decimal(number)
        if not isinstance(value, str):
            return value
        if of.kind in MOMENTS:
            return _with_fraction(value, _moment).removesuffix(" 00:00:00")
        if of.kind is Kind.TIME:
            return _with_fraction(value, str)
        if of.kind is Kind.BINARY and (self._is_partners_type or not value.startswith("\\x")):
            return rf"\x{self._source.binary_in_document(value).hex()}"
        return value


def _member_type(of: ColumnType, key: str) -> ColumnType | None:
    wanted = "value" if of.kind is Kind.MAP else key.lower()
    return next((member for name, member in of.fields if name.lower() == wanted), None)


def _number(value: Decimal) -> str:
    shortest = _EXACT.normalize(value) if value else Decimal(0)
    return f"{shortest:f}" if abs(shortest.adjusted()) <= _MAX_PLAIN_EXPONENT else str(shortest)


def _fraction(text: str) -> float | Decimal:
    is_double = "e" in text.lower() and 0 < abs(float(text)) < math.inf
    return float(text) if is_double else Decimal(text)


def _exact_number(double: float) -> Decimal:
    """A whole double stands for its exact value, and any other for its shortest spelling."""
    return Decimal(double) if double.is_integer() else Decimal(repr(double))


def _as_float32(number: str | float | Decimal) -> float | Decimal:
    """Restore a 32-bit float that was written with fewer digits than it has. A whole number in full is exact."""
    if isinstance(number, Decimal) and number == number.to_integral_value():
        return number
    return struct.unpack("f", struct.pack("f", float(number)))[0]


def _with_fraction(text: str, whole_seconds: Callable[[str], str]) -> str:
    """Keep the digits after the second aside, since Python's times would cut them to six."""
    fraction = _FRACTION.search(text)
    return whole_seconds(_FRACTION.sub("", text)) + (fraction[0].rstrip("0").rstrip(".") if fraction else "")


def _moment(text: str) -> str:
    if early := re.fullmatch(r"(\S+)(.*) BC", text):
        return f"{early[1]} (BC){early[2]}"
    if " (BC)" in text:
        return text
    # Python reads more than warehouses write, and would cut or misread some of it, such as 20250101 in a VARIANT.
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d ?(Z|[-+][\d:]+)?)?", text):
        raise ValueError(text)
    moment = datetime.fromisoformat(re.sub(r" (?=[-+Z])", "", text))
    return as_utc(moment).replace(tzinfo=None).isoformat(sep=" ")

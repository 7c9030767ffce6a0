"""One spelling for JSON, arrays, structs and maps, whichever warehouse wrote them.

This is done in Python because DuckDB's JSON functions pass long numbers through a double.
"""

import json
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.dialects.export import ExportSql

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_MAX_PLAIN_EXPONENT = 100
_parse = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal).decode
_quote = json.JSONEncoder(ensure_ascii=False).encode
# Snowflake writes an array's NULL as a bare word that JSON does not have.
_STRING_OR_UNDEFINED = re.compile(r'("(?:[^"\\]|\\.)*")|\bundefined\b')
_FRACTION = re.compile(r"(?<=:\d\d)\.\d+(?=$|[-+ Z][\d:+-]*$|\sZ$)")


class DocumentSpeller:
    """Rewrites one column's JSON texts so that equal values, and only those, have equal text.

    JSON has no type for times, binary or long numbers, so each warehouse writes them as strings in its own way. The
    column's type tells which strings those are. Where it does not, as for a VARIANT, the other side's type does.
    """

    def __init__(self, export: ExportSql, own: ColumnType, partner: ColumnType | None) -> None:
        self._export = export
        self._is_text = own.kind is Kind.TEXT
        self._borrowed = not (own.element or own.fields)
        self._guide = partner if self._borrowed else own

    def __call__(self, text: str) -> str:
        try:
            spelt = self._spell(_parse(self._as_json(text)), self._guide)
        except (ValueError, ArithmeticError, RecursionError):
            return text
        # JSON may escape half of a surrogate pair, which UTF-8 cannot hold.
        return spelt if spelt.isascii() else spelt.encode(errors="backslashreplace").decode()

    def _as_json(self, text: str) -> str:
        if self._is_text or "undefined" not in text:
            return text
        return _STRING_OR_UNDEFINED.sub(lambda found: found[1] or "null", text)

    def _spell(self, value: Any, guide: ColumnType | None) -> str:
        if isinstance(value, str) and guide and guide.name in self._export.json_types and not self._borrowed:
            return self._spell(_parse(value), None)
        if isinstance(value, dict):
            # A struct's fields, unlike JSON's keys, are the same in any letter case.
            fold = str.lower if guide and guide.kind is Kind.STRUCT else str
            members = sorted((fold(key), self._spell(item, _member_type(guide, key))) for key, item in value.items())
            return "{" + ",".join([f"{_quote(key)}:{item}" for key, item in members]) + "}"
        if isinstance(value, list):
            # A Postgres array's type does not say how many dimensions it has.
            element = guide and (guide.element or guide)
            return "[" + ",".join([self._spell(item, element) for item in value]) + "]"
        if guide and not isinstance(value, bool | None):
            with suppress(ValueError, ArithmeticError):
                value = self._leaf(value, guide)
        return _number(value) if isinstance(value, Decimal) else _quote(value)

    def _leaf(self, value: str | Decimal, guide: ColumnType) -> str | Decimal:
        if guide.kind in NUMBERS and not self._borrowed:
            return _as_double(value) if guide.kind is Kind.FLOAT and guide.bits == 32 else Decimal(value)
        if not isinstance(value, str):
            return value
        if guide.kind in MOMENTS:
            return _with_fraction(value, _moment).removesuffix(" 00:00:00")
        if guide.kind is Kind.TIME:
            return _with_fraction(value, str)
        if guide.kind is Kind.BINARY:
            return rf"\x{self._export.binary_in_document(value).hex()}"
        return value.rstrip(" ") if guide.padded and not self._borrowed else value


def _member_type(guide: ColumnType | None, key: str) -> ColumnType | None:
    if guide is None:
        return None
    wanted = "value" if guide.kind is Kind.MAP else key.lower()
    return next((member for name, member in guide.fields if name.lower() == wanted), None)


def _number(value: Decimal) -> str:
    shortest = _EXACT.normalize(value) if value else Decimal(0)
    return f"{shortest:f}" if abs(shortest.adjusted()) <= _MAX_PLAIN_EXPONENT else str(shortest)


def _as_double(single: str | Decimal) -> Decimal:
    """Postgres writes a 32-bit float's shortest digits, and DuckDB those of the double that equals it."""
    (exact,) = struct.unpack("f", struct.pack("f", float(single)))
    return Decimal(repr(exact))


def _with_fraction(text: str, whole_seconds: Callable[[str], str]) -> str:
    """Keep the digits after the second aside, since Python's times would cut them to six."""
    fraction = _FRACTION.search(text)
    return whole_seconds(_FRACTION.sub("", text)) + (fraction[0].rstrip("0").rstrip(".") if fraction else "")


def _moment(text: str) -> str:
    # Python reads more than warehouses write, and would cut or misread some of it, such as 20250101 in a VARIANT.
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d ?(Z|[-+][\d:]+)?)?", text):
        raise ValueError(text)
    moment = datetime.fromisoformat(re.sub(r" (?=[-+Z])", "", text))
    return as_utc(moment).replace(tzinfo=None).isoformat(sep=" ")

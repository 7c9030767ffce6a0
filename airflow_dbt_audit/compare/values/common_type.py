"""Bring two values into a type in which equality agrees with the canonical form, or else into that form itself."""

import math
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import NUMBER_LIKE, PLAIN_KINDS


class Typed(NamedTuple):
    """This is a value in SQL, with its type."""

    value: exp.Expr
    type: ColumnType


Both = tuple[Typed, Typed]


class Coercion:
    """This writes the rules for any two types in one dialect's SQL."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._sql, self._values = dialect, dialect.comparison, dialect.values

    def common(self, a: Typed, b: Typed) -> Both:
        """Convert both values to their common type, in which nothing is lost."""
        kinds = {a.type.kind, b.type.kind}
        if document := self._sql.document_type(a.type, b.type):
            return Typed(self._sql.document(*a, document), document), Typed(self._sql.document(*b, document), document)
        if len(kinds) == 1 and kinds <= PLAIN_KINDS and a.type == b.type:
            return a, b
        if kinds <= NUMBER_LIKE:
            return self._numbers(self._as_number(a), self._as_number(b))
        if kinds <= MOMENTS:
            a, b = self._zoneless(a), self._zoneless(b)
            if self._sql.holds_all_times(a.type, b.type):
                return self.cast(a, Kind.TIMESTAMP), self.cast(b, Kind.TIMESTAMP)
        if kinds == {Kind.TIME} and self._sql.holds_all_times(a.type, b.type):
            return self.cast(a, Kind.TIME), self.cast(b, Kind.TIME)
        return self._forms(a, b)

    def as_text(self, typed: Typed) -> Typed:
        """Convert a value to its text, which is compared byte by byte."""
        return self._bytewise(self._values.text(*typed))

    def widest(self, kind: Kind) -> ColumnType:
        """Return the widest ordinary type of a kind."""
        return self._dialect.parse_type(self._dialect.type_names[kind])

    def cast(self, typed: Typed, to: Kind | ColumnType) -> Typed:
        """Cast a value, unless it has that type already."""
        target = self.widest(to) if isinstance(to, Kind) else to
        return typed if typed.type == target else Typed(self._dialect.cast(typed.value, target), target)

    def decimal(self, *types: ColumnType) -> ColumnType:
        """Return the widest decimal that keeps the fractions of all these types."""
        return self._dialect.parse_type(self._sql.decimal_type.format(scale=max([0, *(of.scale or 0 for of in types)])))

    def unbounded(self, number: Typed) -> Typed:
        """Convert a number to a decimal, on a warehouse where decimals have no bounds. A float must be finite."""
        if number.type.kind is Kind.FLOAT:
            return Typed(self._sql.fill(self._sql.as_decimal, self.double(number).value), self.decimal(number.type))
        return self.cast(number, self.decimal(number.type))

    def double(self, number: Typed) -> Typed:
        """Convert a number to the nearest double. A direct cast of a decimal is not always the nearest."""
        return self.cast(number if number.type.kind is Kind.FLOAT else self.cast(number, Kind.TEXT), Kind.FLOAT)

    def _forms(self, a: Typed, b: Typed) -> Both:
        return self._bytewise(self._values.form(*a, b.type)), self._bytewise(self._values.form(*b, a.type))

    def _bytewise(self, text: exp.Expr) -> Typed:
        return Typed(self._values.fill(self._values.bytewise, text), self.widest(Kind.TEXT))

    def _as_number(self, typed: Typed) -> Typed:
        if typed.type.kind is not Kind.BOOLEAN:
            return typed
        bit = self._sql.fill("CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END", typed.value)
        return Typed(self._dialect.cast(bit, Kind.INTEGER), self.widest(Kind.INTEGER))

    def _zoneless(self, typed: Typed) -> Typed:
        if typed.type.kind is Kind.TIMESTAMP:
            return typed
        return Typed(self._values.zoneless(*typed), self.widest(Kind.TIMESTAMP))

    def _numbers(self, a: Typed, b: Typed) -> Both:
        types = (a.type, b.type)
        floats = sum(each.kind is Kind.FLOAT for each in types)
        if floats == 2:
            return self.cast(a, Kind.FLOAT), self.cast(b, Kind.FLOAT)
        if all(each.kind is Kind.INTEGER and _whole_digits(each) <= 19 for each in types):
            return self.cast(a, Kind.INTEGER), self.cast(b, Kind.INTEGER)
        if floats:
            return self._forms(a, b)
        if self._sql.decimal_digits is None:
            return self.unbounded(a), self.unbounded(b)
        common = self.decimal(*types)
        if max(map(_whole_digits, types)) <= _whole_digits(common):
            return self.cast(a, common), self.cast(b, common)
        return self._forms(a, b)


def _whole_digits(of: ColumnType) -> float:
    """Count the digits that a number may have before the point."""
    if of.kind is Kind.INTEGER:
        return len(str(2 ** (of.bits - of.signed))) if of.bits else math.inf
    return of.precision - (of.scale or 0) if of.precision else math.inf

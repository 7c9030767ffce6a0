"""Decide whether two values that differ are still within a tolerance."""

import sys
from decimal import ROUND_FLOOR, Context, Decimal

from sqlglot import exp

from airflow_dbt_audit.arguments.compare import Tolerance
from airflow_dbt_audit.compare.values.common_type import Both, Coercion, Typed
from airflow_dbt_audit.core.types import NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect

# NaN and the infinities are near nothing, and beyond this size a subtraction could overflow.
_FINITE = "CASE WHEN ABS({value}) < 1e300 THEN {value} END"
# As doubles, 1.0 and 1.1 lie a little more than 0.1 apart. That much is forgiven where it is nothing beside the bound.
_NEAR_DOUBLES = "ABS({a} - {b}) <= {bound} + CASE WHEN {rounding} * 1000 <= {bound} THEN {rounding} ELSE {margin} END"
# Beyond 2^24 a 32-bit float is a whole number, which its shortest spelling is not always.
_AS_PRINTED = "CASE WHEN ABS({value}) < 16777216 THEN {printed} ELSE {value} END"


def is_float32(of: ColumnType) -> bool:
    """Tell whether a type is a 32-bit float."""
    return of.kind is Kind.FLOAT and of.bits == 32


class ToleranceCheck:
    """This applies one column's tolerance. ``measures`` are its two values in a type that can be subtracted."""

    def __init__(self, dialect: Dialect, tolerance: Tolerance, a: Typed, b: Typed) -> None:
        self._dialect, self._sql, self._coercion = dialect, dialect.comparison, Coercion(dialect)
        self._kinds = {a.type.kind, b.type.kind}
        self._types = (a.type, b.type)
        self._is_relative = tolerance.is_relative
        self._bound = tolerance.bound if self._kinds <= NUMBERS else tolerance.bound * 10**9
        self.measures: Both = (self._measure(a, b), self._measure(b, a))

    def _measure(self, own: Typed, other: Typed) -> Typed:
        coercion = self._coercion
        if own.type.kind not in NUMBERS:
            whole = coercion.decimal()
            return Typed(self._dialect.cast(self._sql.since_epoch(*own), whole), whole)
        if self._sql.decimal_digits is None or Kind.FLOAT in self._kinds:
            number = coercion.unbounded(own) if self._sql.decimal_digits is None else coercion.double(own)
            return Typed(self._sql.fill(_FINITE, number.value), number.type)
        decimal = coercion.decimal(own.type, other.type)
        return Typed(self._sql.try_cast(own.value, decimal), decimal)

    def holds(self, a: exp.Expr, b: exp.Expr) -> exp.Expr:
        """Write the condition that two measures are near enough. It is NULL if either of them is."""
        if not any(map(is_float32, self._types)):
            return self._within(a, b)
        # The 32-bit float 10.01 widens to 10.0100002, but is as near to 10 as the double 10.01 is.
        printed = (self._as_printed(measure, of) for measure, of in zip((a, b), self._types, strict=True))
        return exp.or_(self._within(a, b), self._within(*printed), copy=False)

    def _as_printed(self, measure: exp.Expr, of: ColumnType) -> exp.Expr:
        if not is_float32(of):
            return measure
        cast = self._dialect.cast
        printed = cast(cast(cast(measure.copy(), of), Kind.TEXT), self.measures[0].type)
        return self._dialect.template(_AS_PRINTED, value=measure, printed=printed)

    def _within(self, a: exp.Expr, b: exp.Expr) -> exp.Expr:
        template, measure = self._dialect.template, self.measures[0].type
        if measure.kind is Kind.FLOAT:
            return self._for_doubles(a, b)
        if not self._is_relative:
            limit = self._dialect.values.constant(f"{_rounded_down(self._bound, measure):f}", measure)
            return template("ABS({a} - {b}) <= {limit}", a=a, b=b, limit=limit)
        if self._sql.decimal_digits is None:
            return template("ABS({a} - {b}) <= {share} * ABS({a})", a=a, b=b, share=self._bound)
        gap, size = (self._dialect.cast(each, Kind.FLOAT) for each in (template("{a} - {b}", a=a, b=b), a))
        share = self._double(float(self._bound) * (1 + 4 * sys.float_info.epsilon))
        return template("ABS({gap}) <= {share} * ABS({size})", gap=gap, size=size, share=share)

    def _for_doubles(self, a: exp.Expr, b: exp.Expr) -> exp.Expr:
        template, bound = self._dialect.template, self._double(float(self._bound))
        if self._is_relative:
            bound = template("{share} * ABS({a})", share=bound, a=a)
        rounding = template(
            "{unit} * GREATEST(ABS({a}), ABS({b}))", unit=self._double(sys.float_info.epsilon), a=a, b=b
        )
        # An exact number was rounded on its way to a double, which may have hidden a difference.
        margin = 0 if self._kinds == {Kind.FLOAT} else template("-{rounding}", rounding=rounding)
        return template(_NEAR_DOUBLES, a=a, b=b, bound=bound, rounding=rounding, margin=margin)

    def _double(self, number: float) -> exp.Expr:
        return self._dialect.cast(self._dialect.literal(repr(number)), Kind.FLOAT)


def _rounded_down(bound: Decimal, to: ColumnType) -> Decimal:
    """Round the bound down to a decimal type. No difference of that type lies between the two."""
    if to.precision is None or to.scale is None:
        return bound
    largest = Decimal(f"{'9' * to.precision}e-{to.scale}")
    return min(bound, largest).quantize(largest, ROUND_FLOOR, Context(prec=to.precision))

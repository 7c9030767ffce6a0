"""Find numbers that are rounded, cut off, or changed by a constant offset or factor."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import partial

from sqlglot import exp

from airflow_dbt_audit.compare.explain.patterns.base import (
    FEWEST_ROWS,
    Conflict,
    DifferingColumn,
    Measured,
    Pattern,
    could_be_chance,
    measured,
    rows_of,
    runner_up,
)
from airflow_dbt_audit.compare.explain.patterns.constants import Allowed, most_agreed, shortest
from airflow_dbt_audit.compare.explain.readings import as_figure
from airflow_dbt_audit.compare.values.tolerance import is_float32
from airflow_dbt_audit.core.types import NUMBERS, Kind
from airflow_dbt_audit.core.wording import plural

# Between these sizes, no product of a value and a constant overflows a double.
_SMALLEST, _LARGEST = 1e-100, 1e100
_FINITE = f"CASE WHEN ABS({{value}}) < {_LARGEST} THEN {{value}} END"
_DIGITS = range(-6, 13)
_FEWEST_PRODUCTS = 4
#: Each way to drop digits has its pattern's name, and Python's name for it.
_ROUNDINGS = {
    "rounded": ("rounded", ROUND_HALF_UP),
    "truncated": ("truncated", ROUND_DOWN),
    "rounded down": ("truncated", ROUND_FLOOR),
    "rounded up": ("rounded", ROUND_CEILING),
}
_ONE_WAY = {
    "truncated": "ABS({b}) <= ABS({a}) AND ABS({a} - {b}) < {constant}",
    "rounded down": "{b} <= {a} AND {a} - {b} < {constant}",
    "rounded up": "{b} >= {a} AND {b} - {a} < {constant}",
}
_EXACT = {
    "offset": "{b} - {a} = {constant}",
    "rounded": "MOD({b}, {constant}) = 0 AND ABS({a} - {b}) <= {constant} - ABS({a} - {b})",
    **{way: f"MOD({{b}}, {{constant}}) = 0 AND {is_near}" for way, is_near in _ONE_WAY.items()},
}
_IS_MULTIPLE = "ABS({b} - ROUND({b} / {constant}) * {constant}) <= {error} * ABS({b})"
_APPROXIMATE = {
    "offset": "ABS({b} - {a} - {constant}) <= {error} * GREATEST(ABS({a}), ABS({b}))",
    "rounded": f"{_IS_MULTIPLE} AND ABS({{a}} - {{b}}) <= {{constant}} / 2 + {{error}} * ABS({{a}})",
    **{way: f"{_IS_MULTIPLE} AND {is_near}" for way, is_near in _ONE_WAY.items()},
}
# Rounding leaves the product within half a unit of B. Cutting leaves it within half a unit of a point beyond B.
_FACTOR = """CASE WHEN {b} = 0 AND {beyond} > 0 THEN ABS({a} * {constant}) < {half} + {beyond}
ELSE ABS({a} * {constant} - {b} - SIGN({b}) * {beyond}) <= {half} + {error} * ABS({b}) END"""


def find_in_numbers(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield the best pattern of each sort, the simplest first."""
    if column.kinds <= NUMBERS:
        sized = [each for each in measured(conflicts) if all(not x or _SMALLEST < abs(x) < _LARGEST for x in each[1:])]
        if len(sized) >= FEWEST_ROWS:
            yield from _Numbers(column, sized).patterns()


class _Numbers:
    def __init__(self, column: DifferingColumn, conflicts: Sequence[Measured]) -> None:
        self._column, self._conflicts = column, conflicts
        self._floats = [(row, float(a), float(b)) for row, a, b in conflicts]
        self._is_exact = column.type.kind in (Kind.INTEGER, Kind.DECIMAL)
        #: Arithmetic on floats misses by up to this share of a value.
        self._error = 5e-7 if is_float32(column.field.a.type) or is_float32(column.field.b.type) else 1e-14
        self._digits = {row: -int(b.normalize().as_tuple().exponent) if b else _DIGITS[0] for row, _, b in conflicts}

    def patterns(self) -> Iterator[Pattern]:
        rounded, truncated, down, up = map(self._fewer_digits, _ROUNDINGS)
        found = [*rounded, *truncated, *self._offset(), *self._factor(), *down, *up]
        # One value that becomes another fits any offset or factor, and is better told as a mapping.
        yield from (plain := [pattern for pattern in found if self._has_several_values(pattern)])
        digits = max(Counter(self._digits.values()).most_common(1)[0][0], 0)
        for then in ("rounded", "cut") if digits in _DIGITS else ():
            for pattern in filter(self._has_many_results, self._factor(then, 10.0**-digits / 2)):
                # Over values of much the same size, a rounded product also passes for any of the simpler patterns.
                if all(len(pattern.rows & each.rows) < 0.9 * len(pattern.rows) for each in plain):
                    yield pattern

    def _has_several_values(self, pattern: Pattern) -> bool:
        return len({a for row, a, _ in self._conflicts if row in pattern.rows}) > 1

    def _has_many_results(self, pattern: Pattern) -> bool:
        """Tell whether a rounded product is tested at all. Some factor gives nearly any two or three results."""
        results = {b for row, _, b in self._conflicts if row in pattern.rows}
        return len(results) >= _FEWEST_PRODUCTS and self._has_several_values(pattern)

    def _fewer_digits(self, way: str) -> Iterator[Pattern]:
        name, mode = _ROUNDINGS[way]

        def fitting(digits: int) -> list[Measured]:
            unit, short = Decimal(10) ** -digits, (each for each in self._conflicts if self._digits[each.row] <= digits)
            if way != "rounded":
                return [each for each in short if (each.a / unit).to_integral_value(mode) * unit == each.b]
            near = [each for each in short if 2 * abs(each.a - each.b) <= unit]
            # Warehouses round a half away from zero or to the even digit, and none takes it always towards zero.
            halves = [each for each in near if 2 * abs(each.a - each.b) == unit]
            return [] if halves and all(abs(each.b) < abs(each.a) for each in near) else near

        tried = sorted({digits for row, _, b in self._conflicts if b and (digits := self._digits[row]) in _DIGITS})
        digits, hits = max(((each, fitting(each)) for each in tried), key=lambda pair: len(pair[1]), default=(0, []))
        if not any(each.b for each in hits):
            return
        rows, unit = rows_of(hits), Decimal(10) ** -digits
        misses = (b / unit - (a / unit).to_integral_value(mode) for row, a, b in self._conflicts if row not in rows)
        yield Pattern(
            name=name,
            value=digits,
            words=f"is {way} to {_precision(digits)}",
            rows=rows,
            sql=partial(self._sql, way, unit),
            is_doubtful=could_be_chance(len(rows), runner_up(misses), len(self._conflicts)),
        )

    def _offset(self) -> Iterator[Pattern]:
        if self._is_exact:
            gaps = Counter(b - a for _, a, b in self._conflicts)
            ((offset, _),) = gaps.most_common(1)
            rows = frozenset(row for row, a, b in self._conflicts if b - a == offset)
            rival = runner_up(gap for gap in gaps.elements() if gap != offset)
        else:
            errors = ((row, b - a, self._error * max(abs(a), abs(b))) for row, a, b in self._floats)
            ranges = [Allowed(gap - error, gap + error, row) for row, gap, error in errors if abs(gap) > 10 * error]
            if not (agreed := most_agreed(ranges)):
                return
            offset, rows, rival = Decimal(repr(shortest(agreed.low, agreed.high)[1])), agreed.rows, agreed.rival
        yield Pattern(
            name="offset",
            value=as_figure(offset),
            words=f"is {'higher' if offset > 0 else 'lower'} by {abs(offset).normalize():,f}",
            rows=rows,
            sql=partial(self._sql, "offset", offset),
            is_doubtful=could_be_chance(len(rows), rival, len(self._conflicts)),
        )

    def _factor(self, then: str | None = None, half: float = 0) -> Iterator[Pattern]:
        """Find a factor. The product may ``then`` be rounded or cut to a unit of twice ``half``."""
        beyond = half if then == "cut" else 0
        ranges = []
        for row, a, b in self._floats:
            if a and (b or not then):
                middle, reach = (b + math.copysign(beyond, b)) / a, (half + self._error * abs(b)) / abs(a)
                if abs(middle - 1) > reach + 10 * self._error:
                    ranges.append(Allowed(middle - reach, middle + reach, row))
        if not (agreed := most_agreed(ranges)):
            return
        factor, words = _in_words(agreed.low, agreed.high)
        rows, rival = agreed.rows, agreed.rival
        if not factor:
            # Random values are zero as often as they are any other constant.
            rival = max(rival, runner_up(b for _, _, b in self._floats if b))
        if then:
            rows |= {row for row, a, b in self._floats if not b and abs(a * factor) < half + beyond}
            misses = Counter(round((b - a * factor) / half / 2) for row, a, b in self._floats if row not in rows)
            rival = max([rival, *misses.values()])
        yield Pattern(
            name="factor",
            value=as_figure(Decimal(repr(factor))),
            words=f"{words} and {then} to {_precision(round(-math.log10(2 * half)))}" if then else words,
            rows=rows,
            sql=partial(self._in_doubles, _FACTOR, constant=factor, half=half, beyond=beyond),
            is_doubtful=could_be_chance(len(agreed.rows), rival, len(self._conflicts)),
        )

    def _sql(self, name: str, constant: Decimal) -> exp.Expr:
        if not self._is_exact:
            return self._in_doubles(_APPROXIMATE[name], constant=float(constant))
        column, coercion = self._column, self._column.sides.coercion
        wide = coercion.decimal(column.type)
        a, b = (coercion.cast(each, wide).value for each in (column.a, column.b))
        return column.sql(_EXACT[name], a=a, b=b, constant=column.dialect.values.constant(f"{constant:f}", wide))

    def _in_doubles(self, template: str, **constants: float) -> exp.Expr:
        column, dialect = self._column, self._column.dialect
        a, b = (column.sides.coercion.cast(each, Kind.FLOAT).value for each in (column.a, column.b))
        constants["error"] = self._error
        slots = {name: dialect.cast(dialect.literal(repr(number)), Kind.FLOAT) for name, number in constants.items()}
        return column.sql(template, a=dialect.values.fill(_FINITE, a), b=dialect.values.fill(_FINITE, b), **slots)


def _precision(digits: int) -> str:
    if digits < 0:
        return f"a multiple of {10**-digits:,}"
    return plural(digits, "decimal") if digits else "a whole number"


def _in_words(low: float, high: float) -> tuple[float, str]:
    """Return the factor in a range that is the shortest to write, by itself or as a divisor, and what it does."""
    digits, factor = shortest(low, high)
    if factor in (0, -1):
        return factor, "has the opposite sign" if factor else "becomes zero"
    if low > 0 and factor < 1:
        divisor_digits, divisor = shortest(1 / high, 1 / low)
        if divisor.is_integer() and divisor_digits <= digits:
            return 1 / divisor, f"is {divisor:,.0f} times smaller"
        if divisor_digits < digits:
            return 1 / divisor, f"is divided by {divisor:,}"
    return (
        factor,
        f"is {factor:,.0f} times larger" if factor > 1 and factor.is_integer() else f"is multiplied by {factor:,}",
    )

"""Add up each number column that has conflicts, over all compared rows of each side."""

from collections.abc import Sequence
from decimal import MAX_PREC, Context, Decimal

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, aliased
from airflow_dbt_audit.compare.values.common_type import Coercion, Typed
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import NUMBERS, Kind
from airflow_dbt_audit.results.compare_findings import ColumnSums
from airflow_dbt_audit.warehouse.dialect.base import Dialect

# The last digits of a sum of floats depend on the order of the rows.
_FLOAT_DIGITS = 10
_COLUMNS_AT_ONCE = 500
_EXACT = Context(prec=MAX_PREC, traps=[])
_Total = Decimal | float | None


def fetch_sums(sides: AlignedSides, differing: Sequence[int]) -> dict[str, ColumnSums]:
    """Return the sums by column name, of those fields at these indexes that hold numbers and are not masked."""
    fields = sides.plan.fields
    numbers = [at for at in differing if {fields[at].a.type.kind, fields[at].b.type.kind} <= NUMBERS]
    sums = {}
    for batch in batches([at for at in numbers if not fields[at].is_masked], _COLUMNS_AT_ONCE):
        a, b = (_totals(sides, side, batch) for side in (A, B))
        [row] = sides.warehouse.fetch(sides.dialect.sql("SELECT * FROM {a} AS a CROSS JOIN {b} AS b", a=a, b=b))
        matched = _matched_totals(sides, batch)
        totals = [_added(own, more) for own, more in zip(row, matched, strict=True)]
        for at, in_a, in_b in zip(batch, totals[: len(batch)], totals[len(batch) :], strict=True):
            sums[fields[at].name] = ColumnSums(_spelt(in_a), _spelt(in_b))
    return sums


def _totals(sides: AlignedSides, side: int, indexes: Sequence[int]) -> exp.Expr:
    rows = sides.select(side, [], *(aliased(_summable(sides.dialect, sides.raw(side, at)), f"s{at}") for at in indexes))
    totals = [aliased(exp.Sum(this=exp.column(f"s{at}")), f"{'ab'[side]}{at}") for at in indexes]
    return sides.dialect.template("SELECT {totals} FROM {rows} AS summed", totals=totals, rows=rows)


def _matched_totals(sides: AlignedSides, indexes: Sequence[int]) -> list[_Total]:
    """Add up the rows that stayed in the warehouses, for A and then B. One side serves both if it has like types."""

    def fetch(side: int) -> Sequence[_Total]:
        row = sides.matched.fetch(
            side, lambda sql, values: [exp.Sum(this=_summable(sql, values[at])) for at in indexes]
        )
        return row or [None] * len(indexes)

    fields = [sides.plan.fields[at] for at in indexes]
    if all((field.a.type.kind is Kind.FLOAT) == (field.b.type.kind is Kind.FLOAT) for field in fields):
        return [*fetch(sides.plan.cheaper_side)] * 2
    return [*fetch(A), *fetch(B)]


def _added(one: _Total, other: _Total) -> _Total:
    if one is None or other is None:
        return other if one is None else one
    if isinstance(one, float) or isinstance(other, float):
        return float(one) + float(other)
    return _EXACT.add(one, other)


def _summable(dialect: Dialect, raw: Typed) -> exp.Expr:
    """Return a value in a type with room for its sum. A copy may hold a number as text."""
    if raw.type.kind is Kind.INTEGER and (raw.type.bits or 128) <= 64 and dialect.comparison.sums_integers_exactly:
        return raw.value.copy()
    is_exact = raw.type.kind in (Kind.INTEGER, Kind.DECIMAL)
    return dialect.cast(raw.value.copy(), Coercion(dialect).decimal(raw.type) if is_exact else Kind.FLOAT)


def _spelt(total: _Total) -> str | None:
    if total is None:
        return None
    number = Decimal(f"{total:.{_FLOAT_DIGITS}g}" if isinstance(total, float) else total)
    text = f"{number:f}" if abs(number.adjusted()) < 80 else str(number)
    return text.rstrip("0").removesuffix(".") if "." in text and "E" not in text else text

"""Add up each number column that has conflicts, over all compared rows of each side."""

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, aliased
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import NUMBERS, Kind
from airflow_dbt_audit.results.compare_findings import ColumnSums

# The last digits of a sum of floats depend on the order of the rows.
_FLOAT_DIGITS = 10
_COLUMNS_AT_ONCE = 500


def fetch_sums(sides: AlignedSides, differing: Sequence[int]) -> dict[str, ColumnSums]:
    """Return the sums by column name, of those fields at these indexes that hold numbers and are not masked."""
    fields = sides.plan.fields
    numbers = [at for at in differing if {fields[at].a.type.kind, fields[at].b.type.kind} <= NUMBERS]
    sums = {}
    for batch in batches([at for at in numbers if not fields[at].is_masked], _COLUMNS_AT_ONCE):
        a, b = (_totals(sides, side, batch) for side in (A, B))
        [row] = sides.warehouse.fetch(sides.dialect.sql("SELECT * FROM {a} AS a CROSS JOIN {b} AS b", a=a, b=b))
        for at, in_a, in_b in zip(batch, row[: len(batch)], row[len(batch) :], strict=True):
            sums[fields[at].name] = ColumnSums(_spelt(in_a), _spelt(in_b))
    return sums


def _totals(sides: AlignedSides, side: int, indexes: Sequence[int]) -> exp.Expr:
    rows = sides.select(side, [], *(aliased(_summable(sides, side, at), f"s{at}") for at in indexes))
    totals = [aliased(exp.Sum(this=exp.column(f"s{at}")), f"{'ab'[side]}{at}") for at in indexes]
    return sides.dialect.template("SELECT {totals} FROM {rows} AS summed", totals=totals, rows=rows)


def _summable(sides: AlignedSides, side: int, index: int) -> exp.Expr:
    """Return a value in a type with room for its sum. A copy may hold a number as text."""
    raw = sides.raw(side, index)
    if raw.type.kind is Kind.DECIMAL:
        return raw.value
    return sides.coercion.cast(raw, sides.coercion.decimal() if raw.type.kind is Kind.INTEGER else Kind.FLOAT).value


def _spelt(total: Decimal | float | None) -> str | None:
    if total is None:
        return None
    number = Decimal(f"{total:.{_FLOAT_DIGITS}g}" if isinstance(total, float) else total)
    text = f"{number:f}" if abs(number.adjusted()) < 80 else str(number)
    return text.rstrip("0").removesuffix(".") if "." in text and "E" not in text else text

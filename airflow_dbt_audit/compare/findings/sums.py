"""Add up each number column that has conflicts, over all compared rows of each side."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, aliased
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import NUMBERS, Kind
from airflow_dbt_audit.results.compare_findings import ColumnSums

# The last digits of a sum of floats depend on the order of the rows.
_FLOAT_DIGITS = 12


def fetch_sums(sides: AlignedSides, differing: Sequence[int]) -> dict[str, ColumnSums]:
    """Return the sums by column name, of those fields at these indexes that hold numbers and are not masked."""
    fields = sides.plan.fields
    numbers = [at for at in differing if {fields[at].a.type.kind, fields[at].b.type.kind} <= NUMBERS]
    shown = [at for at in numbers if not fields[at].is_masked]
    a, b = (_side_sums(sides, side, shown) for side in (A, B))
    return {fields[at].name: ColumnSums(_spelt(one), _spelt(other)) for at, one, other in zip(shown, a, b, strict=True)}


def _side_sums(sides: AlignedSides, side: int, indexes: Sequence[int]) -> Iterator[Decimal | float | None]:
    for batch in batches(indexes, 1000):
        rows = sides.select(side, [], *(aliased(_summable(sides, side, at), f"s{at}") for at in batch))
        totals = [exp.Sum(this=exp.column(f"s{at}")) for at in batch]
        query = sides.dialect.sql("SELECT {totals} FROM {rows} AS summed", totals=totals, rows=rows)
        yield from sides.warehouse.fetch(query)[0]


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

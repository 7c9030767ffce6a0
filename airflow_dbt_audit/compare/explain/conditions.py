"""A condition on one column is kept as data, so that it can be tried on the sample and written for any warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from sqlglot import exp

from airflow_dbt_audit.compare.explain.readings import Reading, in_words, spell
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.types import NUMBERS, ColumnType, Kind
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: Every warehouse reads a plain number of up to so many digits exactly, be it as a decimal or as a double.
_PLAIN_DIGITS = 15


@dataclass(frozen=True)
class Condition:
    """It says that a field is NULL or is not, has one of some values, or lies in a range that includes its bounds."""

    index: int
    is_null: bool | None = None
    values: tuple[Reading, ...] = ()
    low: Decimal | None = None
    high: Decimal | None = None
    #: Rows that the sample lacks may lie this far below and above the range.
    margins: tuple[Decimal, Decimal] = (Decimal(0), Decimal(0))

    @property
    def constants(self) -> list[Reading]:
        return [*self.values, *(bound for bound in (self.low, self.high) if bound is not None)]

    @property
    def is_range(self) -> bool:
        return self.is_null is None and not self.values

    def widened(self) -> Self:
        """Return the condition with its margins."""
        low = None if self.low is None else self.low - self.margins[0]
        return replace(self, low=low, high=None if self.high is None else self.high + self.margins[1])

    def sql(self, dialect: Dialect, value: Typed) -> exp.Expr:
        """Write the condition on the field's value."""
        constants = [_constant(dialect, each, value.type) for each in self.constants]
        slots = dict(zip(("first", "second"), constants, strict=False))
        # A type that we do not know may have no equality.
        is_cast = self.values and value.type.kind is Kind.OTHER
        compared = dialect.cast(value.value.copy(), Kind.TEXT) if is_cast else value.value
        return dialect.template(self._template, value=compared, constants=constants, **slots)

    def words(self, name: str, kind: Kind) -> str:
        """Write the condition for a sentence: as SQL, but without quoted names and casts."""
        constants = [in_words(each, kind) for each in self.constants]
        slots = dict(zip(("first", "second"), constants, strict=False))
        return self._template.format(value=one_line(name), constants=", ".join(constants), **slots)

    @property
    def _template(self) -> str:
        if self.is_null is not None:
            return "{value} IS NULL" if self.is_null else "{value} IS NOT NULL"
        if self.values:
            return "{value} = {first}" if len(self.values) == 1 else "{value} IN ({constants})"
        if self.low is None or self.high is None:
            return "{value} <= {first}" if self.low is None else "{value} >= {first}"
        return "{value} BETWEEN {first} AND {second}"


#: A candidate for a segment has one condition, or two on different columns that must both hold.
Candidate = tuple[Condition, ...]


def candidate_sql(candidate: Candidate, dialect: Dialect, values: Sequence[Typed]) -> exp.Expr:
    """Write a candidate's condition, given each field's value by its index."""
    return exp.and_(*(condition.sql(dialect, values[condition.index]) for condition in candidate), copy=False)


def _constant(dialect: Dialect, reading: Reading, of: ColumnType) -> exp.Expr:
    if not isinstance(reading, Decimal):
        return dialect.literal(reading)
    text = spell(reading, of.kind)
    is_plain = of.kind is Kind.INTEGER or (of.kind in NUMBERS and len(text) <= _PLAIN_DIGITS)
    return exp.Literal.number(text) if is_plain else dialect.values.constant(text, of)

"""A pattern is found in a column's sampled conflicts, and has the SQL by which the warehouse counts it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.explain.differences import Difference
from airflow_dbt_audit.compare.explain.readings import Reading
from airflow_dbt_audit.compare.explain.sample import Sample
from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, own_column
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.results.compare_findings import Value

#: Fewer rows than this share a constant too easily by chance.
FEWEST_ROWS = 3


class Conflict(NamedTuple):
    """These are a column's two values in one row of the sample."""

    row: int
    a: Reading
    b: Reading


class Measured(NamedTuple):
    """This is a conflict between two finite numbers or times."""

    row: int
    a: Decimal
    b: Decimal


class PatternPart(NamedTuple):
    """Some of a pattern's rows are also counted by themselves, such as those of one pair of a mapping."""

    sql: exp.Expr
    entry: Mapping[str, Value]
    words: str


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """This is one way in which B may have been made from A."""

    name: str
    value: Value = None
    #: These words stand between the column's name and the count. They quote no value of a row.
    words: str
    #: It holds in these rows of the sample.
    rows: frozenset[int]
    #: This writes the condition on the pairs' row. Most patterns are dropped before it is needed.
    sql: Callable[[], exp.Expr]
    parts: Sequence[PatternPart] = ()
    #: Random differences could have given these rows, so the pattern is shown only if a condition singles them out.
    is_doubtful: bool = False


class DifferingColumn:
    """This is a column with conflicts: its values in the sample, and its SQL in the pairs."""

    def __init__(self, sides: AlignedSides, sample: Sample, difference: Difference) -> None:
        assert difference.index is not None
        self.sides, self.sample, self.difference, self.index = sides, sample, difference, difference.index
        self.dialect, self.field = sides.dialect, sides.plan.fields[self.index]
        self.kinds = {self.field.a.type.kind, self.field.b.type.kind}
        #: The pairs hold both values in this type.
        self.type = sides.values[self.index].type
        self.a, self.b = (Typed(own_column(f"{letter}{self.index}"), self.type) for letter in "ab")

    def conflicts(self) -> list[Conflict]:
        rows = self.sample.rows_of[self.difference]
        return list(map(Conflict, rows, *(self.sample.readings(side, self.index, rows) for side in (A, B))))

    def text(self, side: int, row: int) -> str | None:
        """Return a value as the warehouse sent it."""
        return self.sample.rows[row].texts[side][self.index]

    def sql(self, template: str, **slots: Any) -> exp.Expr:
        """Fill a template, in which ``{a}`` and ``{b}`` are the two values unless they are given."""
        return self.dialect.template(template, **{"a": self.a.value, "b": self.b.value} | slots)


def measured(conflicts: Iterable[Conflict]) -> list[Measured]:
    """Keep the conflicts whose values can be subtracted."""
    return [Measured(row, a, b) for row, a, b in conflicts if isinstance(a, Decimal) and isinstance(b, Decimal)]


def rows_of(conflicts: Iterable[Conflict | Measured]) -> frozenset[int]:
    return frozenset(conflict.row for conflict in conflicts)


def runner_up(misses: Iterable[Hashable]) -> int:
    """Count the second most common way to miss a pattern. The most common one may be another cause."""
    return [0, 0, *sorted(Counter(misses).values())][-2]


def could_be_chance(hits: int, rival: int, total: int) -> bool:
    """Tell whether a pattern fails to stand out, where one of the same sort that is no cause has ``rival`` rows."""
    return hits < (FEWEST_ROWS if hits == total else max(7 if rival else 5, 4 * rival + 1))

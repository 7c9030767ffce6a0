"""Propose conditions that most of some sampled rows meet, and that few of all rows do."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import accumulate, combinations
from typing import NamedTuple

from airflow_dbt_audit.compare.explain.conditions import Candidate, Condition
from airflow_dbt_audit.compare.explain.readings import Reading
from airflow_dbt_audit.compare.explain.sample import MAX_QUOTED_CHARACTERS, Sample
from airflow_dbt_audit.compare.explain.segments import LEAST_COVERAGE
from airflow_dbt_audit.compare.methods.aligned import AlignedSides
from airflow_dbt_audit.compare.values.tolerance import is_float32
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import SCALARS, are_one_family

_LISTABLE = {Kind.BOOLEAN, Kind.TEXT, Kind.ENUM, Kind.UUID, Kind.INTEGER, Kind.DECIMAL, Kind.DATE}
_MOST_VALUES = 5
#: Of the best conditions, so many are counted by themselves, so many are paired, and so many pairs are counted.
_MOST_SINGLES, _MOST_PAIRED, _MOST_PAIRS = 5, 10, 4
# These bounds are lenient, since they only save counting what has no hope. ``segments`` decides.
_MOST_OF_THE_OTHERS, _LEAST_EVIDENCE = 0.65, 7
_TEXTS = {Kind.TEXT, Kind.ENUM, Kind.UUID}


class _Tried(NamedTuple):
    """A candidate holds in these of the rows that it should set apart, and in these that stand for all rows."""

    candidate: Candidate
    inside: frozenset[int]
    background: frozenset[int]
    #: It is thought to hold in this share of all rows.
    share: float


class CandidateFinder:
    """This proposes conditions on one side's row."""

    def __init__(self, sides: AlignedSides, sample: Sample, side: int) -> None:
        self._sample, self._side, self._background = sample, side, sample.background[side]
        self._types = {index: sides.raw(side, index).type for index in sample.indexes if _is_usable(sides, side, index)}
        # Where conditions tie, a date says more than a number, and a key says least.
        order = {index: (index in sides.plan.key_indexes, of.kind not in MOMENTS) for index, of in self._types.items()}
        self.indexes = sorted(order, key=order.__getitem__)
        self._ordered_background = cache(lambda index: self._ordered(index, self._background))

    def find(self, rows: Sequence[int], share: float, own_index: int | None) -> list[Candidate]:
        """Return the candidates for rows that are this share of all, and that differ in the field at ``own_index``."""
        rows = [row for row in rows if self._sample.rows[row].rows[self._side]]
        if len(rows) < 2 or not self._background:
            return []
        conditions = [each for index in self.indexes for each in self._listed(index, rows, index == own_index)]
        conditions += [each for index in self.indexes for each in self._ranges(index, rows)]
        tried = [self._try(condition, rows) for condition in conditions]
        singles = sorted(
            (each for each in tried if self._evidence(each, rows) > 2), key=lambda e: -self._evidence(e, rows)
        )
        pairs = [
            self._both(one, other)
            for one, other in combinations(_with_open_ends(singles)[:_MOST_PAIRED], 2)
            if one.candidate[0].index != other.candidate[0].index
        ]
        pairs = sorted(filter(None, pairs), key=lambda each: -self._evidence(each, rows))

        def hopeful(found: Sequence[_Tried]) -> list[Candidate]:
            most = share + _MOST_OF_THE_OTHERS * (1 - share) + 0.05 * share
            return [e.candidate for e in found if e.share <= most and self._evidence(e, rows) >= _LEAST_EVIDENCE]

        best_pairs = hopeful(pairs)[:_MOST_PAIRS]
        # A pair has to beat each of its halves, so those are counted too.
        halves = [(condition,) for pair in best_pairs for condition in pair]
        chosen = {*hopeful(singles)[:_MOST_SINGLES], *halves}
        return [each.candidate for each in tried if each.candidate in chosen] + best_pairs

    def _evidence(self, tried: _Tried, rows: Sequence[int]) -> float:
        """Estimate the logarithm of the odds against chance. Each constant was made to fit one of the rows."""
        coverage, constants = len(tried.inside) / len(rows), sum(len(each.constants) for each in tried.candidate)
        return (
            max(len(tried.inside) - constants, 0) * math.log(coverage / tried.share)
            if coverage >= LEAST_COVERAGE
            else 0
        )

    def _try(self, condition: Condition, rows: Sequence[int]) -> _Tried:
        readings = self._sample.readings(self._side, condition.index)
        inside, background = (
            frozenset(r for r in each if condition.holds(readings[r])) for each in (rows, self._background)
        )
        return _Tried((condition,), inside, background, max(len(background), 0.3) / len(self._background))

    def _both(self, one: _Tried, other: _Tried) -> _Tried | None:
        """Combine two conditions, unless the sample shows that one of them adds nothing."""
        background = one.background & other.background
        if len(background) >= max(min(len(one.background), len(other.background)), 5):
            return None
        share = len(background) / len(self._background) or min(one.share * other.share, 0.3 / len(self._background))
        return _Tried((*one.candidate, *other.candidate), one.inside & other.inside, background, share)

    def _listed(self, index: int, rows: Sequence[int], is_own: bool) -> Iterator[Condition]:
        """Yield the conditions on NULL and on the most common values."""
        readings = self._sample.readings(self._side, index)
        counts, fewest = Counter(readings[row] for row in rows), LEAST_COVERAGE * len(rows)
        if counts[None] >= fewest:
            yield Condition(index, is_null=True)
        # Most changes leave a NULL as it is, so it says nothing that the column that changed has a value.
        elif not is_own and counts[None] <= len(rows) - fewest and None in (readings[row] for row in self._background):
            yield Condition(index, is_null=False)
        if (kind := self._types[index].kind) in _LISTABLE:
            common = [
                (value, n) for value, n in counts.most_common(_MOST_VALUES) if n > 1 and _is_quotable(value, kind)
            ]
            for size, covered in enumerate(accumulate(n for _, n in common), 1):
                if covered >= fewest:
                    yield Condition(index, values=tuple(sorted((value for value, _ in common[:size]), key=_in_order)))

    def _ranges(self, index: int, rows: Sequence[int]) -> Iterator[Condition]:
        """Yield the range that has the most of the rows for the fewest of all, and that range with an open end."""
        if self._types[index].kind not in NUMBERS | MOMENTS or is_float32(self._types[index]):
            return
        values, everything = self._ordered(index, rows), self._ordered_background(index)
        if len(values) < LEAST_COVERAGE * len(rows):
            return
        # An outlier is given up where that leaves out twice as large a share of all rows.
        worth, spare = 2 * len(self._background) / len(rows), range(int(len(values) * (1 - LEAST_COVERAGE)) + 1)
        first = max(spare, key=lambda n: bisect_left(everything, values[n]) - n * worth)
        last = len(values) - 1 - max(spare, key=lambda n: -bisect_right(everything, values[-1 - n]) - n * worth)
        low, high, reach = values[first], values[last], (last - first) // 8
        margins = (values[first + reach] - low, high - values[last - reach])
        # Noise aside, a range is open at an end past which there are hardly any rows.
        below, above = bisect_left(everything, low), len(everything) - bisect_right(everything, high)
        few = 2 + (len(everything) - below - above) * min(5 / len(rows), 0.5)
        if above <= few and below:
            yield Condition(index, low=low, margins=margins)
        if below <= few and above:
            yield Condition(index, high=high, margins=margins)
        if low < high and below + above > 0.03 * len(everything):
            yield Condition(index, low=low, high=high, margins=margins)

    def _ordered(self, index: int, rows: Sequence[int]) -> list[Decimal]:
        readings = self._sample.readings(self._side, index)
        return sorted(value for row in rows if isinstance(value := readings[row], Decimal))


def _with_open_ends(singles: Sequence[_Tried]) -> list[_Tried]:
    """Leave out each closed range that also stands with an open end. It only seems better, by a row or two."""
    ranges = [each.candidate[0] for each in singles if each.candidate[0].is_range]
    are_open = {each.index for each in ranges if len(each.constants) == 1}
    closed = {each for each in ranges if len(each.constants) == 2 and each.index in are_open}
    return [each for each in singles if each.candidate[0] not in closed]


def _is_usable(sides: AlignedSides, side: int, index: int) -> bool:
    """Tell whether the sample shows a column's values as its side has them, and may show them."""
    field = sides.plan.fields[index]
    own, kinds = (field.a, field.b)[side].type, {field.a.type.kind, field.b.type.kind}
    is_as_stored = (
        are_one_family(own, sides.raw(side, index).type) or {own.kind, sides.raw(side, index).type.kind} <= _TEXTS
    )
    return field.is_column and kinds <= SCALARS and is_as_stored and not (field.is_masked or field.is_normalized)


def _is_quotable(value: Reading, kind: Kind) -> bool:
    if isinstance(value, str):
        return kind in _TEXTS and len(value) <= MAX_QUOTED_CHARACTERS and "\0" not in value
    return value is not None


def _in_order(value: Reading) -> tuple[Decimal, str]:
    return (value, "") if isinstance(value, Decimal) else (Decimal(0), str(value))

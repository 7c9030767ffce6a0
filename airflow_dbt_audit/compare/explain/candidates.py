"""Propose conditions that most of some sampled rows meet, and that few of all rows do."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import accumulate, combinations, groupby, islice
from typing import NamedTuple

from airflow_dbt_audit.compare.explain.conditions import Candidate, Condition
from airflow_dbt_audit.compare.explain.readings import SIMPLE, TEXTS, Reading
from airflow_dbt_audit.compare.explain.sample import MAX_QUOTED_CHARACTERS, Sample
from airflow_dbt_audit.compare.explain.segments import LEAST_COVERAGE
from airflow_dbt_audit.compare.methods.aligned import AlignedSides
from airflow_dbt_audit.compare.values.tolerance import is_float32
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import are_one_family

_LISTABLE = TEXTS | {Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL, Kind.DATE}
_MOST_VALUES, _MOST_PAIRED = 5, 10
# These bounds are lenient, since they only save counting what has no hope. ``segments`` decides.
_MOST_OF_THE_OTHERS, _LEAST_EVIDENCE, _LEAST_OF_THE_BEST = 0.65, 7, 0.6
#: A condition that few rows of the sample meet cannot be judged there.
_FEW_ROWS = 5
#: A range's margin is as wide as so many of its outermost rows span. A gap in the sample is hardly ever wider.
_ROWS_OF_A_MARGIN = 20


class _Values:
    """These are one field's values in some rows of the sample, arranged for trying conditions on them."""

    def __init__(self, readings: Sequence[Reading], rows: Sequence[int]) -> None:
        self.rows = frozenset(rows)
        # Decimals are sorted and not hashed, which would take several times as long.
        numbers = sorted((value, row) for value, row in zip(readings, rows, strict=True) if isinstance(value, Decimal))
        self.ordered, self._ordered_rows = [value for value, _ in numbers], [row for _, row in numbers]
        self._others: dict[Reading, list[int]] = defaultdict(list)
        for value, row in zip(readings, rows, strict=True):
            if not isinstance(value, Decimal):
                self._others[value].append(row)

    @property
    def nulls(self) -> int:
        return len(self._others[None])

    def most_common(self) -> list[tuple[Reading, int]]:
        """Return the values that repeat, with their counts."""
        counts: list[tuple[Reading, int]] = [(value, len(list(run))) for value, run in groupby(self.ordered)]
        counts += [(value, len(rows)) for value, rows in self._others.items()]
        return sorted((each for each in counts if each[1] > 1), key=lambda each: -each[1])

    def meeting(self, condition: Condition) -> frozenset[int]:
        if condition.is_range:
            return frozenset(self._between(condition.low, condition.high))
        values = condition.values or [None]
        listed = frozenset().union(
            *(self._between(x, x) if isinstance(x, Decimal) else self._others[x] for x in values)
        )
        return self.rows - listed if condition.is_null is False else listed

    def _between(self, low: Decimal | None, high: Decimal | None) -> list[int]:
        start = 0 if low is None else bisect_left(self.ordered, low)
        return self._ordered_rows[start : None if high is None else bisect_right(self.ordered, high)]


class _Tried(NamedTuple):
    """A candidate holds in these of the rows that it should set apart, and in these that stand for all rows."""

    candidate: Candidate
    inside: frozenset[int]
    background: frozenset[int]
    #: It is thought to hold in this share of all rows.
    share: float
    #: It should set so many rows of the sample apart.
    wanted: int

    @property
    def evidence(self) -> float:
        """Estimate the logarithm of the odds against chance. Each constant was made to fit one of the rows."""
        coverage, constants = len(self.inside) / self.wanted, sum(len(each.constants) for each in self.candidate)
        free_rows = max(len(self.inside) - constants, 0)
        return free_rows * math.log(coverage / self.share) if coverage >= LEAST_COVERAGE else 0

    def is_narrowed_by(self, both: "_Tried") -> bool:
        """Tell whether a second condition leaves out plainly more of all rows than of those to set apart."""
        by_chance = len(self.background) * (len(self.inside) - len(both.inside) + 2) / len(self.inside)
        return len(self.background) < _FEW_ROWS or len(self.background) - len(both.background) > 1.5 * by_chance


class CandidateFinder:
    """This proposes conditions on one side's row."""

    def __init__(self, sides: AlignedSides, sample: Sample, side: int) -> None:
        self._sample, self._side, self._size = sample, side, len(sample.background[side])
        self._types = {index: sides.raw(side, index).type for index in sample.indexes if _is_usable(sides, side, index)}
        # Where conditions tie, a date says more than a number, and a key says least.
        order = {index: (index in sides.plan.key_indexes, of.kind not in MOMENTS) for index, of in self._types.items()}
        self._indexes = sorted(order, key=order.__getitem__)
        self._background = cache(lambda index: self._values(index, sample.background[side]))

    def find(self, rows: Sequence[int], share: float, own_index: int | None, most: int) -> list[Candidate]:
        """Return the best candidates, with the simplest first.

        :param share: The rows stand for this share of all rows.
        :param own_index: They differ in this field.
        :param most: So many conditions, and as many pairs of them, are worth counting.
        """
        rows = [row for row in rows if self._sample.rows[row].rows[self._side]]
        if len(rows) < 2 or not self._size:
            return []
        values = {index: self._values(index, rows) for index in self._indexes}
        conditions = [each for index in values for each in self._listed(index, values[index], index == own_index)]
        conditions += [each for index in values for each in self._ranges(index, values[index])]
        tried = [self._try(condition, values[condition.index]) for condition in conditions]
        singles = _best_first([each for each in tried if each.evidence > 2])
        paired = combinations(_with_open_ends(singles)[:_MOST_PAIRED], 2)
        pairs = _best_first([both for one, other in paired if (both := self._both(one, other))])
        widest = share * 1.05 + _MOST_OF_THE_OTHERS * (1 - share)
        # A pair that only a guess puts ahead must not crowd out its halves.
        best = max((each.evidence for each in (*singles, *pairs) if len(each.background) >= _FEW_ROWS), default=0)
        least = max(_LEAST_EVIDENCE, _LEAST_OF_THE_BEST * best)
        singles, pairs = ([e for e in each if e.share <= widest and e.evidence >= least] for each in (singles, pairs))
        # A pair has to beat each of its halves, and a closed range its open one, so those are counted too.
        rivals: set[Candidate] = {(condition,) for pair in pairs[:most] for condition in pair.candidate}
        rivals |= {each.candidate for each in _with_open_ends(singles)[:most]}
        chosen = {each.candidate for nth, each in enumerate(singles) if nth < most or each.candidate in rivals}
        return [each.candidate for each in tried if each.candidate in chosen] + [e.candidate for e in pairs[:most]]

    def _values(self, index: int, rows: Sequence[int]) -> _Values:
        return _Values(self._sample.readings(self._side, index, rows), rows)

    def _try(self, condition: Condition, own: _Values) -> _Tried:
        background = self._background(condition.index).meeting(condition)
        share = max(len(background), 0.3) / self._size
        return _Tried((condition,), own.meeting(condition), background, share, len(own.rows))

    def _both(self, one: _Tried, other: _Tried) -> _Tried | None:
        """Combine two conditions on different columns, unless the sample shows that one of them adds nothing."""
        background = one.background & other.background
        share = len(background) / self._size or min(one.share * other.share, 0.3 / self._size)
        both = _Tried((*one.candidate, *other.candidate), one.inside & other.inside, background, share, one.wanted)
        are_apart = one.candidate[0].index != other.candidate[0].index
        return both if are_apart and one.is_narrowed_by(both) and other.is_narrowed_by(both) else None

    def _listed(self, index: int, own: _Values, is_differing: bool) -> Iterator[Condition]:
        """Yield the conditions on NULL and on the most common values."""
        fewest, kind = LEAST_COVERAGE * len(own.rows), self._types[index].kind
        if own.nulls >= fewest:
            yield Condition(index, is_null=True)
        # Most changes leave a NULL as it is, so it says nothing that the column that changed has a value.
        elif not is_differing and len(own.rows) - own.nulls >= fewest and self._background(index).nulls:
            yield Condition(index, is_null=False)
        common = list(islice((each for each in own.most_common() if _is_quotable(each[0], kind)), _MOST_VALUES))
        for size, covered in enumerate(accumulate(count for _, count in common), 1):
            if covered >= fewest:
                yield Condition(index, values=tuple(sorted((value for value, _ in common[:size]), key=_in_order)))

    def _ranges(self, index: int, own: _Values) -> Iterator[Condition]:
        """Yield the range that has the most of the rows for the fewest of all, and that range with an open end."""
        values, of = own.ordered, self._types[index]
        if of.kind not in NUMBERS | MOMENTS or is_float32(of) or len(values) < LEAST_COVERAGE * len(own.rows):
            return
        everything = self._background(index).ordered
        # An outlier is given up where that leaves out twice as large a share of all rows.
        worth, spare = 2 * self._size / len(own.rows), range(int(len(values) * (1 - LEAST_COVERAGE)) + 1)
        first = max(spare, key=lambda n: bisect_left(everything, values[n]) - n * worth)
        last = len(values) - 1 - max(spare, key=lambda n: -bisect_right(everything, values[-1 - n]) - n * worth)
        low, high, reach = values[first], values[last], min((last - first) // 8, _ROWS_OF_A_MARGIN)
        margins = (values[first + reach] - low, high - values[last - reach])
        # The range may be open at an end past which there are no more rows than the sample could have missed.
        below, above = bisect_left(everything, low), len(everything) - bisect_right(everything, high)
        few = 2 + (len(everything) - below - above) * min(5 / len(own.rows), 0.5)
        if above <= few and below:
            yield Condition(index, low=low, margins=margins)
        if below <= few and above:
            yield Condition(index, high=high, margins=margins)
        if low < high and below + above > 0.03 * len(everything):
            yield Condition(index, low=low, high=high, margins=margins)


def _best_first(tried: Sequence[_Tried]) -> list[_Tried]:
    return sorted(tried, key=lambda each: -each.evidence)


def _with_open_ends(singles: Sequence[_Tried]) -> list[_Tried]:
    """Leave out each closed range that also stands with an open end. It only seems better, by a row or two."""
    ranges = [each.candidate[0] for each in singles if each.candidate[0].is_range]
    are_open = {each.index for each in ranges if len(each.constants) == 1}
    closed = {each for each in ranges if len(each.constants) == 2 and each.index in are_open}
    return [each for each in singles if each.candidate[0] not in closed]


def _is_usable(sides: AlignedSides, side: int, index: int) -> bool:
    """Tell whether the sample has a column's values as its side stores them, and may show them."""
    field = sides.plan.fields[index]
    own, held = (field.a, field.b)[side].type, sides.raw(side, index).type
    is_as_stored = not field.is_normalized and (are_one_family(own, held) or {own.kind, held.kind} <= TEXTS)
    is_scalar = {field.a.type.kind, field.b.type.kind} <= SIMPLE
    return field.is_column and is_scalar and is_as_stored and not field.is_masked


def _is_quotable(value: Reading, kind: Kind) -> bool:
    if isinstance(value, str):
        return kind in TEXTS and len(value) <= MAX_QUOTED_CHARACTERS and "\0" not in value
    return value is not None and kind in _LISTABLE


def _in_order(value: Reading) -> tuple[Decimal, str]:
    return (value, "") if isinstance(value, Decimal) else (Decimal(0), str(value))

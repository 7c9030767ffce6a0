"""Find the constant that the most rows agree on, where each row allows a narrow range of them."""

from collections.abc import Sequence
from typing import NamedTuple


class Allowed(NamedTuple):
    """One row of the sample fits each constant in this range."""

    low: float
    high: float
    row: int


class Agreement(NamedTuple):
    """These rows all fit each constant in this range."""

    low: float
    high: float
    rows: frozenset[int]
    #: So many rows agree on the third most common constant. The second may be another cause.
    rival: int


def most_agreed(ranges: Sequence[Allowed]) -> Agreement | None:
    """Return the constants that the most rows fit."""
    if not ranges:
        return None
    first, rest = _most_overlapping(ranges)
    third, _ = _most_overlapping(_most_overlapping(rest)[1])
    low, high = max(each.low for each in first), min(each.high for each in first)
    return Agreement(low, high, frozenset(each.row for each in first), len(third))


def _most_overlapping(ranges: Sequence[Allowed]) -> tuple[list[Allowed], list[Allowed]]:
    """Split ranges into the most that share a point, and the rest."""
    most, open_ranges, best = 0, 0, 0.0
    for point, is_end in sorted([(each.low, False) for each in ranges] + [(each.high, True) for each in ranges]):
        open_ranges += -1 if is_end else 1
        if open_ranges > most:
            most, best = open_ranges, point
    inside = [each for each in ranges if each.low <= best <= each.high]
    return inside, [each for each in ranges if not each.low <= best <= each.high]


def shortest(low: float, high: float) -> tuple[int, float]:
    """Return the number in a range that has the fewest digits, after the count of them."""
    middle = (low + high) / 2
    rounded = ((digits, float(f"{middle:.{digits}g}")) for digits in range(1, 17))
    return next(((digits, number) for digits, number in rounded if low <= number <= high), (17, middle))

"""The geometry of bars."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

#: In percent of a bar. One bad row in a million must still be seen.
THINNEST = 1.0


@dataclass(frozen=True)
class Share:
    """One part of a whole. ``tone`` is a class of the style sheet."""

    label: str
    count: int
    tone: str


def stacked(shares: Sequence[Share]) -> Iterator[tuple[Share, float, float]]:
    """Each share that is not empty, with its start and width in percent."""
    present = [share for share in shares if share.count]
    total = sum(share.count for share in present)
    weights = [max(100 * share.count / total, THINNEST) for share in present]
    start = 0.0
    for share, weight in zip(present, weights, strict=True):
        width = 100 * weight / sum(weights)
        yield share, round(start, 2), round(width, 2)
        start += width

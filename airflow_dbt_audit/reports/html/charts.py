"""The geometry of bars and timelines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil

#: In percent of a bar. One bad row in a million must still be seen.
_THINNEST = 1.0
_MOST_SLOTS = 62


@dataclass(frozen=True)
class Share:
    """One part of a whole. ``tone`` is a class of the style sheet."""

    label: str
    count: int
    tone: str


def shares(counts: Mapping[str, int], tones: Mapping[str, str]) -> list[Share]:
    """The counts that have a tone, in the order of the tones."""
    return [Share(key.replace("_", " ").capitalize(), counts.get(key, 0), tone) for key, tone in tones.items()]


def stacked(parts: Sequence[Share]) -> Iterator[tuple[Share, float, float]]:
    """Each share that is not empty, with its start and width in percent. One without a tone is left blank."""
    present = [share for share in parts if share.count]
    total = sum(share.count for share in present)
    weights = [max(100 * share.count / total, _THINNEST) for share in present]
    start = 0.0
    for share, weight in zip(present, weights, strict=True):
        width = 100 * weight / sum(weights)
        if share.tone:
            yield share, round(start, 2), round(width, 2)
        start += width


class Timeline:
    """Days as the slots of a small column chart, one unit wide each and 100 high. Long spans share slots."""

    def __init__(self, first: date, last: date) -> None:
        self.first, self.last = first, last
        days = (last - first).days + 1
        self.days_per_slot = ceil(days / _MOST_SLOTS)
        self.slots = ceil(days / self.days_per_slot)

    def columns(self, by_day: Mapping[str, int]) -> str:
        """An SVG path with a column for each slot that has a count, scaled to the largest."""
        counts = [0] * self.slots
        for day, count in by_day.items():
            counts[self._slot(date.fromisoformat(day))] += count
        peak = max(counts)
        return "".join(
            f"M{slot}.1 100v-{max(100 * count // peak, 8)}h.8V100z" for slot, count in enumerate(counts) if count
        )

    def span(self, first: date, last: date) -> str:
        """An SVG path over the whole height of the slots that hold those days."""
        return f"M{self._slot(first)} 0H{self._slot(last) + 1}V100H{self._slot(first)}z"

    def _slot(self, day: date) -> int:
        return min(max((day - self.first).days // self.days_per_slot, 0), self.slots - 1)

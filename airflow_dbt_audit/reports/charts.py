"""Bars and timelines are SVG, which prints without backgrounds and needs none of the inline style that pages forbid."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from math import ceil
from typing import NamedTuple

from airflow_dbt_audit.reports.inline import Element, Tone, element

# No slice is thinner than this percentage of its bar, since one bad row in a million must still be seen.
_THINNEST = 1.0
_MOST_SLOTS = 62


class Slice(NamedTuple):
    """A slice is one part of a bar. One without a tone is left blank."""

    label: str
    size: int
    tone: Tone | None


def slices(counts: Mapping[str, int], tones: Mapping[str, Tone]) -> list[Slice]:
    """Return the counts that have a tone, in the order of the tones."""
    return [Slice(key.replace("_", " "), counts.get(key, 0), tone) for key, tone in tones.items()]


def percent(part: int, whole: int) -> str:
    """Return a share that reads 0.00% or 100.00% only when it is exactly that."""
    share = 100 * part / (whole or 1)
    if part not in (0, whole) and not 0.01 <= share <= 99.99:
        return "<0.01%" if share < 50 else ">99.99%"
    return f"{share:.2f}%"


def stacked(parts: Sequence[Slice]) -> Iterator[tuple[Slice, float, float]]:
    """Yield each slice that is drawn, with its start and width in percent."""
    present = [part for part in parts if part.size]
    total = sum(part.size for part in present)
    weights = [max(100 * part.size / total, _THINNEST) for part in present]
    start = 0.0
    for part, weight in zip(present, weights, strict=True):
        width = 100 * weight / sum(weights)
        if part.tone:
            yield part, round(start, 2), round(width, 2)
        start += width


def bar(parts: Sequence[Slice]) -> Element:
    drawn = [(f"{part.label}: {part.size:,}", str(part.tone), start, width) for part, start, width in stacked(parts)]
    shapes = [
        element("rect", element("title", label), css=tone, x=f"{start}%", width=f"{width}%", height="100%")
        for label, tone, start, width in drawn
    ]
    spoken = ", ".join(label for label, *_ in drawn) or "none"
    return element("svg", *shapes, css="bar", text="", role="img", aria_label=spoken)


class Timeline:
    """Days are the slots of a small column chart, each one unit wide and 100 high. In a long span they share slots."""

    def __init__(self, first: date, last: date) -> None:
        self.first, self.last = first, last
        days = (last - first).days + 1
        self.days_per_slot = ceil(days / _MOST_SLOTS)
        self.slots = ceil(days / self.days_per_slot)

    def chart(self, by_day: Mapping[str, int], shaded: Sequence[tuple[date, date]], title: str) -> Element:
        shade = "".join(f"M{self._slot(a)} 0H{self._slot(b) + 1}V100H{self._slot(a)}z" for a, b in shaded)
        return element(
            "svg",
            element("title", title),
            element("path", css="gap warn", d=shade) if shade else None,
            element("path", css="info", d=self.columns(by_day)),
            css="timeline",
            text="",
            role="img",
            viewBox=f"0 0 {self.slots} 100",
            preserveAspectRatio="none",
        )

    def columns(self, by_day: Mapping[str, int]) -> str:
        """Return an SVG path with a column for each slot that has a count, scaled to the largest."""
        counts = [0] * self.slots
        for day, count in by_day.items():
            counts[self._slot(date.fromisoformat(day))] += count
        peak = max(counts)
        return "".join(
            f"M{slot}.1 100v-{max(100 * count // peak, 8)}h.8V100z" for slot, count in enumerate(counts) if count
        )

    def _slot(self, day: date) -> int:
        return min(max((day - self.first).days // self.days_per_slot, 0), self.slots - 1)

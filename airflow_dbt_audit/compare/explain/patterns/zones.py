"""Find the time zone whose daylight saving accounts for two shifts."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

# Many zones have the same rules. Of those, the one that people know best is named.
_WELL_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage"),
    *("America/Halifax", "Europe/London", "Europe/Paris", "Europe/Helsinki", "Australia/Sydney", "Australia/Adelaide"),
    "Pacific/Auckland",
)
_WEEK, _YEAR = 7 * 86_400, 365 * 86_400
# A zone's periods are listed only between 1900 and 2100, and for a few years around the sample.
_FIRST, _LAST, _MARGIN = -70 * _YEAR, 130 * _YEAR, 3 * _YEAR
_PROBES = 20


class Period(NamedTuple):
    """From the start to just before the end, in seconds since 1970, local time is ahead of UTC by the offset."""

    start: int
    end: int
    offset: int


def zones_with(offsets: Sequence[tuple[int, int]]) -> Iterator[str]:
    """Yield the zones that have nearly all of these offsets, each given after the instant at which it holds."""
    probes = [each for each in offsets if _FIRST < each[0] < _LAST][:: len(offsets) // _PROBES + 1]
    for name in _zones() if probes else ():
        zone = ZoneInfo(name)
        if sum(_offset(zone, instant) == offset for instant, offset in probes) >= 0.9 * len(probes):
            yield name


def periods(name: str, around: Collection[int]) -> list[Period]:
    """List a zone's periods of one offset, around some instants."""
    zone, inside = ZoneInfo(name), [instant for instant in around if _FIRST < instant < _LAST]
    weeks = range(min(inside) - _MARGIN, max(inside) + _MARGIN, _WEEK)
    changes = [_change(zone, *week) for week in pairwise(weeks) if _offset(zone, week[0]) != _offset(zone, week[1])]
    return [Period(start, end, _offset(zone, start)) for start, end in pairwise([weeks[0], *changes, weeks[-1]])]


@cache
def _zones() -> list[str]:
    known = available_timezones()
    return [name for name in dict.fromkeys([*_WELL_KNOWN, *sorted(known)]) if name in known and "/" in name]


def _offset(zone: ZoneInfo, instant: int) -> int:
    offset = datetime.fromtimestamp(instant, UTC).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _change(zone: ZoneInfo, before: int, after: int) -> int:
    """Find the first second of a new offset."""
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (middle, after) if _offset(zone, middle) == _offset(zone, before) else (before, middle)
    return after

"""Find the time zone whose daylight saving accounts for two shifts."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import islice, pairwise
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
#: With fewer rows, two shifts too easily fall on the right sides of some zone's changes.
_FEWEST_ROWS = 10
#: A zone accounts for this share of the rows of each shift. The rest may be noise.
_LEAST_SHARE = 0.9


class Offset(NamedTuple):
    """At this instant, in seconds since 1970, a row's local time is so many seconds ahead of UTC."""

    instant: int
    seconds: int


class ZonePeriod(NamedTuple):
    """From the start to just before the end, local time is ahead of UTC by the offset."""

    start: int
    end: int
    offset: int


class Zone(NamedTuple):
    name: str
    periods: Sequence[ZonePeriod]

    def period_of(self, offset: Offset) -> ZonePeriod | None:
        """Return the period that accounts for a row, if one does."""
        instant, seconds = offset
        return next(
            (each for each in self.periods if each.offset == seconds and each.start <= instant < each.end), None
        )


def find_zone(offsets: Sequence[Offset], *, is_from_local: bool) -> Zone | None:
    """Return a zone that has nearly all of these offsets, in more than one of its periods."""
    offsets = [each for each in offsets if _FIRST < each.instant < _LAST]
    if len(offsets) < _FEWEST_ROWS:
        return None
    wanted = Counter(each.seconds for each in offsets)
    # Some rows of each offset rule out nearly all zones, at little cost.
    probes = [
        [each for each in offsets if each.seconds == seconds][:: n // _PROBES + 1] for seconds, n in wanted.items()
    ]
    hopeful = (name for name in _zones() if all(_fits(ZoneInfo(name), each) for each in probes))
    for name in islice(filter(lambda name: len(wanted) > 1 or _has_utc_in_winter(name), hopeful), len(_WELL_KNOWN)):
        periods = _periods(ZoneInfo(name), min(offsets).instant - _MARGIN, max(offsets).instant + _MARGIN)
        zone = Zone(name, _with_skipped_times(periods) if is_from_local else periods)
        found = list(filter(None, map(zone.period_of, offsets)))
        hits = Counter(period.offset for period in found)
        if len(set(found)) > 1 and all(hits[seconds] >= _LEAST_SHARE * rows for seconds, rows in wanted.items()):
            return zone
    return None


def _fits(zone: ZoneInfo, probes: Sequence[Offset]) -> bool:
    return sum(_offset(zone, instant) == seconds for instant, seconds in probes) >= 0.75 * len(probes)


def _has_utc_in_winter(name: str) -> bool:
    return not _offset(ZoneInfo(name), 50 * _YEAR + 30 * 86_400)


def _periods(zone: ZoneInfo, start: int, end: int) -> list[ZonePeriod]:
    weeks = pairwise(range(start, end + _WEEK, _WEEK))
    changes = [_change(zone, *week) for week in weeks if _offset(zone, week[0]) != _offset(zone, week[1])]
    return [
        ZonePeriod(*bounds, _offset(zone, bounds[0])) for bounds in pairwise([start, *changes, max([end, *changes])])
    ]


def _with_skipped_times(periods: Sequence[ZonePeriod]) -> list[ZonePeriod]:
    """Let periods overlap where the clocks go forward. Warehouses read a local time that was skipped by either one."""
    overlaps = [0, *(max(later.offset - earlier.offset, 0) for earlier, later in pairwise(periods)), 0]
    widened = zip(periods, pairwise(overlaps), strict=True)
    return [ZonePeriod(each.start - before, each.end + after, each.offset) for each, (before, after) in widened]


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

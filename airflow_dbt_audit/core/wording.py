"""These functions word counts, lists and times alike in messages, summaries and reports."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

# These are controls, marks of direction, and blanks that pass for a space or for nothing. Scripts need the joiners.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202f\u2060-\u2069\ufeff]")
_SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def plural(count: int, noun: str, several: str | None = None) -> str:
    """Return a count with its noun, such as ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """Return the first names and count the rest, as in ``a, b, c and 4 more``."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def one_line(text: str) -> str:
    """Spell out invisible characters, so that a value cannot forge log lines, steer a terminal or pass for another."""
    return _INVISIBLE.sub(lambda char: ascii(char[0])[1:-1], text)


def spell_time(moment: datetime) -> str:
    """Return a time such as ``2026-01-31 02:00 UTC``, with seconds only where there are some."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"


def spell_length(length: timedelta) -> str:
    """Return a length of time in its largest whole unit, such as ``30 days`` or ``45 minutes``."""
    seconds = round(length.total_seconds())
    return next(plural(seconds // size, unit) for unit, size in _SECONDS.items() if seconds % size == 0)

"""Read arguments as people type them and as templates render them, or say what is wrong."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from airflow_dbt_audit.errors import InputError

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)")


def choice(argument: str, value: Any, allowed: Collection[str]) -> str:
    """Return one of a few words, in any letter case."""
    word = str(value).strip().lower()
    if word not in allowed:
        raise InputError(f"{argument} must be one of {', '.join(allowed)}, not {value!r}.")
    return word


def flag(argument: str, value: Any) -> bool:
    """Return true or false. The text ``"False"``, which a template renders, is false."""
    return _FLAGS[choice(argument, value, _FLAGS)]


def number(argument: str, value: Any, *, minimum: float = 0, maximum: float = math.inf) -> float:
    """Return a finite number within bounds."""
    try:
        parsed = float(str(value))
    except ValueError:
        parsed = math.nan
    if not (math.isfinite(parsed) and minimum <= parsed <= maximum):
        bounds = f"of at least {minimum:,}" if math.isinf(maximum) else f"from {minimum:,} to {maximum:,}"
        form = " Write it like 1000 or 0.5." if isinstance(value, str) and math.isnan(parsed) else ""
        raise InputError(f"{argument} must be a number {bounds}, not {value!r}.{form}")
    return parsed


def whole_number(argument: str, value: Any, *, minimum: int = 0, maximum: float = math.inf) -> int:
    """Return an integer within bounds."""
    parsed = number(argument, value, minimum=minimum, maximum=maximum)
    # In much of the world, 1.000 is a thousand.
    if not parsed.is_integer() or re.search(r"\.\d{3}", str(value)):
        raise InputError(f"{argument} must be a whole number, written without a point, not {value!r}.")
    return int(parsed)


def text(argument: str, value: Any) -> str:
    """Return text that is not blank."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{argument} must be text that is not empty, not {value!r}.")
    return sendable(value)


def sql(argument: str, value: Any) -> str:
    """Read a user's SQL. The error does not quote it, since it may hold a masked value."""
    with suppress(InputError):
        return text(argument, value)
    raise InputError(f"{argument} must be text that is not empty, in UTF-8 and without a NUL character.")


def label(argument: str, value: Any) -> str:
    """Return text that names something. A number or a time, as a template or an XCom may give, stands for its text."""
    is_plain = isinstance(value, int | float | date) and not isinstance(value, bool)
    return text(argument, str(value) if is_plain else value)


def sendable(value: str) -> str:
    """Return text that a warehouse can take. Drivers written in C would silently end a statement at a NUL."""
    if found := re.search(r"[\0\ud800-\udfff]", value):
        what = "a NUL character" if found[0] == "\0" else "bytes that are not UTF-8"
        raise InputError(f"{value[:60]!r} holds {what}, which SQL cannot carry. Remove that.")
    return value


def names(argument: str, value: Any) -> tuple[str, ...]:
    """Return a list of names. One name stands for a list of one, and None for an empty list."""
    if value is None:
        return ()
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise InputError(f"{argument} must be a name or a list of names, not {value!r}.")
    if isinstance(value, str) and re.fullmatch(r"""\s*\[\s*(['"].*['"]\s*)?\]\s*""", value, re.DOTALL):
        raise InputError(
            f"{argument} is a list written as text: {value[:80]}. In a shell, write a,b. For a template to give a "
            "list, set render_template_as_native_obj=True on the DAG."
        )
    return tuple(text(f"Each name in {argument}", name) for name in ([value] if isinstance(value, str) else value))


def mapping(argument: str, value: Any) -> dict[str, Any]:
    """Return a dictionary keyed by names. None stands for an empty one."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"{argument} must be a dictionary, not {value!r}.")
    return {text(f"Each key of {argument}", key): item for key, item in value.items()}


def duration(argument: str, value: Any) -> timedelta:
    """Return a ``timedelta``, or a number of seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return timedelta(seconds=number(f"{argument} (a timedelta, or seconds)", seconds, maximum=10**10))


def instant(argument: str, value: Any) -> datetime:
    """Return a point in time, from a date, a datetime or ISO 8601 text. One without a zone is in UTC."""
    if isinstance(value, date):
        return as_utc(value)
    spelling = _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", str(value).strip().upper())
    # Read apart, since datetime would take any character for the T, and so 2026-01-31+02:00 for two o'clock.
    day, _, clock = re.sub(r"\s+|T", " ", spelling.removesuffix("UTC").rstrip()).partition(" ")
    clock = re.sub(r"^(?=\d:)", "0", re.sub(r" (?=[-+])", "", clock))
    try:
        return as_utc(datetime.combine(date.fromisoformat(day), time.fromisoformat(clock or "00")))
    except (ValueError, OverflowError):
        raise InputError(
            f"{argument} must be a time with the year first and a 24-hour clock, such as "
            f"2026-01-31 or 2026-01-31T02:00:00+01:00, not {value!r}."
        ) from None


def as_utc(moment: date) -> datetime:
    """Return the same instant in UTC, where a date is midnight and a time without a zone is already UTC."""
    full = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return full.astimezone(UTC) if full.tzinfo else full.replace(tzinfo=UTC)


def optional(read: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    """Return the same reader, except that None stays None."""
    return lambda argument, value: None if value is None else read(argument, value)

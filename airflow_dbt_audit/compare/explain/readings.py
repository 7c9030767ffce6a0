"""Read the texts that a warehouse sends as values that can be ordered and subtracted, and write them back."""

import math
import re
from datetime import datetime, timedelta
from decimal import Decimal

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.warehouse.dialect.canonical import SCALARS, UTC_SUFFIX

#: A number is a decimal, and so is a date or time, in seconds since 1970. All else stays text, also NaN and infinity.
Reading = Decimal | bool | str | None

#: These kinds are read as text. A type that we do not know is most often one of Postgres's enums.
TEXTS = frozenset({Kind.TEXT, Kind.ENUM, Kind.UUID, Kind.OTHER})
SIMPLE = SCALARS | TEXTS

EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
_EARLIEST, _LATEST = ((bound - EPOCH) // _SECOND for bound in (datetime.min, datetime.max))
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
# Python has neither the year 0 nor the time 24:00.
_MOMENT = re.compile(r"((?!0000)\d{4}-\d\d-\d\d(?: (?!24)\d\d:\d\d:\d\d)?)(\.\d+)?(?:\+00:00)?", re.ASCII)
_CHARACTERS_IN_A_SENTENCE = 60


def read(text: str | None, kind: Kind) -> Reading:
    """Read the text of a value of this kind."""
    if text is None:
        return None
    if kind in NUMBERS:
        return Decimal(text) if _NUMBER.fullmatch(text) else text
    if kind in MOMENTS or kind is Kind.TIME:
        moment = _MOMENT.fullmatch(f"1970-01-01 {text}" if kind is Kind.TIME else text)
        return (datetime.fromisoformat(moment[1]) - EPOCH) // _SECOND + Decimal(moment[2] or 0) if moment else text
    return text in ("true", "1") if kind is Kind.BOOLEAN else text


def as_moment(seconds: Decimal) -> datetime:
    """Return the whole second in which a reading lies, or the nearest one that has a year of four digits."""
    return EPOCH + _SECOND * min(max(math.floor(seconds), _EARLIEST), _LATEST)


def spell(reading: Decimal, kind: Kind = Kind.DECIMAL) -> str:
    """Write a number, a date or a timestamp in its canonical form."""
    if kind not in MOMENTS:
        return f"{reading.normalize():f}"
    if kind is Kind.DATE:
        return as_moment(reading).date().isoformat()
    fraction = spell(reading - math.floor(reading))[1:]
    return f"{as_moment(reading).isoformat(' ')}{fraction}{UTC_SUFFIX if kind is Kind.TIMESTAMPTZ else ''}"


def as_figure(number: Decimal) -> int | float:
    """Return a number as JSON holds it. XCom is sent as MessagePack, whose integers end at 64 bits."""
    return int(number) if number == int(number) and abs(number) < 2**63 else float(number)


def in_words(reading: Reading, kind: Kind) -> str:
    """Write a value for a sentence, as SQL has it."""
    if reading is None or isinstance(reading, bool):
        return "NULL" if reading is None else str(reading).upper()
    if isinstance(reading, Decimal) and kind in NUMBERS:
        return spell(reading)
    text = reading if isinstance(reading, str) else spell(reading, kind if kind in MOMENTS else Kind.TIMESTAMP)
    text = text.removeprefix("1970-01-01 ") if kind is Kind.TIME else text
    cut = text if len(text) <= _CHARACTERS_IN_A_SENTENCE else f"{text[:_CHARACTERS_IN_A_SENTENCE]}…"
    return "'" + one_line(cut).replace("'", "''") + "'"

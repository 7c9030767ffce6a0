"""Values as results show them."""

import math
from contextlib import suppress

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.results.compare import Value
from airflow_dbt_audit.warehouse.dialect.comparison import UTC_SUFFIX

MASK = "***"
#: Longer values are cut in samples, and end in an ellipsis.
MAX_SAMPLE_CHARACTERS = 10_000


def shown(text: str | None, of: ColumnType, *, is_masked: bool) -> Value:
    """A value's canonical text as the JSON value of its own side's type, where there is one that holds it exactly."""
    if is_masked:
        return MASK
    if text is None:
        return None
    if len(text) > MAX_SAMPLE_CHARACTERS:
        return text[:MAX_SAMPLE_CHARACTERS] + "…"
    if of.kind is Kind.BOOLEAN:
        return text in ("true", "1")
    # Against another type, both were compared as times without a zone.
    if of.kind is Kind.DATE:
        return text.removesuffix(" 00:00:00")
    if of.kind is Kind.TIMESTAMPTZ and text[-1].isdigit():
        return text.removesuffix(UTC_SUFFIX) + UTC_SUFFIX
    with suppress(ValueError):
        # XCom is sent as MessagePack, whose integers end at 64 bits.
        if (of.kind is Kind.INTEGER or (of.kind is Kind.DECIMAL and of.scale == 0)) and abs(int(text)) < 2**63:
            return int(text)
        if of.kind is Kind.FLOAT:
            number = sum(map(float, text.split()))
            return number if math.isfinite(number) else {"inf": "Infinity", "-inf": "-Infinity"}.get(str(number), "NaN")
    return text

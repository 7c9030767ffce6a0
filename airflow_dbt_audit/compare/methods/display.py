"""Turn the texts that a warehouse sends into the values that a result shows."""

import math
from contextlib import suppress

from airflow_dbt_audit.compare.masking.columns import MASK
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.results.compare_findings import Value
from airflow_dbt_audit.warehouse.dialect.canonical import UTC_SUFFIX

#: Longer values are cut in samples, and end in an ellipsis.
MAX_SAMPLE_CHARACTERS = 10_000


def as_result_value(text: str | None, of: ColumnType) -> Value:
    """Return a canonical text as the JSON value of its own side's type, where there is one that holds it exactly."""
    if text is None or text == MASK:
        return text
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

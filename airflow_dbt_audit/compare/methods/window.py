"""Limit both sides to the range of ``event_time`` that they share."""

from types import SimpleNamespace
from typing import NamedTuple

from airflow_dbt_audit.compare.masking.columns import shown_text
from airflow_dbt_audit.compare.methods.aligned import (
    A,
    AlignedSides,
    AlignedValue,
    B,
    SharedRange,
    fetch_named,
    own_column,
)
from airflow_dbt_audit.compare.methods.display import as_result_value
from airflow_dbt_audit.compare.planning.plan import Field, Plan
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import EventTimeWindow
from airflow_dbt_audit.results.compare_findings import PerSide, Value

_RANGE = "SELECT COUNT(*) AS total, MIN({time}) AS earliest, MAX({time}) AS latest FROM {rows} AS timed"
_BOTH = """
SELECT a.total AS a_total, b.total AS b_total, a.earliest >= b.earliest AS a_starts, a.latest <= b.latest AS a_ends,
  a.earliest <= b.latest AND b.earliest <= a.latest AS overlapping, {bounds}
FROM {a} AS a CROSS JOIN {b} AS b
"""
WITHIN = "({time} BETWEEN {start} AND {end} OR {time} IS NULL)"


class Span(NamedTuple):
    """One side has so many rows, whose event times lie between these two texts."""

    total: int
    earliest: str | None
    latest: str | None


class Overlap(NamedTuple):
    """This is the shared range. ``sides`` has only the rows within it, and ``totals`` counts all rows."""

    sides: AlignedSides
    column: str
    start: Value
    end: Value
    totals: PerSide

    def window(self, compared: PerSide) -> EventTimeWindow:
        left_out = PerSide(self.totals.a - compared.a, self.totals.b - compared.b)
        return EventTimeWindow(self.column, self.start, self.end, left_out)


def limit_to_overlap(sides: AlignedSides, field: Field) -> Overlap:
    """Find the range of the plan's event time that both sides cover."""
    if not (shared := sides.shared_range):
        sides, shared = _limited(sides, field)
    start, end = (bound and _shown(field, bound, shared.type) for bound in (shared.start, shared.end))
    return Overlap(sides, field.name, start, end, shared.totals)


def no_overlap(plan: Plan, field: Field, of: ColumnType, a: Span, b: Span) -> InputError:
    """Return the error for two sides that share no range."""

    def described(span: Span) -> str:
        earliest, latest = (_shown(field, bound, of) for bound in (span.earliest, span.latest))
        return "has no value" if span.earliest is None else f"runs from {earliest} to {latest}"

    return InputError(
        f"The two sides do not overlap in event_time {field.name!r}: in {plan.a.side.label} it {described(a)}, and "
        f"in {plan.b.side.label} it {described(b)}."
    )


def _shown(field: Field, bound: str | None, of: ColumnType) -> Value:
    return as_result_value(shown_text(bound, is_masked=field.is_masked), of)


def _limited(sides: AlignedSides, field: Field) -> tuple[AlignedSides, SharedRange]:
    dialect, time = sides.dialect, sides.align(len(sides.plan.fields))
    if time.type.kind is Kind.TEXT and field.a.type.kind is not Kind.TEXT:
        raise InputError(
            f"event_time {field.name!r} is {field.a.type.sql} in A and {field.b.type.sql} in B, and no type holds "
            "both. Use where, or cast one side in a query."
        )
    row = _fetch_ranges(sides, time)
    a, b = Span(row.a_total, row.a_earliest, row.a_latest), Span(row.b_total, row.b_earliest, row.b_latest)
    totals = PerSide(a.total, b.total)
    if not (a.total or b.total):
        return sides, SharedRange(None, None, time.type, totals)
    if not row.overlapping:
        raise no_overlap(sides.plan, field, time.type, a, b)
    start, end = row.a_earliest if row.a_starts else row.b_earliest, row.a_latest if row.a_ends else row.b_latest
    # As constants, the bounds let the warehouse skip partitions.
    first, last = (dialect.values.constant(bound, time.type) for bound in (start, end))
    within = sides.where(*(dialect.template(WITHIN, time=value, start=first, end=last) for value in time.sql))
    return within, SharedRange(start, end, time.type, totals)


def _fetch_ranges(sides: AlignedSides, time: AlignedValue) -> SimpleNamespace:
    template = sides.dialect.template
    a, b = (template(_RANGE, time=time.column(), rows=sides.select(side, [time])) for side in (A, B))
    bounds = [
        sides.dialect.values.text(own_column(bound, side), time.type).as_(f"{side}_{bound}")
        for side in "ab"
        for bound in ("earliest", "latest")
    ]
    return fetch_named(sides.warehouse, template(_BOTH, a=a, b=b, bounds=bounds))[0]

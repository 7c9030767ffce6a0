"""Limit both sides to the range of ``event_time`` that they share."""

from types import SimpleNamespace
from typing import NamedTuple

from airflow_dbt_audit.compare.masking.columns import shown_text
from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, AlignedValue, B, fetch_named, own_column
from airflow_dbt_audit.compare.methods.display import as_result_value
from airflow_dbt_audit.compare.planning.plan import Field
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import EventTimeWindow
from airflow_dbt_audit.results.compare_findings import PerSide, Value

_RANGE = "SELECT COUNT(*) AS total, MIN({time}) AS earliest, MAX({time}) AS latest FROM {rows} AS timed"
_BOTH = """
SELECT a.total AS a_total, b.total AS b_total, a.earliest >= b.earliest AS a_starts, a.latest <= b.latest AS a_ends,
  a.earliest <= b.latest AND b.earliest <= a.latest AS overlapping, {bounds}
FROM {a} AS a CROSS JOIN {b} AS b
"""
_WITHIN = "({time} BETWEEN {start} AND {end} OR {time} IS NULL)"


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
    plan, dialect, time = sides.plan, sides.dialect, sides.align(len(sides.plan.fields))
    if time.type.kind is Kind.TEXT and field.a.type.kind is not Kind.TEXT:
        raise InputError(
            f"event_time {field.name!r} is {field.a.type.sql} in A and {field.b.type.sql} in B, and no type holds "
            "both. Use where, or cast one side in a query."
        )

    def shown(bound: str | None) -> Value:
        return as_result_value(shown_text(bound, is_masked=field.is_masked), time.type)

    def span(earliest: str | None, latest: str | None) -> str:
        return "has no value" if earliest is None else f"runs from {shown(earliest)} to {shown(latest)}"

    row = _fetch_ranges(sides, time)
    if not (row.a_total or row.b_total):
        return Overlap(sides, field.name, None, None, PerSide(0, 0))
    if not row.overlapping:
        raise InputError(
            f"The two sides do not overlap in event_time {field.name!r}: in {plan.a.side.label} it "
            f"{span(row.a_earliest, row.a_latest)}, and in {plan.b.side.label} it {span(row.b_earliest, row.b_latest)}."
        )
    start, end = row.a_earliest if row.a_starts else row.b_earliest, row.a_latest if row.a_ends else row.b_latest
    # As constants, the bounds let the warehouse skip partitions.
    first, last = (dialect.values.constant(bound, time.type) for bound in (start, end))
    within = sides.where(*(dialect.template(_WITHIN, time=value, start=first, end=last) for value in time.sql))
    return Overlap(within, field.name, shown(start), shown(end), PerSide(row.a_total, row.b_total))


def _fetch_ranges(sides: AlignedSides, time: AlignedValue) -> SimpleNamespace:
    template = sides.dialect.template
    a, b = (template(_RANGE, time=time.column(), rows=sides.select(side, [time])) for side in (A, B))
    bounds = [
        sides.dialect.values.text(own_column(bound, side), time.type).as_(f"{side}_{bound}")
        for side in "ab"
        for bound in ("earliest", "latest")
    ]
    return fetch_named(sides.warehouse, template(_BOTH, a=a, b=b, bounds=bounds))[0]

"""Limit both sides to the range of ``event_time`` that they share."""

from typing import NamedTuple

from airflow_dbt_audit.compare.findings.display import shown
from airflow_dbt_audit.compare.methods.aligned import A, Aligned, B, Slot
from airflow_dbt_audit.compare.planning.plan import Field
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import PerSide, Value, Window

_RANGE = "SELECT COUNT(*) AS total, MIN({time}) AS earliest, MAX({time}) AS latest FROM {rows} AS timed"
_BOTH = """
SELECT a.total AS a_total, b.total AS b_total, a.earliest >= b.earliest AS a_starts, a.latest <= b.latest AS a_ends,
  a.earliest <= b.latest AND b.earliest <= a.latest AS overlapping, {bounds}
FROM {a} AS a CROSS JOIN {b} AS b
"""
_WITHIN = "({time} BETWEEN {start} AND {end} OR {time} IS NULL)"


class Overlap(NamedTuple):
    """The shared range, and how many rows each side has in and outside it."""

    column: str
    start: Value
    end: Value
    totals: PerSide

    def window(self, compared: PerSide) -> Window:
        left_out = PerSide(self.totals.a - compared.a, self.totals.b - compared.b)
        return Window(self.column, self.start, self.end, left_out)


def limit_to_overlap(data: Aligned, field: Field) -> Overlap:
    """Find the shared range, and leave out of ``data`` the rows that lie outside it."""
    dialect, time = data.dialect, data.common(len(data.plan.fields))
    if time.type.kind is Kind.TEXT and field.a.type.kind is not Kind.TEXT:
        raise InputError(
            f"event_time {field.name!r} is {field.a.type.sql} in A and {field.b.type.sql} in B, and no type holds "
            "both. Use where, or cast one side in a query."
        )
    a_total, b_total, a_starts, a_ends, overlapping, *texts = _ranges(data, time)
    bounds = [shown(text, time.type, is_masked=field.is_masked) for text in texts]
    if not (a_total or b_total):
        return Overlap(field.name, None, None, PerSide(0, 0))
    if not overlapping:
        a_range, b_range = (
            "has no value" if texts[at] is None else f"runs from {bounds[at]} to {bounds[at + 1]}" for at in (0, 2)
        )
        raise InputError(
            f"The two sides do not overlap in event_time {field.name!r}: in {data.plan.a.side.label} it {a_range}, "
            f"and in {data.plan.b.side.label} it {b_range}."
        )
    start, end = 0 if a_starts else 2, 1 if a_ends else 3
    # As constants, the bounds let the warehouse skip partitions.
    first, last = (dialect.comparison.constant(texts[at], time.type) for at in (start, end))
    a_limit, b_limit = (dialect.template(_WITHIN, time=value, start=first, end=last) for value in time.values)
    data.limits = (a_limit, b_limit)
    return Overlap(field.name, bounds[start], bounds[end], PerSide(a_total, b_total))


def _ranges(data: Aligned, time: Slot) -> tuple:
    template = data.dialect.template
    a, b = (template(_RANGE, time=time.of(), rows=data.select(side, [time])) for side in (A, B))
    bounds = [
        data.dialect.comparison.text(template(f"{side}.{bound}"), time.type).as_(f"{side}_{bound}")
        for side in "ab"
        for bound in ("earliest", "latest")
    ]
    return data.fetch(template(_BOTH, a=a, b=b, bounds=bounds))[0]

"""Limit both sides to the range of ``event_time`` that they share, before any row is hashed or copied."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, B, SharedRange
from airflow_dbt_audit.compare.methods.checksum.hashed_rows import NoChecksumsError, values_of
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource, on_both
from airflow_dbt_audit.compare.methods.window import WITHIN, Span, no_overlap
from airflow_dbt_audit.compare.planning.plan import Field, Plan
from airflow_dbt_audit.compare.values.common_type import Coercion, Typed
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import UTC_SUFFIX, ZONELESS

_SPAN = "SELECT COUNT(*) AS total, MIN({time}) AS earliest, MAX({time}) AS latest FROM {rows} AS timed"
#: Every warehouse reads these bounds exactly. Such times, in UTC, are in order as text.
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?(\+00:00)?")


def within_shared_range(
    plan: Plan, field: Field, sources: Sequence[CopySource]
) -> tuple[list[CopySource], SharedRange]:
    """Return the sources with only the rows in the range, and that range."""
    times = [values_of(source)[len(plan.fields)] for source in sources]
    kinds = {time.type.kind for time in times}
    of = times[A].type if len(kinds) == 1 or kinds <= NUMBERS else ZONELESS
    unusable = NoChecksumsError(f"the warehouses cannot both be given the bounds of event_time {field.name!r}")
    if not (kinds <= MOMENTS or kinds <= NUMBERS):
        raise unusable
    a, b = on_both(sources, partial(_fetch_span, sources, times))
    totals, bounds = PerSide(a.total, b.total), [bound for span in (a, b) for bound in span[1:] if bound is not None]
    if not (a.total or b.total):
        return list(sources), SharedRange(None, None, of, totals)
    if not all(map((_NUMBER if kinds <= NUMBERS else _MOMENT).fullmatch, bounds)):
        raise unusable

    def place(bound: str) -> Decimal | str:
        return Decimal(bound) if kinds <= NUMBERS else bound.removesuffix(UTC_SUFFIX)

    if len(bounds) < 4:
        raise no_overlap(plan, field, of, a, b)
    start, end = max(bounds[0::2], key=place), min(bounds[1::2], key=place)
    if start != min(start, end, key=place):
        raise no_overlap(plan, field, of, a, b)
    return [_within(sources[at], times[at], start, end) for at in (A, B)], SharedRange(start, end, of, totals)


def _fetch_span(sources: Sequence[CopySource], times: Sequence[Typed], side: int) -> Span:
    warehouse, (time, of), partner = sources[side].warehouse, times[side], times[1 - side].type
    dialect = warehouse.dialect
    earliest, latest = (dialect.values.form(exp.column(bound), of, partner) for bound in ("earliest", "latest"))
    span = dialect.template(_SPAN, time=time, rows=sources[side].query)
    query = "SELECT total, {earliest} AS first_text, {latest} AS last_text FROM {span} AS span"
    return Span(*warehouse.fetch(dialect.sql(query, earliest=earliest, latest=latest, span=span))[0])


def _within(source: CopySource, time: Typed, start: str, end: str) -> CopySource:
    dialect = source.warehouse.dialect
    value = dialect.values.zoneless(*time) if time.type.kind is Kind.DATE else time.value
    first, last = (_constant(dialect, bound, time.type) for bound in (start, end))
    within = dialect.template(WITHIN, time=value, start=first, end=last)
    query = dialect.template("SELECT * FROM {rows} AS timed WHERE {within}", rows=source.query, within=within)
    return source._replace(query=query)


def _constant(dialect: Dialect, bound: str, beside: ColumnType) -> exp.Expr:
    """Write a bound in a type that holds it exactly, which the column's own may not."""
    widest = Coercion(dialect).widest
    if beside.kind in NUMBERS:
        decimal = dialect.parse_type(dialect.comparison.decimal_type.format(scale=len(bound.partition(".")[2])))
        return dialect.values.constant(bound, decimal)
    moment = bound.removesuffix(UTC_SUFFIX) + ("" if " " in bound else " 00:00:00")
    if beside.kind is Kind.TIMESTAMPTZ:
        return dialect.values.constant(moment + UTC_SUFFIX, widest(Kind.TIMESTAMPTZ))
    return dialect.values.constant(moment, widest(Kind.TIMESTAMP))

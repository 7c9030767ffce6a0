"""Find dates and times that are shifted, also by a zone with daylight saving, or that are made coarser."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial

from sqlglot import exp

from airflow_dbt_audit.compare.explain.patterns.base import (
    FEWEST_ROWS,
    Conflict,
    DifferingColumn,
    Measured,
    Pattern,
    could_be_chance,
    measured,
    runner_up,
)
from airflow_dbt_audit.compare.explain.patterns.zones import Offset, ZonePeriod, find_zone
from airflow_dbt_audit.compare.explain.readings import EPOCH, as_figure, as_moment, spell
from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.core.wording import spell_length
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

_HOUR, _DAY = 3_600, 86_400
_UNITS = {
    "microsecond": Decimal("0.000001"),
    "millisecond": Decimal("0.001"),
    **{name: Decimal(seconds) for name, seconds in {"second": 1, "minute": 60, "hour": _HOUR, "day": _DAY}.items()},
    "week": Decimal(7 * _DAY),
}
#: Units are counted from this Monday, so that weeks start on one.
_ORIGIN = 4 * _DAY
#: The first day of each of these units has the text of any other of its days, up to this ending.
_CALENDAR_UNITS = {"month": "-01", "year": "-01-01"}
_IS_MULTIPLE = "MOD({b} - {origin}, {unit}) = 0"
_COARSER = {
    "truncated": f"{_IS_MULTIPLE} AND {{a}} >= {{b}} AND {{a}} - {{b}} < {{unit}}",
    "rounded": f"{_IS_MULTIPLE} AND ABS({{a}} - {{b}}) <= {{unit}} - ABS({{a}} - {{b}})",
}
_FIRST_DAY = "MOD({b}, {day}) = 0 AND SUBSTRING({b_text}, 1, 10) = SUBSTRING({a_text}, 1, {kept}) || {ending}"


def find_in_times(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield the best pattern of each sort, the simplest first."""
    are_times = (column.kinds <= MOMENTS or column.kinds == {Kind.TIME}) and column.type.kind is not Kind.TEXT
    # One time that becomes another, such as that of the build, is better told as a mapping.
    if are_times and len(times := measured(conflicts)) >= FEWEST_ROWS and len({each.a for each in times}) > 1:
        yield from _Times(column, times).patterns()


class _Times:
    def __init__(self, column: DifferingColumn, conflicts: Sequence[Measured]) -> None:
        self._column, self._conflicts = column, conflicts
        self._shifts = Counter(b - a for _, a, b in conflicts)
        self._whole = column.sides.coercion.decimal(column.sides.coercion.widest(Kind.INTEGER))

    def patterns(self) -> Iterator[Pattern]:
        for name in _COARSER:
            yield from (pattern for unit in _UNITS if (pattern := self._coarser(name, unit)))
        if self._column.kinds <= MOMENTS:
            yield from (pattern for unit in _CALENDAR_UNITS if (pattern := self._first_day(unit)))
            yield from self._zones()
        yield self._shift()

    def _coarser(self, name: str, unit_name: str) -> Pattern | None:
        unit = _UNITS[unit_name]
        near = [each for each in self._conflicts if abs(each.a - each.b) < unit and not (each.b - _ORIGIN) % unit]
        rows = frozenset(row for row, a, b in near if (a > b if name == "truncated" else 2 * abs(a - b) <= unit))
        if len(rows) < FEWEST_ROWS:
            return None
        misses = (b - (a - _ORIGIN) // unit * unit for row, a, b in self._conflicts if row not in rows)
        return Pattern(
            name=name,
            value=unit_name,
            words=f"is {name} to the {unit_name}",
            rows=rows,
            sql=partial(self._sql, _COARSER[name], origin=_ORIGIN, unit=unit),
            is_doubtful=could_be_chance(len(rows), runner_up(misses), len(self._conflicts)),
        )

    def _first_day(self, unit: str) -> Pattern | None:
        def first_day(seconds: Decimal) -> int:
            day = as_moment(seconds)
            return (EPOCH.replace(day.year, day.month if unit == "month" else 1) - EPOCH).days * _DAY

        def sql() -> exp.Expr:
            a_text, b_text = (self._column.dialect.values.text(*each) for each in (self._column.a, self._column.b))
            ending = _CALENDAR_UNITS[unit]
            slots = {"a_text": a_text, "b_text": b_text, "kept": 10 - len(ending), "ending": ending}
            return self._column.sql(_FIRST_DAY, **self._nanoseconds(day=_DAY), **slots)

        if sum(not each.b % _DAY for each in self._conflicts) < FEWEST_ROWS:
            return None
        misses = {row: b - first_day(a) for row, a, b in self._conflicts}
        rows = frozenset(row for row, miss in misses.items() if not miss)
        is_doubtful = could_be_chance(len(rows), runner_up(filter(None, misses.values())), len(misses))
        words = f"is truncated to the {unit}"
        return Pattern(name="truncated", value=unit, words=words, rows=rows, sql=sql, is_doubtful=is_doubtful)

    def _shift(self) -> Pattern:
        ((shift, hits),) = self._shifts.most_common(1)
        rival = runner_up(each for each in self._shifts.elements() if each != shift)
        return Pattern(
            name="time_shift",
            value=as_figure(shift),
            words=f"is {_length(abs(shift))} {'later' if shift > 0 else 'earlier'}",
            rows=frozenset(row for row, a, b in self._conflicts if b - a == shift),
            sql=partial(self._sql, "{b} - {a} = {shift}", shift=shift),
            is_doubtful=could_be_chance(hits, rival, len(self._conflicts)),
        )

    def _zones(self) -> Iterator[Pattern]:
        ((shift, _),) = self._shifts.most_common(1)
        if shift % 900 or abs(shift) >= _DAY:
            return
        other = max(shift - _HOUR, shift + _HOUR, key=self._shifts.__getitem__)
        # Where a zone has UTC in winter, only the rows of the summers differ.
        for shifts in ([{shift, other}] if self._shifts[other] else []) + ([{shift}] if abs(shift) == _HOUR else []):
            yield from filter(None, (self._zone(shifts, to_local=to_local) for to_local in (True, False)))

    def _zone(self, shifts: Collection[Decimal], *, to_local: bool) -> Pattern | None:
        """Find a zone that B has the local time of while A has UTC, or the reverse."""
        shifted = [(row, a, b) if to_local else (row, b, a) for row, a, b in self._conflicts if b - a in shifts]
        offsets = {row: Offset(math.floor(utc), int(local - utc)) for row, utc, local in shifted}
        if not (zone := find_zone(list(offsets.values()), is_from_local=not to_local)):
            return None
        return Pattern(
            name="time_shift",
            value=zone.name,
            words=f"is moved from {f'UTC to {zone.name} time' if to_local else f'{zone.name} time to UTC'}",
            rows=frozenset(row for row, offset in offsets.items() if zone.period_of(offset)),
            sql=partial(self._zone_sql, zone.periods, to_local=to_local),
        )

    def _zone_sql(self, spans: Sequence[ZonePeriod], *, to_local: bool) -> exp.Expr:
        """Spell out the zone's periods, since the warehouse may know other rules than the worker, or other names."""
        column, values = self._column, self._column.dialect.values
        utc, shift = (column.a, "{b} - {a} = {offset}") if to_local else (column.b, "{a} - {b} = {offset}")

        def within(span: ZonePeriod) -> exp.Expr:
            start, end = (values.constant(spell(Decimal(bound), utc.type.kind), utc.type) for bound in span[:2])
            return column.sql("{utc} >= {start} AND {utc} < {end}", utc=utc.value, start=start, end=end)

        offsets = sorted({span.offset for span in spans})
        return any_of(
            [
                exp.and_(self._sql(shift, offset=offset), any_of([within(s) for s in spans if s.offset == offset]))
                for offset in offsets
            ]
        )

    def _sql(self, template: str, **seconds: Decimal | int) -> exp.Expr:
        return self._column.sql(template, **self._nanoseconds(**seconds))

    def _nanoseconds(self, **seconds: Decimal | int) -> dict[str, exp.Expr]:
        """Return both values and these lengths in nanoseconds, as the slots of a template."""
        column, dialect = self._column, self._column.dialect
        a, b = (dialect.cast(dialect.comparison.since_epoch(*each), self._whole) for each in (column.a, column.b))
        lengths = {name: dialect.values.constant(str(int(each * 10**9)), self._whole) for name, each in seconds.items()}
        return {"a": a, "b": b, **lengths}


def _length(seconds: Decimal) -> str:
    if seconds % 1:
        return f"{seconds.normalize():,f} seconds"
    if seconds > _HOUR and seconds % _HOUR and not seconds % 900:
        return f"{(seconds / _HOUR).normalize():,f} hours"
    return spell_length(timedelta(seconds=int(seconds)))

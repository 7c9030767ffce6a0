"""Pair the two sides' rows in SQL, so that each key is one row with a status. Consumers select from that query.

The row has ``status``, ``a_rows``, ``b_rows``, ``common_rows`` (those of a repeated key that have an equal on the
other side) and the key's parts ``k0``, ``k1``... For the field at index 7 it has both values, ``a7`` and ``b7``, and
whether they differ, ``d7``. Included columns and carried flags keep their names.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, AlignedValue, B, aliased, own_column
from airflow_dbt_audit.compare.methods.drawn_keys import DRAWN_IN_PLACE, KEY_HASH, drawn_below
from airflow_dbt_audit.compare.methods.side_stats import KeyStats, fetch_key_stats
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.compare.values.tolerance import ToleranceCheck, is_float32
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

log = logging.getLogger(__name__)


class Status(IntEnum):
    IDENTICAL = 0
    MODIFIED = 1
    ADDED = 2
    REMOVED = 3
    #: The key repeats, and both sides have the same rows under it.
    REPEATED = 4
    REPEATED_CONFLICT = 5


#: Repeated keys whose rows differ come first, since samples are taken in this order.
REPEATS = (Status.REPEATED_CONFLICT, Status.REPEATED)
#: A reader gives the SQL for a value on one side of a pair.
_Reader = Callable[[int, AlignedValue], exp.Expr]

STATUS_CODES = {status.name.lower(): int(status) for status in Status}
_JOINED_STATUS = """
CASE WHEN {b_key} IS NULL THEN {removed} WHEN {a_key} IS NULL THEN {added}
  WHEN {differs} THEN {modified} ELSE {identical} END
"""
_FULL_JOIN = "SELECT {joined} FROM {a} AS a FULL JOIN {b} AS b ON {on}"
_HALF = "SELECT * FROM {rows} AS whole WHERE {half}"
_GROUPED_STATUS = """
CASE WHEN SUM(in_a) > 1 OR SUM(in_b) > 1
    THEN CASE WHEN MAX(ABS(in_a - in_b)) = 0 THEN {repeated} ELSE {repeated_conflict} END
  WHEN SUM(in_b) = 0 THEN {removed} WHEN SUM(in_a) = 0 THEN {added} WHEN {differs} THEN {modified} ELSE {identical} END
"""
_UNKEYED = """
SELECT CASE WHEN in_a > in_b THEN {removed} WHEN in_a < in_b THEN {added} ELSE {identical} END AS status,
  in_a AS a_rows, in_b AS b_rows, LEAST(in_a, in_b) AS common_rows, {keys}
FROM {rows} AS distinct_rows
"""
# Postgres would add up wider integers as decimals, which is several times slower.
_DISTINCT_ROWS = """
SELECT CAST(SUM(from_a) AS INT) AS in_a, CAST(SUM(1 - from_a) AS INT) AS in_b, {kept}
FROM {rows} AS stacked GROUP BY {values}
"""


def pair_rows(sides: AlignedSides) -> "PairedRows":
    """Check the key, and return the cheapest pairing that is right for it."""
    stats = fetch_key_stats(sides)
    log.info("A has %s rows and B has %s. Pairing them.", f"{stats.rows.a:,}", f"{stats.rows.b:,}")
    if not stats.is_unique:
        return (PairedRows if sides.keys else _WholeRows)(sides, stats)
    if sides.plan.joins_in_halves:
        sides.warehouse.execute(str(sides.dialect.comparison.halves_tuning))
    return _JoinedRows(sides, stats)


def _measured(sides: AlignedSides) -> Iterator[tuple[int, tuple[ToleranceCheck, AlignedValue]]]:
    """Yield each field whose shared type cannot serve to apply its tolerance, with the numbers to subtract instead."""
    for index, field in enumerate(sides.plan.fields):
        a, b = sides.raw(A, index), sides.raw(B, index)
        if field.tolerance and (sides.values[index].type.kind is Kind.TEXT or is_float32(a.type) or is_float32(b.type)):
            check = ToleranceCheck(sides.dialect, field.tolerance, a, b)
            a, b = check.measures
            yield index, (check, AlignedValue(f"m{index}", (a.value, b.value), a.type))


class PairedRows:
    """These rows are paired by a key that may be NULL or repeat. They are grouped, so that they cannot multiply."""

    def __init__(
        self,
        sides: AlignedSides,
        stats: KeyStats,
        included: Sequence[AlignedValue] = (),
        flags: Sequence[AlignedValue] = (),
    ) -> None:
        self.sides, self.stats, self.included, self._flags = sides, stats, included, flags
        self._template, self._sql = sides.dialect.template, sides.dialect.comparison
        self._measured = dict(_measured(sides))
        self._compared = [*sides.values, *(measure for _, measure in self._measured.values())]
        key_hash = AlignedValue(KEY_HASH, (own_column(KEY_HASH),) * 2, sides.coercion.widest(Kind.INTEGER))
        self._key_hash = [key_hash] if sides.has_key_hashes else []

    def including(self, columns: Sequence[AlignedValue]) -> "PairedRows":
        """Return the same pairs, with further columns of B that are not compared."""
        return type(self)(self.sides, self.stats, columns)

    def carrying(self, flags: Sequence[AlignedValue]) -> "PairedRows":
        """Return the same pairs, with a column for each flag that is positive if any row of the key has it."""
        return type(self)(self.sides, self.stats, self.included, flags)

    def query(self, indexes: Sequence[int]) -> exp.Expr:
        """Return a query in brackets with a row for each key, which has the fields at these indexes."""
        return self._sql.rendered(self._pairs(indexes))

    @property
    def keys(self) -> list[AlignedValue]:
        """Return the values that ``k0``, ``k1``... hold."""
        return self.sides.keys

    def is_drawn(self) -> exp.Expr:
        """Write the condition that a pair is in a fixed sample of all keys. Each method has all of that sample."""
        rows = max(self.stats.rows.a, self.stats.rows.b)
        if self._key_hash:
            return own_column(KEY_HASH) < drawn_below(self.sides.plan, rows)
        if (one_in := rows // DRAWN_IN_PLACE + 1) == 1:
            return exp.true()
        key_hash = self._sql.quick_hash([own_column(f"k{number}") for number in range(len(self.keys))])
        # Unlike a remainder, a range cannot fail, and so DuckDB applies it before it computes the pairs' other columns.
        return self._template("{hash} BETWEEN 0 AND {bound}", hash=key_hash, bound=(2**64 - 1) // one_in)

    def batches(self) -> list[range]:
        """Split the fields' indexes into runs of as many as one statement can take."""
        count, size = len(self.sides.values), self._sql.batch_columns
        return [range(start, min(start + size, count)) for start in range(0, count, size)]

    def present_in_a(self, index: int) -> exp.Expr:
        """Return an aggregate over pairs that counts their rows in A that have a value."""
        return self.sides.dialect.cast(exp.Sum(this=own_column(f"n{index}")), Kind.INTEGER)

    def _pairs(self, indexes: Sequence[int]) -> exp.Expr:
        def read(side: int, value: AlignedValue) -> exp.Expr:
            has_row = exp.GT(this=own_column(("in_a", "in_b")[side]), expression=exp.Literal.number(0))
            return self._sql.only_value(exp.Case(ifs=[exp.If(this=has_row, true=value.column())]), value.type)

        keys = [value.column() for value in self.keys]
        status = self._template(_GROUPED_STATUS, differs=self._any_differs(read), **STATUS_CODES)
        counts = [self._template(f"SUM({rows})") for rows in ("in_a", "in_b", "LEAST(in_a, in_b)")]
        present = "SUM(CASE WHEN {value} IS NULL THEN 0 ELSE in_a END)"
        outputs = self._outputs([status, *counts], keys, indexes, read)
        outputs += [aliased(self._sql.fill(present, self.sides.values[at].column()), f"n{at}") for at in indexes]
        outputs += self._any_flags()
        query = "SELECT {outputs} FROM {rows} AS distinct_rows GROUP BY {keys}"
        return self._template(query, outputs=outputs, rows=self.distinct_rows, keys=keys)

    @cached_property
    def distinct_rows(self) -> exp.Expr:
        """Select each different row once, with how often either side has it."""
        carried = [*self.included, *self._key_hash]
        selected = [*self._compared, *carried, *self._flags]
        a, b = (self.sides.select(side, selected, aliased(exp.Literal.number(1 - side), "from_a")) for side in (A, B))
        values = [value.column() for value in self._compared]
        kept = values + [aliased(self._sql.only_value(each.column(), each.type), each.name) for each in carried]
        kept += self._any_flags()
        stacked = self._template("SELECT * FROM {a} AS a UNION ALL SELECT * FROM {b} AS b", a=a, b=b)
        return self._sql.rendered(self._template(_DISTINCT_ROWS, kept=kept, rows=stacked, values=values))

    def _any_flags(self) -> list[exp.Expr]:
        return [aliased(exp.Max(this=flag.column()), flag.name) for flag in self._flags]

    def _outputs(
        self, status_and_counts: Sequence[exp.Expr], keys: Sequence[exp.Expr], indexes: Sequence[int], read: _Reader
    ) -> list[exp.Expr]:
        outputs = list(map(aliased, status_and_counts, ["status", "a_rows", "b_rows", "common_rows"]))
        outputs += [aliased(key, f"k{number}") for number, key in enumerate(keys)]
        for index in indexes:
            value = self.sides.values[index]
            outputs += [aliased(read(A, value), f"a{index}"), aliased(read(B, value), f"b{index}")]
            outputs.append(aliased(self._differs(index, read), f"d{index}"))
        for value in self._key_hash:
            outputs.append(aliased(exp.Coalesce(this=read(A, value), expressions=[read(B, value)]), value.name))
        return outputs + [aliased(read(B, value), value.name) for value in self.included]

    def _any_differs(self, read: _Reader) -> exp.Expr:
        indexes = set(range(len(self.sides.values))) - set(self.sides.plan.key_indexes)
        return self._sql.rendered(any_of([self._differs(index, read) for index in sorted(indexes)]))

    def _differs(self, index: int, read: _Reader) -> exp.Expr:
        value = self.sides.values[index]
        distinct = exp.Paren(this=exp.NullSafeNEQ(this=read(A, value), expression=read(B, value)))
        if not (tolerance := self.sides.plan.fields[index].tolerance):
            return distinct
        if index in self._measured:
            check, measure = self._measured[index]
            near = check.holds(read(A, measure), read(B, measure))
        else:
            a, b = (Typed(read(side, value), value.type) for side in (A, B))
            check = ToleranceCheck(self.sides.dialect, tolerance, a, b)
            near = check.holds(*(self._sql.rendered(each.value) for each in check.measures))
        differs = self._template("{distinct} AND NOT COALESCE({near}, FALSE)", distinct=distinct, near=near)
        return self._sql.rendered(differs)


class _JoinedRows(PairedRows):
    """These rows are paired by a key that is known to be unique and never NULL."""

    def present_in_a(self, index: int) -> exp.Expr:
        return self._sql.count_values(own_column(f"a{index}"), self.sides.values[index].type)

    @cached_property
    def _parts(self) -> list[tuple[exp.Expr, ...]]:
        """Select A's and B's rows for each join."""
        both = [*self._compared, *self._key_hash, *self._flags]
        wholes = self.sides.select(A, both), self.sides.select(B, [*both, *self.included])
        if not self.sides.plan.joins_in_halves:
            return [wholes]
        return [tuple(self._template(_HALF, rows=rows, half=half) for rows in wholes) for half in self._halves()]

    def _halves(self) -> list[exp.Expr]:
        """Write two conditions of which each key meets one. A range is cheaper than a hash, and can use an index."""
        position, middle = self.keys[0].column(), self.stats.middle_key
        if middle is None:
            key_hash = self._sql.quick_hash([key.column() for key in self.keys])
            return [key_hash < 0, key_hash >= 0]
        return [position < middle, position >= middle]

    def _pairs(self, indexes: Sequence[int]) -> exp.Expr:
        on = exp.and_(*(key.column("a").eq(key.column("b")) for key in self.keys))
        joined = self._joined_outputs(indexes)
        joins = [self._template(_FULL_JOIN, joined=joined, a=a, b=b, on=on) for a, b in self._parts]
        return exp.union(*joins, distinct=False, copy=False) if len(joins) > 1 else joins[0]

    def _joined_outputs(self, indexes: Sequence[int]) -> list[exp.Expr]:
        def read(side: int, value: AlignedValue) -> exp.Expr:
            return value.column("ab"[side])

        a_key, b_key = read(A, self.keys[0]), read(B, self.keys[0])
        status = self._template(
            _JOINED_STATUS, a_key=a_key, b_key=b_key, differs=self._any_differs(read), **STATUS_CODES
        )
        counts = [self._sql.fill("CASE WHEN {value} IS NULL THEN 0 ELSE 1 END", key) for key in (a_key, b_key)]
        keys = [exp.Coalesce(this=read(A, key), expressions=[read(B, key)]) for key in self.keys]
        either = "COALESCE({a}, 0) + COALESCE({b}, 0)"
        flags = [aliased(self._template(either, a=read(A, each), b=read(B, each)), each.name) for each in self._flags]
        return self._outputs([status, *counts, exp.Literal.number(0)], keys, indexes, read) + flags


class _WholeRows(PairedRows):
    """Without a key, each different row is its own key, and its status tells which side has it more often."""

    @property
    def keys(self) -> list[AlignedValue]:
        return self.sides.values

    def batches(self) -> list[range]:
        return [range(0)]

    def _pairs(self, indexes: Sequence[int]) -> exp.Expr:
        keys = [aliased(value.column(), f"k{number}") for number, value in enumerate(self.keys)]
        keys += [value.column() for value in (*self._key_hash, *self._flags)]
        return self._template(_UNKEYED, keys=keys, rows=self.distinct_rows, **STATUS_CODES)

"""The SQL that brings the two sides' rows together, so that each key is one row with a status.

That row has ``status``, ``a_rows``, ``b_rows``, ``common_rows`` (those of a repeated key that have an equal on the
other side) and the key's parts ``k0``, ``k1``... For each wanted field it has both values, ``a7`` and ``b7``, and
whether they differ, ``d7``. Attributes keep their names.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, Aligned, B, Slot, own_column
from airflow_dbt_audit.compare.planning.side_queries import Typed
from airflow_dbt_audit.compare.values.tolerance import Nearness
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.comparison import any_of


class Status(IntEnum):
    IDENTICAL = 0
    MODIFIED = 1
    ADDED = 2
    REMOVED = 3
    #: The key repeats, and both sides have the same rows under it.
    REPEATED = 4
    REPEATED_CONFLICT = 5


#: Gives a slot's value on one side of a pair.
Reader = Callable[[int, Slot], exp.Expr]

_CODES = {status.name.lower(): int(status) for status in Status}
_JOINED_STATUS = """
CASE WHEN {b_key} IS NULL THEN {removed} WHEN {a_key} IS NULL THEN {added}
  WHEN {differs} THEN {modified} ELSE {identical} END
"""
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


class Pairing:
    """Pairs rows by a key that may be NULL or repeat. Rows are grouped, never joined, so they cannot multiply."""

    def __init__(self, data: Aligned, attributes: Sequence[Slot] = ()) -> None:
        self.data, self.attributes = data, attributes
        self._template, self._sql = data.dialect.template, data.dialect.comparison
        self._compared = [*data.values, *data.measures.values()]

    @property
    def keys(self) -> list[Slot]:
        """What ``k0``, ``k1``... hold."""
        return self.data.keys

    def batches(self) -> list[range]:
        """The fields' places, in runs of as many as one statement can take."""
        count, size = len(self.data.values), self._sql.batch_columns
        return [range(start, min(start + size, count)) for start in range(0, count, size)]

    def present_in_a(self, place: int) -> exp.Expr:
        """An aggregate over pairs: how many of their rows in A have a value."""
        return self.data.dialect.cast(exp.Sum(this=own_column(f"n{place}")), Kind.INTEGER)

    def pairs(self, places: Sequence[int]) -> exp.Expr:
        """A row for each key."""

        def read(side: int, slot: Slot) -> exp.Expr:
            has_row = exp.GT(this=own_column(("in_a", "in_b")[side]), expression=exp.Literal.number(0))
            return self._sql.only_value(exp.Case(ifs=[exp.If(this=has_row, true=slot.of())]), slot.type)

        keys = [slot.of() for slot in self.keys]
        status = self._template(_GROUPED_STATUS, differs=self._any_differs(read), **_CODES)
        counts = [self._template(f"SUM({rows})") for rows in ("in_a", "in_b", "LEAST(in_a, in_b)")]
        present = "SUM(CASE WHEN {value} IS NULL THEN 0 ELSE in_a END)"
        outputs = self._outputs(status, counts, keys, places, read)
        outputs += [_named(self._sql.fill(present, self.data.values[at].of()), f"n{at}") for at in places]
        query = "SELECT {outputs} FROM {rows} AS distinct_rows GROUP BY {keys}"
        return self._template(query, outputs=outputs, rows=self._distinct_rows, keys=keys)

    @cached_property
    def _distinct_rows(self) -> exp.Expr:
        """Each different row once, with how often either side has it."""
        slots = [*self._compared, *self.attributes]
        a, b = (self.data.select(side, slots, _named(exp.Literal.number(1 - side), "from_a")) for side in (A, B))
        values = [slot.of() for slot in self._compared]
        kept = [*values, *(_named(self._sql.only_value(slot.of(), slot.type), slot.name) for slot in self.attributes)]
        stacked = self._template("SELECT * FROM {a} AS a UNION ALL SELECT * FROM {b} AS b", a=a, b=b)
        return self._sql.sealed(self._template(_DISTINCT_ROWS, kept=kept, rows=stacked, values=values))

    def _outputs(
        self,
        status: exp.Expr,
        counts: Sequence[exp.Expr],
        keys: Sequence[exp.Expr],
        places: Sequence[int],
        read: Reader,
    ) -> list[exp.Expr]:
        outputs = list(map(_named, [status, *counts], ["status", "a_rows", "b_rows", "common_rows"]))
        outputs += [_named(key, f"k{number}") for number, key in enumerate(keys)]
        for place in places:
            slot = self.data.values[place]
            outputs += [_named(read(A, slot), f"a{place}"), _named(read(B, slot), f"b{place}")]
            outputs.append(_named(self._differs(place, read), f"d{place}"))
        return outputs + [_named(read(B, slot), slot.name) for slot in self.attributes]

    def _any_differs(self, read: Reader) -> exp.Expr:
        places = set(range(len(self.data.values))) - set(self.data.plan.key_places)
        return self._sql.sealed(any_of([self._differs(place, read) for place in sorted(places)]))

    def _differs(self, place: int, read: Reader) -> exp.Expr:
        slot = self.data.values[place]
        distinct = exp.Paren(this=exp.NullSafeNEQ(this=read(A, slot), expression=read(B, slot)))
        if not (tolerance := self.data.plan.fields[place].tolerance):
            return distinct
        if measure := self.data.measures.get(place):
            near = self.data.nearness[place].holds(read(A, measure), read(B, measure))
        else:
            nearness = Nearness(self.data.dialect, tolerance, *(Typed(read(side, slot), slot.type) for side in (A, B)))
            near = nearness.holds(*(self._sql.sealed(each.value) for each in nearness.measures))
        differs = self._template("{distinct} AND NOT COALESCE({near}, FALSE)", distinct=distinct, near=near)
        return self._sql.sealed(differs)


class JoinPairing(Pairing):
    """Pairs rows by a key that is known to be unique and never NULL."""

    def present_in_a(self, place: int) -> exp.Expr:
        return self._sql.count_values(own_column(f"a{place}"), self.data.values[place].type)

    @cached_property
    def _sides(self) -> tuple[exp.Expr, exp.Expr]:
        return self.data.select(A, self._compared), self.data.select(B, [*self._compared, *self.attributes])

    def pairs(self, places: Sequence[int]) -> exp.Expr:
        a, b = self._sides
        on = exp.and_(*(key.of("a").eq(key.of("b")) for key in self.keys))
        joined = self._joined_outputs(places)
        if self._sql.has_fast_full_join:
            return self._template(
                "SELECT {joined} FROM {a} AS a FULL JOIN {b} AS b ON {on}", joined=joined, a=a, b=b, on=on
            )
        return self._template(
            "SELECT {joined} FROM {a} AS a LEFT JOIN {b} AS b ON {on} UNION ALL "
            "SELECT {added} FROM {b} AS b WHERE NOT EXISTS (SELECT 1 FROM {a_keys} AS a WHERE {on})",
            joined=joined,
            added=self._added_outputs(places),
            a=a,
            b=b,
            a_keys=self.data.select(A, self.keys),
            on=on,
        )

    def _joined_outputs(self, places: Sequence[int]) -> list[exp.Expr]:
        def read(side: int, slot: Slot) -> exp.Expr:
            return slot.of("ab"[side])

        a_key, b_key = read(A, self.keys[0]), read(B, self.keys[0])
        status = self._template(_JOINED_STATUS, a_key=a_key, b_key=b_key, differs=self._any_differs(read), **_CODES)
        counts = [self._sql.fill("CASE WHEN {value} IS NULL THEN 0 ELSE 1 END", key) for key in (a_key, b_key)]
        keys = [exp.Coalesce(this=read(A, key), expressions=[read(B, key)]) for key in self.keys]
        return self._outputs(status, [*counts, exp.Literal.number(0)], keys, places, read)

    def _added_outputs(self, places: Sequence[int]) -> list[exp.Expr]:
        def read(side: int, slot: Slot) -> exp.Expr:
            return slot.of("b") if side == B else self.data.dialect.cast(exp.null(), slot.type)

        status, *counts = map(exp.Literal.number, (int(Status.ADDED), 0, 1, 0))
        return self._outputs(status, counts, [key.of("b") for key in self.keys], places, read)


class MultisetPairing(Pairing):
    """Without a key, each different row is its own key, and its status tells which side has it more often."""

    @property
    def keys(self) -> list[Slot]:
        return self.data.values

    def batches(self) -> list[range]:
        return [range(0)]

    def pairs(self, places: Sequence[int]) -> exp.Expr:
        keys = [_named(slot.of(), f"k{number}") for number, slot in enumerate(self.keys)]
        return self._template(_UNKEYED, keys=keys, rows=self._distinct_rows, **_CODES)


def _named(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.Identifier(this=name))

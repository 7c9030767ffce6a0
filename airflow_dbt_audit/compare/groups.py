"""One statement that sums up the pairs: a group for each sampled key, and one for the rest of each status."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.aligned import Slot
from airflow_dbt_audit.compare.pairing import Pairing, Status
from airflow_dbt_audit.compare.values import MAX_SAMPLE_CHARACTERS
from airflow_dbt_audit.core.types import Kind

#: About this many identical rows go on to be ranked, so that some can be shown. All others are dropped at once.
_IDENTICAL_CANDIDATES = 5_000
_SHARDS = 1024

_GROUPS = """
SELECT status, sample_number, COUNT(*) AS keys_found, SUM(a_rows) AS a_total, SUM(b_rows) AS b_total,
  SUM(common_rows) AS common_total, SUM(GREATEST(a_rows, b_rows)) AS larger_total, {counters} AS counters,
  MAX(CASE WHEN sample_number > 0 THEN {texts} END) AS texts
FROM {numbered} AS numbered GROUP BY status, sample_number
"""
_NUMBERED = "SELECT *, CASE WHEN {is_sampled} THEN place ELSE 0 END AS sample_number FROM {ranked} AS ranked"
_COUNTERS = (
    "COUNT({b})",
    "COUNT(CASE WHEN {a} IS NULL AND {b} IS NULL THEN 1 END)",
    "COUNT(CASE WHEN {differs} THEN 1 END)",
)


class Counters(NamedTuple):
    """One field over a group's keys. A side that lacks the key counts as NULL here."""

    present_in_a: int
    present_in_b: int
    both_null: int
    differing: int


@dataclass
class Group:
    """Keys of one status: a single one that is shown, or with ``sample_number`` 0 all that are not."""

    status: Status
    sample_number: int
    keys: int
    a_rows: int
    b_rows: int
    common_rows: int
    #: For each key, the rows of the side that has more.
    larger_rows: int
    #: The texts of a sampled key's parts.
    key: Sequence[str | None] = ()
    #: Both by the field's place.
    counters: dict[int, Counters] = field(default_factory=dict)
    texts: dict[int, Sequence[str | None]] = field(default_factory=dict)


def fetch_groups(pairing: Pairing, *, sample_limit: int, row_count: int) -> list[Group]:
    """All keys that are not identical, and a few that are, in order of status and key."""
    groups: dict[tuple[int, int], Group] = {}
    for places in pairing.batches():
        query = _GroupsQuery(pairing, sample_limit).build(places, row_count)
        for status, number, *totals, counters, texts in pairing.data.fetch(query):
            keys, a_rows, b_rows, common_rows, larger_rows = map(int, totals)
            found = Group(Status(status), number, keys, a_rows, b_rows, common_rows, larger_rows)
            group = groups.setdefault((status, number), found)
            group.counters.update(zip(places, map(Counters._make, _runs(json.loads(counters), 4)), strict=True))
            if number:
                spelt = json.loads(texts)
                group.key = spelt[: len(pairing.keys)]
                group.texts.update(zip(places, _runs(spelt[len(pairing.keys) :], 2), strict=True))
    return [groups[found] for found in sorted(groups)]


def _runs(items: Sequence, length: int) -> list[Sequence]:
    return [items[start : start + length] for start in range(0, len(items), length)]


class _GroupsQuery:
    def __init__(self, pairing: Pairing, sample_limit: int) -> None:
        self._pairing, self._limit, self._data = pairing, sample_limit, pairing.data
        self._dialect, self._sql = self._data.dialect, self._data.dialect.comparison
        self._template = self._dialect.template
        self._keys = [exp.column(f"k{number}") for number in range(len(pairing.keys))]

    def build(self, places: Sequence[int], row_count: int) -> exp.Expr:
        kept = self._template("status <> {identical}", identical=int(Status.IDENTICAL))
        if self._limit:
            kept = kept.or_(self._shard(row_count // _IDENTICAL_CANDIDATES + 1).eq(0))
        pairs = self._template(
            "SELECT * FROM {pairs} AS pairs WHERE {kept}", pairs=self._pairing.pairs(places), kept=kept
        )
        counters = [counter for place in places for counter in self._counters(place)]
        return self._template(
            _GROUPS,
            counters=self._sql.packed(counters) if counters else "[]",
            texts=self._sql.packed(self._texts(places)) if self._limit else "[]",
            numbered=self._numbered(pairs),
        )

    def _counters(self, place: int) -> list[exp.Expr]:
        a, b, differs = (exp.column(f"{letter}{place}") for letter in "abd")
        present_in_a = self._dialect.cast(self._pairing.present_in_a(place), Kind.INTEGER)
        return [present_in_a, *(self._template(counter, a=a, b=b, differs=differs) for counter in _COUNTERS)]

    def _texts(self, places: Sequence[int]) -> list[exp.Expr]:
        values = self._data.values
        masked = {slot.name for slot, each in zip(values, self._data.plan.fields, strict=True) if each.is_masked}
        wanted: list[tuple[exp.Expr, Slot]] = list(zip(self._keys, self._pairing.keys, strict=True))
        wanted += [(exp.column(f"{side}{place}"), values[place]) for place in places for side in "ab"]
        cut = "SUBSTRING({text}, 1, {length})"
        # A masked value never leaves the warehouse.
        return [
            self._dialect.cast(exp.null(), Kind.TEXT)
            if slot.name in masked
            else self._template(cut, text=self._sql.text(value, slot.type), length=MAX_SAMPLE_CHARACTERS + 1)
            for value, slot in wanted
        ]

    def _numbered(self, pairs: exp.Expr) -> exp.Expr:
        """Number the first keys of each status, and give all others 0."""
        if not self._limit:
            return self._template("SELECT *, 0 AS sample_number FROM {pairs} AS kept", pairs=pairs)
        is_sampled = exp.column("place") <= self._limit
        if not self._sql.is_distributed:
            return self._template(_NUMBERED, is_sampled=is_sampled, ranked=self._ranked(pairs, "place"))
        # No machine has to sort all keys of a status: only the first of each shard meet for the final round.
        is_finalist = exp.column("shard_place") <= self._limit
        heats = self._ranked(pairs, "shard_place", self._shard(_SHARDS))
        final = self._template(
            "CASE WHEN {yes} THEN NULL ELSE {shard} END", yes=is_finalist, shard=self._shard(_SHARDS)
        )
        return self._template(
            _NUMBERED, is_sampled=is_sampled.and_(is_finalist), ranked=self._ranked(heats, "place", final)
        )

    def _ranked(self, rows: exp.Expr, name: str, *shard: exp.Expr) -> exp.Expr:
        order = exp.Order(expressions=[exp.Ordered(this=key.copy(), nulls_first=False) for key in self._keys])
        place = exp.Window(this=exp.RowNumber(), partition_by=[exp.column("status"), *shard], order=order, over="OVER")
        return self._template("SELECT *, {place} FROM {rows} AS unranked", place=place.as_(name), rows=rows)

    def _shard(self, count: int) -> exp.Expr:
        return self._template(
            "MOD({hash}, {count})", hash=self._template(self._sql.scatter, values=self._keys), count=count
        )

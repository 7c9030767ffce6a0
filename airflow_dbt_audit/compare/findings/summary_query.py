"""One statement that sums up the pairs: a group for each sampled key, and one for the rest of each status."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.findings.display import MAX_SAMPLE_CHARACTERS
from airflow_dbt_audit.compare.methods.aligned import Slot, own_column
from airflow_dbt_audit.compare.methods.pairing import Pairing, Status
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import ConnectionLostError, InputError

#: About this many identical rows go on to be ranked, so that some can be shown. All others are dropped at once.
_IDENTICAL_CANDIDATES = 5_000
_SHARDS = 1024
#: Every statement reads all columns, so a comparison is not split into parts smaller than this.
_FEWEST_COLUMNS = 100

_GROUPS = """
SELECT status, sample_number, COUNT(*) AS keys_found, SUM(a_rows) AS a_total, SUM(b_rows) AS b_total,
  SUM(common_rows) AS common_total, SUM(GREATEST(a_rows, b_rows)) AS larger_total, {counters} AS counters,
  MAX(CASE WHEN sample_number > 0 THEN {texts} END) AS texts
FROM {numbered} AS numbered GROUP BY status, sample_number
"""
_NUMBERED = "SELECT *, CASE WHEN {is_sampled} THEN place ELSE 0 END AS sample_number FROM {ranked} AS ranked"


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
    statements = _GroupsQuery(pairing, sample_limit, row_count).statements
    for places, sql in (statement for batch in pairing.batches() for statement in statements(batch)):
        rows = pairing.data.warehouse.fetch(sql)
        if places.start and {row[:3] for row in rows} != {(*at, group.keys) for at, group in groups.items()}:
            raise rows_changed()
        for status, number, *totals, counters, texts in rows:
            keys, a_rows, b_rows, common_rows, larger_rows = map(int, totals)
            found = Group(Status(status), number, keys, a_rows, b_rows, common_rows, larger_rows)
            group = groups.setdefault((status, number), found)
            group.counters.update(zip(places, map(Counters._make, batches(json.loads(counters), 4)), strict=True))
            if number:
                spelt = json.loads(texts)
                group.key = spelt[: len(pairing.keys)]
                group.texts.update(zip(places, batches(spelt[len(pairing.keys) :], 2), strict=True))
    return [groups[found] for found in sorted(groups)]


def rows_changed() -> ConnectionLostError:
    """For statements that contradict each other, as they can where the engine gives them no common snapshot."""
    return ConnectionLostError(
        "The rows changed while they were compared, so there is no verdict. Run again when nothing writes "
        "to them, and use no query or key whose rows differ from one run to the next."
    )


class _GroupsQuery:
    def __init__(self, pairing: Pairing, sample_limit: int, row_count: int) -> None:
        self._row_count = row_count
        self._pairing, self._limit, self._data = pairing, sample_limit, pairing.data
        self._dialect, self._sql = self._data.dialect, self._data.dialect.comparison
        self._template = self._dialect.template
        self._keys = [own_column(f"k{number}") for number in range(len(pairing.keys))]

    def statements(self, places: range) -> Iterator[tuple[range, str]]:
        """One statement for these fields, or as few as fit the warehouse's limit on a statement's length."""
        sql, most = self._dialect.render(self._build(places)), self._dialect.storage.max_statement_bytes
        if len(sql.encode()) <= most:
            yield places, sql
        elif len(places) <= _FEWEST_COLUMNS:
            raise InputError(
                f"The comparison does not fit in a statement of {most:,} bytes. Compare fewer columns at a time, "
                "or put long queries in views."
            )
        else:
            yield from self.statements(places[: len(places) // 2])
            yield from self.statements(places[len(places) // 2 :])

    def _build(self, places: Sequence[int]) -> exp.Expr:
        kept = self._template("status <> {identical}", identical=int(Status.IDENTICAL))
        if self._limit:
            kept = kept.or_(self._shard(self._row_count // _IDENTICAL_CANDIDATES + 1).eq(0))
        pairs = self._template(
            "SELECT * FROM {pairs} AS pairs WHERE {kept}",
            pairs=self._sql.sealed(self._pairing.pairs(places)),
            kept=kept,
        )
        counters = [counter for place in places for counter in self._counters(place)]
        return self._template(
            _GROUPS,
            counters=self._sql.packed(counters) if counters else "[]",
            texts=self._sql.packed(self._texts(places)) if self._limit else "[]",
            numbered=self._numbered(pairs),
        )

    def _counters(self, place: int) -> list[exp.Expr]:
        a, b, differs = (f"{letter}{place}" for letter in "abd")
        both_null = exp.Is(this=exp.Coalesce(this=own_column(a), expressions=[own_column(b)]), expression=exp.null())
        counts = [
            exp.Count(this=exp.Case(ifs=[exp.If(this=met, true=exp.Literal.number(1))]))
            for met in (both_null, own_column(differs))
        ]
        in_b = self._sql.count_values(own_column(b), self._data.values[place].type)
        return [self._pairing.present_in_a(place), in_b, *counts]

    def _texts(self, places: Sequence[int]) -> list[exp.Expr]:
        values = self._data.values
        masked = {slot.name for slot, each in zip(values, self._data.plan.fields, strict=True) if each.is_masked}
        wanted: list[tuple[exp.Expr, Slot]] = list(zip(self._keys, self._pairing.keys, strict=True))
        wanted += [(own_column(f"{side}{place}"), values[place]) for place in places for side in "ab"]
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
        return self._template("MOD({hash}, {count})", hash=self._sql.scatter(self._keys), count=count)

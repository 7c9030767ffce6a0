"""One statement sums up the paired rows: it gives a group for each sampled key, and one for the rest of each status."""

import json
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import AlignedSides, AlignedValue, fetch_named, own_column, rows_changed
from airflow_dbt_audit.compare.methods.display import MAX_SAMPLE_CHARACTERS
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows, Status
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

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


class FieldCounts(NamedTuple):
    """These count one field over a group's keys. A side that lacks the key counts as NULL here."""

    present_in_a: int = 0
    present_in_b: int = 0
    both_null: int = 0
    differing: int = 0


class Group(NamedTuple):
    """A group has keys of one status: a single one that is shown, or with ``sample_number`` 0 all that are not."""

    status: Status
    sample_number: int
    keys: int
    a_rows: int
    b_rows: int
    common_rows: int
    #: This adds up, for each key, the rows of the side that has more.
    larger_rows: int
    #: This has an entry for each field.
    counts: Sequence[FieldCounts]
    #: A sampled key has the texts of its parts, and of each field in A and in B.
    key: Sequence[str | None]
    a_texts: Sequence[str | None]
    b_texts: Sequence[str | None]


def fetch_groups(paired: PairedRows) -> list[Group]:
    """Return all keys that are not identical, and a few that are, in order of status and key."""
    query = _GroupsQuery(paired)
    answers = [answer for batch in paired.batches() for answer in query.fetch(batch)]
    if len({tuple((row.status, row.sample_number, row.keys_found) for row in rows) for rows in answers}) > 1:
        raise rows_changed()
    return [_group(rows, len(paired.keys)) for rows in zip(*answers, strict=True)]


def _group(rows: Sequence[SimpleNamespace], key_parts: int) -> Group:
    """Put one group together from its row in each statement, since a wide table's fields take several."""
    first, texts = rows[0], [json.loads(row.texts or "[]") for row in rows]
    values = [text for each in texts for text in each[key_parts:]]
    return Group(
        status=Status(first.status),
        sample_number=first.sample_number,
        keys=int(first.keys_found),
        a_rows=int(first.a_total),
        b_rows=int(first.b_total),
        common_rows=int(first.common_total),
        larger_rows=int(first.larger_total),
        counts=[FieldCounts(*counts) for row in rows for counts in batches(json.loads(row.counters), 4)],
        key=texts[0][:key_parts],
        a_texts=values[0::2],
        b_texts=values[1::2],
    )


def shown_texts(sides: AlignedSides, columns: Mapping[str, AlignedValue]) -> list[exp.Expr]:
    """Return the SQL for what a sample shows of each column, given the value that it holds."""
    texts = (sides.shown(name, value) for name, value in columns.items())
    return [sides.dialect.template("SUBSTRING({text}, 1, {n})", text=x, n=MAX_SAMPLE_CHARACTERS + 1) for x in texts]


class _GroupsQuery:
    def __init__(self, paired: PairedRows) -> None:
        self._paired, self._sides, self._limit = paired, paired.sides, paired.sides.plan.arguments.sample_limit
        self._template, self._sql = self._sides.dialect.template, self._sides.dialect.comparison
        self._keys = [own_column(f"k{number}") for number in range(len(paired.keys))]

    def fetch(self, indexes: range) -> Iterator[list[SimpleNamespace]]:
        """Yield the rows of one statement for these fields, or of as few as fit the limit on a statement's length."""
        query, dialect = self._build(indexes), self._sides.dialect
        sql, most = dialect.render(query), dialect.storage.max_statement_bytes
        if len(sql.encode()) <= most:
            yield sorted(
                fetch_named(self._sides.warehouse, query, sql), key=lambda row: (row.status, row.sample_number)
            )
        elif len(indexes) <= _FEWEST_COLUMNS:
            raise InputError(
                f"The comparison does not fit in a statement of {most:,} bytes. Compare fewer columns at a time, "
                "or put long queries in views."
            )
        else:
            yield from self.fetch(indexes[: len(indexes) // 2])
            yield from self.fetch(indexes[len(indexes) // 2 :])

    def _build(self, indexes: Sequence[int]) -> exp.Query:
        kept = self._template("status <> {identical}", identical=int(Status.IDENTICAL))
        if self._limit:
            # Only a few identical rows go on to be ranked, so that some can be shown.
            kept = kept.or_(self._paired.is_drawn())
        pairs = self._template(
            "SELECT * FROM {pairs} AS pairs WHERE {kept}", pairs=self._paired.query(indexes), kept=kept
        )
        counters = [counter for index in indexes for counter in self._counters(index)]
        return self._template(
            _GROUPS,
            counters=self._sql.as_json_array(counters) if counters else "[]",
            texts=self._sql.as_json_array(self._texts(indexes)) if self._limit else "[]",
            numbered=self._numbered(pairs, indexes),
        )

    def _counters(self, index: int) -> list[exp.Expr]:
        """Return the aggregates of one field, in the order of :class:`FieldCounts`."""
        a, b, differs = (f"{letter}{index}" for letter in "abd")
        both_null = exp.Is(this=exp.Coalesce(this=own_column(a), expressions=[own_column(b)]), expression=exp.null())
        counts = [
            exp.Count(this=exp.Case(ifs=[exp.If(this=met, true=exp.Literal.number(1))]))
            for met in (both_null, own_column(differs))
        ]
        in_b = self._sql.count_values(own_column(b), self._sides.values[index].type)
        return [self._paired.present_in_a(index), in_b, *counts]

    def _texts(self, indexes: Sequence[int]) -> list[exp.Expr]:
        keys = {f"k{number}": key for number, key in enumerate(self._paired.keys)}
        values = {f"{side}{index}": self._sides.values[index] for index in indexes for side in "ab"}
        return shown_texts(self._sides, keys | values)

    def _numbered(self, pairs: exp.Expr, indexes: Sequence[int]) -> exp.Expr:
        """Number the first keys of each status, and give all others 0."""
        if not self._limit:
            return self._template("SELECT *, 0 AS sample_number FROM {pairs} AS kept", pairs=pairs)
        is_sampled = exp.column("place") <= self._limit
        if not self._sql.is_distributed:
            # If one statement has all fields, it finds each one's first conflict too, which saves another pairing.
            every = indexes if len(indexes) == len(self._sides.values) else ()
            firsts = [self._is_first(own_column(f"d{index}")) for index in every]
            ranked = self._ranked(pairs, "place").select(any_of(firsts).as_("is_first"), copy=False)
            is_example = self._template("status = {modified} AND is_first", modified=int(Status.MODIFIED))
            return self._template(_NUMBERED, is_sampled=is_sampled.or_(is_example), ranked=ranked)
        # No machine has to sort all keys of a status: only the first keys of each shard are ranked together.
        is_candidate = exp.column("shard_place") <= self._limit
        within_shards = self._ranked(pairs, "shard_place", self._shard(_SHARDS))
        shard = self._template(
            "CASE WHEN {yes} THEN NULL ELSE {shard} END", yes=is_candidate, shard=self._shard(_SHARDS)
        )
        return self._template(
            _NUMBERED, is_sampled=is_sampled.and_(is_candidate), ranked=self._ranked(within_shards, "place", shard)
        )

    def _is_first(self, differs: exp.Expr) -> exp.Expr:
        so_far = self._in_key_order(self._sql.fill("COUNT(CASE WHEN {value} THEN 1 END)", differs))
        return self._template("({differs} AND {so_far} = 1)", differs=differs, so_far=so_far)

    def _in_key_order(self, function: exp.Expr, *shard: exp.Expr) -> exp.Expr:
        order = exp.Order(expressions=[exp.Ordered(this=key.copy(), nulls_first=False) for key in self._keys])
        return exp.Window(this=function, partition_by=[exp.column("status"), *shard], order=order, over="OVER")

    def _ranked(self, rows: exp.Expr, name: str, *shard: exp.Expr) -> exp.Select:
        place = self._in_key_order(exp.RowNumber(), *shard)
        return self._template("SELECT *, {place} FROM {rows} AS unranked", place=place.as_(name), rows=rows)

    def _shard(self, count: int) -> exp.Expr:
        return self._template("MOD({hash}, {count})", hash=self._sql.quick_hash(self._keys), count=count)

"""One scan of each side, with no join, tells its row count, its checksum, or whether its key is unique."""

import json
from collections.abc import Callable, Sequence
from itertools import zip_longest
from operator import attrgetter
from types import SimpleNamespace
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, aliased, fetch_named
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.side_queries import SideQuery
from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

#: For these kinds, an engine's unique index tells apart no two values that we take for equal.
_INDEXED_AS_COMPARED = MOMENTS | {Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID}
_COUNT = "SELECT {side} AS side, COUNT(*) AS total FROM {rows} AS counted"
_CHECKSUM = "SELECT {side} AS side, COUNT(*) AS total, SUM({row_hash}) AS checksum FROM {rows} AS summed"
_KEY_STATS = """
SELECT {side} AS side, COUNT(*) AS total, COUNT(CASE WHEN {has_null} THEN 1 END) AS null_keys, {keys} AS distinct_keys,
  {present} AS present, {middle_key} AS middle_key
FROM {rows} AS counted
"""


class KeyStats(NamedTuple):
    """This is what is known of both sides before their rows are paired."""

    rows: PerSide
    null_keys: PerSide | None = None
    #: If no key is NULL or repeats, a plain join pairs the rows.
    is_unique: bool = False
    #: For each field, this many of A's rows have a value.
    present_in_a: Sequence[int] = ()
    #: So many of each side's rows are counted here, but are not among the pairs.
    matched_rows: int = 0
    #: Where the join needs it and the key opens with an integer, this is the mean of A's.
    middle_key: int | None = None


def count_rows(plan: Plan) -> PerSide:
    """Count each side where it is, without bringing the two together."""

    def count(side: SideQuery) -> int:
        [row] = fetch_named(side.warehouse, side.dialect.template(_COUNT, side=0, rows=side.select([])))
        return row.total

    with plan.a.warehouse.snapshot(), plan.b.warehouse.snapshot():
        return PerSide(count(plan.a), count(plan.b))


def count_aligned(sides: AlignedSides) -> PerSide:
    """Count both sides within their window."""
    if sides.counted:
        return sides.counted
    one = aliased(exp.Literal.number(1), "one")
    a, b = _fetch_each(sides, lambda side: sides.dialect.template(_COUNT, side=side, rows=sides.select(side, [], one)))
    return _totals(sides, a, b)


def compare_checksums(sides: AlignedSides) -> tuple[PerSide, bool]:
    """Count both sides, and tell whether they hold the same rows.

    The rows' hashes are added up without overflow. Unlike XOR, a sum counts a repeated row each time.
    """
    template, values = sides.dialect.template, sides.values
    row_hash = sides.dialect.comparison.row_hash([(value.column(), value.type) for value in values])
    a, b = _fetch_each(sides, lambda at: template(_CHECKSUM, side=at, row_hash=row_hash, rows=sides.select(at, values)))
    return _totals(sides, a, b), (a.total, a.checksum) == (b.total, b.checksum)


def fetch_key_stats(sides: AlignedSides) -> KeyStats:
    """Check the key. A's values are counted too, so that rows which turn out identical need no further work."""
    if not sides.keys:
        return KeyStats(count_aligned(sides))
    a, b = _fetch_each(sides, lambda side: _key_stats_query(sides, side))
    is_unique = all(row.null_keys == 0 and row.distinct_keys == row.total for row in (a, b))
    matched = sides.matched
    null_keys = PerSide(a.null_keys + matched.null_keys, b.null_keys + matched.null_keys)
    present = [sum(counts) for counts in zip_longest(json.loads(a.present), matched.present, fillvalue=0)]
    return KeyStats(
        _totals(sides, a, b), null_keys, is_unique, present, matched.rows, a.middle_key and int(a.middle_key)
    )


def _totals(sides: AlignedSides, a: SimpleNamespace, b: SimpleNamespace) -> PerSide:
    return PerSide(a.total + sides.matched.rows, b.total + sides.matched.rows)


def _key_stats_query(sides: AlignedSides, side: int) -> exp.Expr:
    dialect, keys = sides.dialect, [key.column() for key in sides.keys]
    counted = [sides.raw(A, index) for index in range(len(sides.values))] if side == A else []
    counts = [dialect.comparison.count_values(*typed) for typed in counted]
    # Two keys that share a hash look like a repeat. That costs time, but changes no answer.
    whole_key = keys[0] if len(keys) == 1 else dialect.comparison.quick_hash(keys)
    return dialect.template(
        _KEY_STATS,
        side=side,
        has_null=any_of([key.is_(exp.null()) for key in keys]),
        keys=dialect.template("COUNT(*)" if _is_enforced(sides, side) else "COUNT(DISTINCT {key})", key=whole_key),
        present=dialect.comparison.as_json_array(counts) if counts else "[]",
        middle_key=_middle_key(sides) if side == A else exp.null(),
        rows=sides.select(side, sides.keys, *(typed.value for typed in counted)),
    )


def _middle_key(sides: AlignedSides) -> exp.Expr:
    first = sides.keys[0]
    # The mean will stand in a statement, and may well be one of the keys.
    is_wanted = sides.plan.joins_in_halves and first.type.kind is Kind.INTEGER and not first.is_masked
    return exp.Avg(this=first.column()) if is_wanted else exp.null()


def _is_enforced(sides: AlignedSides, side: int) -> bool:
    """Tell whether the engine itself keeps the key unique."""
    plan = sides.plan
    relation = (plan.a, plan.b)[side].side.relation
    if not (plan.key and relation and plan.method == "in_place"):
        return False
    if any(plan.fields[index].is_normalized for index in plan.key_indexes):
        return False
    columns = [column for pair in plan.key.columns if (column := (pair.a, pair.b)[side])]
    names = {column.name for column in columns if column.type.kind in _INDEXED_AS_COMPARED}
    query = sides.dialect.comparison.unique_keys(relation)
    return bool(query and any(set(unique) <= names for (unique,) in sides.warehouse.fetch(query)))


def _fetch_each(sides: AlignedSides, query_of: Callable[[int], exp.Expr]) -> list[SimpleNamespace]:
    """Return A's row and B's, from one statement."""
    both = exp.Union(this=query_of(A), expression=query_of(B), distinct=False)
    return sorted(fetch_named(sides.warehouse, both), key=attrgetter("side"))

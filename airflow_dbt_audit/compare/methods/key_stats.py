"""What one scan of each side tells, with no join: counts, checksums, and whether the key is sound."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, Aligned, B
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.side_queries import Source
from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.results.compare import PerSide
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

#: Kinds for which an engine's unique index tells apart no two values that we take for equal.
_INDEXED_AS_COMPARED = MOMENTS | {Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID}
_KEY_CHECK = """
SELECT {side} AS side, COUNT(*) AS total, COUNT(CASE WHEN {has_null} THEN 1 END) AS null_keys, {keys} AS distinct_keys,
  {present} AS present
FROM {rows} AS counted
"""


class Census(NamedTuple):
    """Both sides before they are paired."""

    rows: PerSide
    null_keys: PerSide | None = None
    #: Whether no key is NULL or repeats, so that a plain join pairs the rows.
    has_sound_key: bool = False
    #: For each field, how many of A's rows have a value.
    present_in_a: Sequence[int] = ()


def count_rows(plan: Plan) -> PerSide:
    """Count each side on its own connection."""
    return PerSide(*(_count(source) for source in (plan.a, plan.b)))


def _count(source: Source) -> int:
    query = source.warehouse.dialect.sql("SELECT COUNT(*) FROM {rows} AS counted", rows=source.select([]))
    return source.warehouse.fetch(query)[0][0]


def count_aligned(data: Aligned) -> PerSide:
    """Count both sides within their window."""
    count = "SELECT {side} AS side, COUNT(*) AS total FROM {rows} AS counted"
    queries = [data.dialect.template(count, side=side, rows=data.select(side, [], _one())) for side in (A, B)]
    return PerSide(*(total for (total,) in _per_side(data, queries)))


def checksums_agree(data: Aligned) -> tuple[PerSide, bool]:
    """Count both sides, and tell whether they hold the same rows.

    The rows' hashes are added up without overflow: unlike XOR, that counts a repeated row each time.
    """
    digest = data.dialect.comparison.digest([(slot.of(), slot.type) for slot in data.values])
    checksum = "SELECT {side} AS side, COUNT(*) AS total, SUM({digest}) AS checksum FROM {rows} AS summed"
    queries = [
        data.dialect.template(checksum, side=side, digest=digest, rows=data.select(side, data.values))
        for side in (A, B)
    ]
    a, b = _per_side(data, queries)
    return PerSide(a[0], b[0]), a == b


def take_census(data: Aligned) -> Census:
    """The key check. It also counts A's values, so that rows which turn out identical need no further work."""
    if not data.keys:
        return Census(count_aligned(data))
    a, b = _per_side(data, [_key_check(data, side) for side in (A, B)])
    is_sound = all(null_keys == 0 and distinct == total for total, null_keys, distinct, _ in (a, b))
    return Census(PerSide(a[0], b[0]), PerSide(a[1], b[1]), is_sound, json.loads(a[3]))


def _key_check(data: Aligned, side: int) -> exp.Expr:
    dialect, keys = data.dialect, [slot.of() for slot in data.keys]
    counted = [data.raw(A, place) for place in range(len(data.values))] if side == A else []
    counts = [dialect.comparison.count_values(*typed) for typed in counted]
    # Two keys that share a hash look like a repeat. That costs time, but changes no answer.
    whole_key = keys[0] if len(keys) == 1 else dialect.comparison.scatter(keys)
    return dialect.template(
        _KEY_CHECK,
        side=side,
        has_null=any_of([key.is_(exp.null()) for key in keys]),
        keys=dialect.template("COUNT(*)" if _is_enforced(data, side) else "COUNT(DISTINCT {key})", key=whole_key),
        present=dialect.comparison.packed(counts) if counts else "[]",
        rows=data.select(side, data.keys, *(typed.value for typed in counted)),
    )


def _is_enforced(data: Aligned, side: int) -> bool:
    """Whether the engine itself keeps the key unique."""
    source, key = (data.plan.a, data.plan.b)[side], data.plan.key
    if not (key and source.side.relation and source.warehouse is data.warehouse):
        return False
    columns = [column for pair in key.columns if (column := (pair.a, pair.b)[side])]
    names = {column.name for column in columns if column.type.kind in _INDEXED_AS_COMPARED}
    query = data.dialect.comparison.unique_keys(source.side.relation)
    return bool(query and any(set(unique) <= names for (unique,) in data.warehouse.fetch(query)))


def _per_side(data: Aligned, queries: Sequence[exp.Expr]) -> list[tuple]:
    """One row for each side, from one statement."""
    rows = data.fetch(exp.Union(this=queries[A], expression=queries[B], distinct=False))
    return [tuple(row[1:]) for row in sorted(rows, key=lambda row: row[0])]


def _one() -> exp.Expr:
    return exp.Literal.number(1).as_("one")

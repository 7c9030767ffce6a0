"""Find values of any type that are replaced: by NULL or from NULL, by another column's, or by a fixed other value."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from airflow_dbt_audit.compare.explain.patterns.base import (
    FEWEST_ROWS,
    Conflict,
    DifferingColumn,
    Pattern,
    PatternPart,
    rows_of,
)
from airflow_dbt_audit.compare.explain.readings import SIMPLE, in_words, read
from airflow_dbt_audit.compare.explain.sample import MAX_QUOTED_CHARACTERS
from airflow_dbt_audit.compare.methods.aligned import A, B, own_column
from airflow_dbt_audit.compare.methods.display import as_result_value
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.results.compare_findings import Value
from airflow_dbt_audit.warehouse.dialect.canonical import are_one_family
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

_QUOTABLE = SIMPLE - {Kind.BINARY, Kind.INTERVAL}
_MOST_PAIRS = 60
#: A random change gives a certain value with at most this chance, if the column had it before and if it did not.
_CHANCE_OF_AN_OLD_VALUE, _CHANCE_OF_A_NEW_VALUE = 0.5, 0.03
#: A mapping stands by itself if random changes give it less often than this.
_UNLIKELY = 1e-4
# A NULL counts as the other column's only if that column has this one's value in turn.
_SWAPPED = "{b} IS NOT DISTINCT FROM {other_a} AND ({b} IS NOT NULL OR {a} IS NOT DISTINCT FROM {other_b})"


def find_nulls(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield the patterns of NULLs. The comparison has counted them, so they are found even if none was sampled."""
    buckets = column.difference.column and column.difference.column.values
    assert buckets
    for name, words, side, share, condition in (
        ("became_null", "becomes NULL", A, buckets.null_in_b_only, "{b} IS NULL"),
        ("was_null", "has a value in place of NULL", B, buckets.null_in_a_only, "{a} IS NULL"),
    ):
        if share.count:
            rows = rows_of(each for each in conflicts if (each.b if side == A else each.a) is None)
            texts = {column.text(side, row) for row in rows}
            parts = [
                PatternPart(_has(column, side, text), {"value": _shown(column, side, text)}, _spelt(column, side, text))
                for text in texts
                if len(texts) == 1 and _is_quotable(column, text)
            ]
            yield Pattern(name=name, words=words, rows=rows, sql=partial(column.sql, condition), parts=parts)


def find_swapped(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield a pattern for each column whose value in A this one often has in B."""
    fields, own, texts = column.sides.plan.fields, column.index, [column.sample.rows[c.row].texts for c in conflicts]
    for other in column.sample.indexes:
        field = fields[other]
        if (
            other == own
            or field.is_masked
            or not (field.is_column and are_one_family(field.a.type, column.field.b.type))
        ):
            continue
        hits = {
            conflict.row: a[own] == b[other]
            for conflict, (a, b) in zip(conflicts, texts, strict=True)
            if b[own] == a[other] and (b[own] is not None or a[own] == b[other])
        }
        if len(hits) < FEWEST_ROWS or all(column.text(B, row) is None for row in hits):
            continue
        # Columns with few values also agree by chance, as often as their values from different rows do.
        others = Counter(a[other] for a, _ in texts)
        by_chance = sum(others[b[own]] for _, b in texts) / len(texts)
        is_both_ways = sum(hits.values()) >= 0.9 * len(hits)
        stands_out = len(hits) - by_chance >= max(4 * math.sqrt(by_chance), 0 if is_both_ways else len(texts) / 3)
        if stands_out or (is_both_ways and len(hits) >= 2.9 * by_chance):
            yield Pattern(
                name="swapped",
                value=field.name,
                words=f"has the value that A has in {one_line(field.name)}",
                rows=frozenset(hits),
                sql=partial(_swapped_sql, column, other),
            )


def _swapped_sql(column: DifferingColumn, other: int) -> exp.Expr:
    slots = {
        "a": column.a.value,
        "b": column.b.value,
        "other_a": own_column(f"a{other}"),
        "other_b": own_column(f"b{other}"),
    }
    if (other_type := column.sides.values[other].type) != column.type:
        text = column.dialect.values.text
        slots = {name: text(value, other_type if "other" in name else column.type) for name, value in slots.items()}
    return column.sql(_SWAPPED, **slots)


def find_mapping(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield the mapping of those values of A that nearly always become the same value."""
    texts = {each.row: (column.text(A, each.row), column.text(B, each.row)) for each in conflicts}
    targets: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for a, b in texts.values():
        targets[a][b] += 1
    if len(targets) == len(texts):
        return
    old = {column.text(A, row) for row in column.sample.background[A]} | targets.keys()
    pairs, log_chance = [], 0.0
    for a, counts in targets.items():
        (b, hits), (_, rival) = [*counts.most_common(2), (None, 0)][:2]
        if hits >= 4 * rival + 1 + (not rival) and a != b and _is_quotable(column, a) and _is_quotable(column, b):
            pairs.append((a, b))
            chance = _CHANCE_OF_AN_OLD_VALUE if b in old else _CHANCE_OF_A_NEW_VALUE
            log_chance += min((hits - 1) * math.log(chance) + math.log(math.comb(counts.total(), hits)), 0)
    rows = frozenset(row for row, pair in texts.items() if pair in pairs)
    if not 0 < len(pairs) <= _MOST_PAIRS:
        return
    # In a column of two values, every change is a mapping.
    is_flip = len(old) == 2 == len(pairs) and {b for _, b in pairs} == old
    is_everywhere = column.difference.rows == column.difference.among
    parts = [
        PatternPart(
            exp.and_(_has(column, A, a), _has(column, B, b)),
            {"a": _shown(column, A, a), "b": _shown(column, B, b)},
            f"{_spelt(column, A, a)} becomes {_spelt(column, B, b)}",
        )
        for a, b in pairs
    ]
    yield Pattern(
        name="mapping",
        words="has another value" if len(pairs) == 1 else "has other values",
        rows=rows,
        sql=lambda: any_of([part.sql.copy() for part in parts]),
        parts=parts,
        is_doubtful=log_chance > math.log(_UNLIKELY) or len(rows) < 2.5 * len(pairs) or (is_flip and not is_everywhere),
    )


def _is_quotable(column: DifferingColumn, text: str | None) -> bool:
    is_short = text is not None and len(text) <= MAX_QUOTED_CHARACTERS and "\0" not in text
    return is_short and column.kinds <= _QUOTABLE and not column.field.is_masked


def _has(column: DifferingColumn, side: int, text: str | None) -> exp.Expr:
    constant = column.dialect.values.constant(str(text), column.type)
    return column.sql("{value} = {constant}", value=(column.a, column.b)[side].value, constant=constant)


def _shown(column: DifferingColumn, side: int, text: str | None) -> Value:
    return as_result_value(text, (column.field.a, column.field.b)[side].type)


def _spelt(column: DifferingColumn, side: int, text: str | None) -> str:
    kind = (column.field.a, column.field.b)[side].type.kind
    return in_words(read(text, kind), kind)

"""Find texts that differ only in letter case or whitespace, or that are cut off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from airflow_dbt_audit.compare.explain.patterns.base import (
    Conflict,
    DifferingColumn,
    Pattern,
    could_be_chance,
    runner_up,
)
from airflow_dbt_audit.compare.explain.readings import TEXTS
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.wording import plural

_WHITESPACE = " \t\r\n\xa0"
_WITHOUT_WHITESPACE = str.maketrans("", "", _WHITESPACE)
_CUT_OFF = "LENGTH({a}) > {length} AND SUBSTRING({a}, 1, {length}) = {b}"


def find_in_texts(column: DifferingColumn, conflicts: Sequence[Conflict]) -> Iterator[Pattern]:
    """Yield each pattern that some text has."""
    if not (column.kinds <= TEXTS and column.type.kind is Kind.TEXT):
        return
    # Two long texts are equal here if they differ only past the end of what the sample holds.
    texts = {row: (a, b) for row, a, b in conflicts if isinstance(a, str) and isinstance(b, str) and a != b}
    bare = {row: (a.translate(_WITHOUT_WHITESPACE), b.translate(_WITHOUT_WHITESPACE)) for row, (a, b) in texts.items()}
    case = frozenset(row for row, (a, b) in texts.items() if a.casefold() == b.casefold())
    whitespace = frozenset(row for row, (a, b) in bare.items() if a == b)
    both = frozenset(row for row, (a, b) in bare.items() if a.casefold() == b.casefold()) - case - whitespace
    but_for_case = partial(_are_equal, column, ignores_case=True, ignores_whitespace=False)
    but_for_whitespace = partial(_are_equal, column, ignores_case=False, ignores_whitespace=True)

    def but_for_both() -> exp.Expr:
        neither = exp.not_(exp.or_(but_for_case(), but_for_whitespace()))
        return exp.and_(_are_equal(column, ignores_case=True, ignores_whitespace=True), neither)

    yield Pattern(name="case", words="differs only in letter case", rows=case, sql=but_for_case)
    yield Pattern(name="whitespace", words="differs only in whitespace", rows=whitespace, sql=but_for_whitespace)
    yield Pattern(name="case", words="differs only in letter case and whitespace", rows=both, sql=but_for_both)
    if lengths := {row: len(b) for row, (a, b) in texts.items() if a.startswith(b) and row not in whitespace}:
        ((length, hits),) = Counter(lengths.values()).most_common(1)
        yield Pattern(
            name="truncated",
            value=length,
            words=f"is cut off after {plural(length, 'character')}" if length else "becomes empty",
            rows=frozenset(row for row, each in lengths.items() if each == length),
            sql=partial(column.sql, _CUT_OFF, length=length),
            is_doubtful=could_be_chance(hits, runner_up(n for n in lengths.values() if n != length), len(texts)),
        )


def _are_equal(column: DifferingColumn, *, ignores_case: bool, ignores_whitespace: bool) -> exp.Expr:
    def plain(text: exp.Expr) -> exp.Expr:
        for blank in _WHITESPACE if ignores_whitespace else "":
            text = column.sql("REPLACE({text}, {blank}, '')", text=text, blank=blank)
        return column.dialect.values.casefold(text) if ignores_case else text

    return column.sql("{a} = {b}", a=plain(column.a.value), b=plain(column.b.value))

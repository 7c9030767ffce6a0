"""The second statement counts every pattern and candidate over all rows.

It marks each key with all that holds for it, groups the keys by their marks, and adds up the groups. A range was
widened past the sample's rows, and is narrowed again here, to the outermost of all rows that it should set apart.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.explain.conditions import Candidate, Condition, candidate_sql
from airflow_dbt_audit.compare.explain.differences import Difference, status_sql, value_sql
from airflow_dbt_audit.compare.explain.questions import Question
from airflow_dbt_audit.compare.explain.readings import read, spell
from airflow_dbt_audit.compare.explain.segments import Counted
from airflow_dbt_audit.compare.methods.aligned import A, AlignedValue, B, aliased, own_column
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

_COUNTS = """
SELECT {counts} AS counts, {bounds} AS bounds FROM (
  SELECT *, {outermost} FROM (
    SELECT {names}, SUM(in_a) AS a_keys, SUM(in_b) AS b_keys, SUM(differing) AS differing_keys
    FROM (SELECT {weights}, {marks} FROM {pairs} AS pairs WHERE {wanted}) AS marked GROUP BY {names}
  ) AS grouped
) AS bounded
"""
# With a key, keys are counted. Without one, rows are.
_KEYS = {"in_a": "LEAST(a_rows, 1)", "in_b": "LEAST(b_rows, 1)", "differing": "1"}
_ROWS = {"in_a": "a_rows", "in_b": "b_rows", "differing": "ABS(a_rows - b_rows)"}
_SUM = "COALESCE(SUM(CASE WHEN {condition} THEN {weight} END), 0)"
_ENDS = {"low": ("LEAST", "MIN", ">="), "high": ("GREATEST", "MAX", "<=")}


class Answer(NamedTuple):
    """These are the warehouse's counts for one question."""

    rows: int
    #: This has a count for each of the pattern's parts.
    parts: Sequence[int] = ()
    candidates: Sequence[Counted] = ()


def count(
    paired: PairedRows, indexes: Sequence[int], questions: Mapping[Difference, Sequence[Question]], *, keys_repeat: bool
) -> dict[Difference, list[Answer]]:
    """Answer the questions. Where there is only the rest and no candidate, the comparison already has."""
    statement = _Statement(paired, indexes, keys_repeat=keys_repeat)
    readers = {
        difference: statement.ask(difference, asked)
        for difference, asked in questions.items()
        if len(asked) > 1 or asked[0].candidates
    }
    if readers:
        statement.run()
    answers = {
        each: [answer() for answer in readers[each]] if each in readers else [Answer(each.rows)] for each in questions
    }
    return _with_matched_rows(paired, answers)


def _with_matched_rows(paired: PairedRows, answers: dict[Difference, list[Answer]]) -> dict[Difference, list[Answer]]:
    """Add the identical rows that the method has left in their warehouses."""
    for side in (A, B):
        own = [each for difference, each in answers.items() if difference.side == side]
        candidates = list(dict.fromkeys(c.candidate for each in own for answer in each for c in answer.candidates))
        conditions = [partial(candidate_sql, candidate) for candidate in candidates]
        matched = dict(zip(candidates, paired.sides.matched.count(side, conditions), strict=True))
        for each in own:
            each[:] = [
                answer._replace(candidates=[c._replace(keys=c.keys + matched[c.candidate]) for c in answer.candidates])
                for answer in each
            ]
    return answers


class _Statement:
    """This gathers what is asked. Each answer is a function, which can be called once the statement has run."""

    def __init__(self, paired: PairedRows, indexes: Sequence[int], *, keys_repeat: bool) -> None:
        self._paired, self._sides, self._indexes, self._keys_repeat = paired, paired.sides, indexes, keys_repeat
        self._dialect, self._template = paired.sides.dialect, paired.sides.dialect.template
        self._flags: dict[tuple[int, Candidate], AlignedValue] = {}
        self._wanted: list[exp.Expr] = []
        self._marks: dict[str, exp.Expr] = {}
        self._outermost: list[exp.Expr] = []
        self._outputs: dict[str, list[exp.Expr]] = {"counts": [], "bounds": []}
        self._fetched: dict[str, list[Any]] = {}
        self._is_in_both = self._mark(status_sql(paired, "modified")).eq(1) if self._sides.keys else exp.false()

    def ask(self, difference: Difference, questions: Sequence[Question]) -> list[Callable[[], Answer]]:
        differs, patterns = difference.sql(self._paired), [each.pattern for each in questions if each.pattern]
        self._wanted.append(differs)
        tried = [exp.If(this=each.sql(), true=exp.Literal.number(number)) for number, each in enumerate(patterns)]
        rest = exp.Literal.number(len(patterns))
        number = self._name(_when(differs, exp.Case(ifs=tried, default=rest) if tried else rest))
        answers: list[Callable[[], Answer]] = []
        for nth, (pattern, candidates) in enumerate(questions):
            belongs = number.eq(nth) if pattern else number >= sum(not each.is_doubtful for each in patterns)
            rows = self._sum(number.eq(nth))
            marks = [self._mark(part.sql, only_if=differs) for part in (pattern.parts if pattern else ())]
            parts = [self._sum(belongs.and_(mark.eq(1))) for mark in marks]
            counted = [self._candidate(difference, each, belongs, number) for each in candidates]
            answers.append(partial(_answer, rows, parts, counted))
        return answers

    def run(self) -> None:
        sql, weights = self._dialect.comparison, _KEYS if self._sides.keys else _ROWS
        flags = list(self._flags.values())
        query = self._template(
            _COUNTS,
            **{name: sql.as_json_array(outputs) if outputs else "[]" for name, outputs in self._outputs.items()},
            outermost=self._outermost or [aliased(exp.Literal.number(0), "unused")],
            names=[own_column(mark.alias) for mark in self._marks.values()],
            weights=[aliased(self._template(weight), name) for name, weight in weights.items()],
            marks=list(self._marks.values()),
            pairs=self._paired.carrying(flags).query(self._indexes),
            wanted=sql.rendered(any_of([*self._wanted, *(flag.column() > 0 for flag in flags)])),
        )
        (row,) = self._sides.warehouse.fetch(self._dialect.render(query))
        self._fetched = dict(zip(self._outputs, map(json.loads, row), strict=True))

    def _candidate(
        self, difference: Difference, candidate: Candidate, belongs: exp.Expr, number: exp.Expr
    ) -> Callable[[], Counted | None]:
        side = difference.side
        narrows = [self._can_narrow(each) for each in candidate]
        widened = tuple(each.widened() if narrow else each for each, narrow in zip(candidate, narrows, strict=True))
        flag = self._flag(side, widened)
        meets: exp.Expr = self._name(flag) > 0
        found, conditions = belongs.and_(meets), []
        for condition, narrow in zip(candidate, narrows, strict=True):
            bounds = {}
            for end in (end for end in _ENDS if narrow and getattr(condition, end) is not None):
                within, bounds[end] = self._narrowed(side, condition, end, flag, found)
                meets = meets.and_(within)
            conditions.append((condition, bounds))
        counts = [self._sum(belongs.and_(meets)), self._sum(meets, ("a_keys", "b_keys")[side])]
        if difference.index is not None:
            counts.append(self._sum(meets.and_(exp.not_(self._is_in_both)), "a_keys"))
            counts.append(self._sum(meets.and_(exp.not_(belongs))))
        return partial(_counted, conditions, counts)

    def _can_narrow(self, condition: Condition) -> bool:
        """Tell whether a range's field has one value for each key, in a type that is ordered as the field is."""
        has_one_value = not self._keys_repeat or condition.index in self._sides.plan.key_indexes
        return condition.is_range and has_one_value and self._sides.values[condition.index].type.kind is not Kind.TEXT

    def _narrowed(
        self, side: int, condition: Condition, end: str, flag: exp.Expr, found: exp.Expr
    ) -> tuple[exp.Expr, Callable[[], Any]]:
        """Return the condition that a key is within the outermost row at one end of a range, and that row's value."""
        (clamp, aggregate, operator), of = _ENDS[end], self._sides.values[condition.index].type
        bound = self._dialect.values.constant(spell(getattr(condition, end), of.kind), of)
        # Only the values in the margin are told apart, so that the groups stay few.
        clamped = self._template(
            f"{clamp}({{x}}, {{bound}})", x=value_sql(self._paired, side, condition.index), bound=bound
        )
        value, name = self._name(_when(flag > 0, clamped)), f"outermost{len(self._outermost)}"
        window = self._template(f"{aggregate}({{value}}) OVER ()", value=_when(found, value))
        self._outermost.append(aliased(window, name))
        text = self._output("bounds", self._dialect.values.text(exp.Max(this=own_column(name)), of))
        within = self._template(f"{{value}} {operator} {{outermost}}", value=value, outermost=own_column(name))
        return within, lambda: read(text(), of.kind)

    def _flag(self, side: int, candidate: Candidate) -> exp.Expr:
        """Return a column of the pairs that is positive if any of the key's rows on that side meets a candidate."""
        raw = [self._sides.raw(side, index) for index in range(max(each.index for each in candidate) + 1)]
        flag = self._sides.flag(f"flag{len(self._flags)}", side, candidate_sql(candidate, self._dialect, raw))
        return self._flags.setdefault((side, candidate), flag).column()

    def _mark(self, condition: exp.Expr, only_if: exp.Expr | None = None) -> exp.Expr:
        mark = self._dialect.comparison.fill("CASE WHEN {value} THEN 1 ELSE 0 END", condition)
        return self._name(_when(only_if, mark) if only_if else mark)

    def _name(self, value: exp.Expr) -> exp.Expr:
        """Group the keys by a value too, and return its column in the groups."""
        sql = self._dialect.render(value)
        mark = self._marks.setdefault(sql, aliased(self._dialect.verbatim(sql), f"mark{len(self._marks)}"))
        return own_column(mark.alias)

    def _sum(self, condition: exp.Expr, weight: str = "differing_keys") -> Callable[[], int]:
        total = self._template(_SUM, condition=condition, weight=own_column(weight))
        return self._output("counts", self._dialect.cast(total, Kind.INTEGER))

    def _output(self, name: str, value: exp.Expr) -> Callable[[], Any]:
        position = len(self._outputs[name])
        self._outputs[name].append(self._dialect.comparison.rendered(value))
        return lambda: self._fetched[name][position]


def _when(condition: exp.Expr, value: exp.Expr) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=condition.copy(), true=value.copy())])


def _answer(
    rows: Callable[[], int], parts: Sequence[Callable[[], int]], counted: Sequence[Callable[[], Counted | None]]
) -> Answer:
    return Answer(rows(), [part() for part in parts], [each for read_one in counted if (each := read_one())])


def _counted(
    conditions: Sequence[tuple[Condition, Mapping[str, Callable[[], Any]]]], counts: Sequence[Callable[[], int]]
) -> Counted | None:
    ends = [{end: bound() for end, bound in bounds.items()} for _, bounds in conditions]
    if not all(isinstance(bound, Decimal) for each in ends for bound in each.values()):
        return None
    narrowed = tuple(replace(condition, **each) for (condition, _), each in zip(conditions, ends, strict=True))
    return Counted(narrowed, *(each() for each in counts))

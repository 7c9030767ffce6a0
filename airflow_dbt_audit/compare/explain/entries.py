"""Turn the warehouse's answers about one difference into its explanations."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from airflow_dbt_audit.compare.explain import wording
from airflow_dbt_audit.compare.explain.counting import Answer
from airflow_dbt_audit.compare.explain.differences import Difference
from airflow_dbt_audit.compare.explain.patterns.base import Pattern
from airflow_dbt_audit.compare.explain.questions import Question
from airflow_dbt_audit.compare.explain.segments import Counted, Population, best_segment
from airflow_dbt_audit.compare.methods.aligned import A, rows_changed
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.results.compare_findings import Value
from airflow_dbt_audit.results.explanations import Explanation, Segment


def entries(
    plan: Plan, difference: Difference, questions: Sequence[Question], answers: Sequence[Answer]
) -> Iterator[Explanation]:
    """Yield an explanation for each pattern that stands, and one for the rest."""
    if sum(answer.rows for answer in answers) != difference.rows:
        raise rows_changed()
    rest, has_doubtful = difference.rows, False
    for (pattern, _), answer in zip(questions, answers, strict=True):
        if pattern and answer.rows:
            best = _best(plan, difference, answer.candidates, answer.rows)
            is_exact = best is not None and best.is_nearly_exact(answer.rows)
            # That a pattern needs certain values of its own column is no news, unless it befell all of them.
            if best and not is_exact and all(each.index == difference.index for each in best.candidate):
                best = None
            if is_exact or not pattern.is_doubtful:
                rest, has_doubtful = rest - answer.rows, has_doubtful or pattern.is_doubtful
                yield _entry(plan, difference, pattern, answer, best)
    if rest:
        # The rest's candidates were counted as if no doubtful pattern would stand.
        best = None if has_doubtful else _best(plan, difference, answers[-1].candidates, rest)
        yield _entry(plan, difference, None, Answer(rest), best)


def _best(plan: Plan, difference: Difference, counted: Sequence[Counted], rows: int) -> Counted | None:
    return best_segment(counted, Population(rows, difference.among, difference.rows - rows, len(plan.fields)))


def _entry(
    plan: Plan, difference: Difference, pattern: Pattern | None, answer: Answer, best: Counted | None
) -> Explanation:
    is_masked = difference.index is not None and plan.fields[difference.index].is_masked
    words = pattern.words if pattern else wording.without_pattern(answer.rows, is_masked=is_masked)
    text, segment = wording.what(difference, words, answer.rows), None
    value: Value | tuple[Mapping[str, Value], ...] = None
    if best:
        segment, condition = _segment(plan, difference.side, best)
        text += wording.where(difference, best, condition, answer.rows)
    if pattern:
        parts = sorted((each for each in zip(pattern.parts, answer.parts, strict=True) if each[1]), key=lambda e: -e[1])
        if pattern.name in ("became_null", "was_null"):
            parts = [each for each in parts if each[1] == answer.rows]
            value = parts[0][0].entry["value"] if parts else None
        else:
            value = tuple({**part.entry, "rows": rows} for part, rows in parts) or pattern.value
        text += wording.which(pattern, parts, answer.rows)
    return Explanation(
        status=difference.status,
        column_name=difference.column.column_name if difference.column else None,
        pattern=pattern.name if pattern else "unexplained" if difference.column else None,
        value=value,
        rows=answer.rows,
        segment=segment,
        text=f"{text}.",
    )


def _segment(plan: Plan, side: int, counted: Counted) -> tuple[Segment, str]:
    """Return the segment, in the names and the SQL of its own side, and its condition in words."""
    dialect, names_in_b = (
        (plan.a, plan.b)[side].dialect,
        {e.column_name: e.b_column_name for e in plan.schema if e.in_a},
    )
    names, sql, words = [], [], []
    for condition in counted.candidate:
        field = plan.fields[condition.index]
        name, of = (field.name, field.a.type) if side == A else (str(names_in_b[field.name]), field.b.type)
        names.append(name)
        sql.append(condition.sql(dialect, Typed(dialect.column(name), of)))
        words.append(condition.words(name, of.kind))
    segment = Segment(tuple(names), dialect.render(exp.and_(*sql)), counted.rows, counted.keys - counted.rows)
    return segment, " and ".join(words)

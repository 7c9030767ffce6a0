"""Write, for each finding, the SQL that lists its rows. People read and edit it, so it keeps the columns' own names."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from sqlglot import exp

from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.methods.aligned import A, B
from airflow_dbt_audit.compare.methods.bring_together import side_rows
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.side_queries import SideQuery
from airflow_dbt_audit.compare.values.common_type import Both, Coercion, Typed
from airflow_dbt_audit.compare.values.tolerance import ToleranceCheck
from airflow_dbt_audit.core.types import NUMBERS, Kind
from airflow_dbt_audit.results.compare_findings import FindingQuery, ModifiedSample, Value

_MOST_COLUMNS = 50
_JOINED = "SELECT {outputs} FROM {a} AS a JOIN {b} AS b ON {on} WHERE {differs}"
_IS_ALONE = "NOT EXISTS (SELECT 1 FROM {other} AS other WHERE {on})"
_GROUPED = """
SELECT {outputs} FROM (
  SELECT 1 AS from_a, 0 AS from_b, * FROM {a} AS a UNION ALL SELECT 0 AS from_a, 1 AS from_b, * FROM {b} AS b
) AS both_sides GROUP BY {keys} HAVING {having}
"""
_KEYED_COUNTS = {
    "modified": "SUM(from_a) = 1 AND SUM(from_b) = 1",
    "added": "SUM(from_a) = 0 AND SUM(from_b) = 1",
    "removed": "SUM(from_a) = 1 AND SUM(from_b) = 0",
    "nonunique_pk": "SUM(from_a) > 1 OR SUM(from_b) > 1",
}
_UNKEYED_COUNTS = {"added": "SUM(from_b) > SUM(from_a)", "removed": "SUM(from_a) > SUM(from_b)"}


def finding_queries(plan: Plan, found: Findings) -> tuple[FindingQuery, ...]:
    """Return the queries, or none if they would have to quote what a mask withholds."""
    findings = list(_findings(plan, found))
    quoted = [*(field for field in plan.fields if not field.is_column), *filter(None, [plan.event_time])]
    if not findings or any(field.is_masked for field in quoted) or (plan.arguments.where and plan.masks.pairs):
        return ()
    if plan.method != "in_place":
        return tuple(query for finding in findings for query in _of_samples(plan, found, *finding))
    writer = _ListingWriter(plan, found)
    return tuple(
        FindingQuery(status=status, column_name=_name(plan, index), sql=writer.sql(status, index))
        for status, index in findings
    )


def _findings(plan: Plan, found: Findings) -> Iterator[tuple[str, int | None]]:
    """Yield each finding's status, and the index of its field."""
    indexes = {field.name: at for at, field in enumerate(plan.fields)}
    worst = sorted(found.columns or (), key=lambda column: -column.conflicting_values)[:_MOST_COLUMNS]
    yield from (("modified", indexes[column.column_name]) for column in worst if column.has_difference)
    yield from ((each, None) for each in ("added", "removed", "nonunique_pk") if getattr(found.rows, each, 0))


def _name(plan: Plan, index: int | None) -> str | None:
    return None if index is None else plan.fields[index].name


def _select(plan: Plan, side: int, outputs: Sequence[exp.Expr]) -> exp.Select:
    """Select from a side under its filter. The text of a user's query appears in no report, so a name stands for it."""
    given: SideQuery = (plan.a, plan.b)[side]
    query = given.select([]).select(*outputs, append=False)
    if not given.side.relation:
        for source in [node for node in query.find_all(exp.Table) if node.this == given.side.source]:
            source.set("this", exp.to_identifier(f"{'ab'[side]}_{'file' if _is_file(plan, side) else 'query'}"))
    return query


def _is_file(plan: Plan, side: int) -> bool:
    return bool((plan.arguments.a_file, plan.arguments.b_file)[side])


def _constant(given: SideQuery, value: Value, like: Typed) -> exp.Expr:
    is_plain = like.type.kind in (Kind.TEXT, Kind.BOOLEAN) or (like.type.kind in NUMBERS and isinstance(value, int))
    return given.dialect.literal(value) if is_plain else given.dialect.values.constant(str(value), like.type)


class _ListingWriter:
    """It compares values by the comparison's own rules, so each query gives exactly the keys that were counted."""

    def __init__(self, plan: Plan, found: Findings) -> None:
        self._plan, self._window, self._dialect = plan, found.window, plan.a.dialect
        self._template, self._coercion = self._dialect.template, Coercion(self._dialect)
        self._read = [
            [Typed(output.this, of) for output, of in zip(rows.query.expressions, rows.types, strict=False)]
            for rows in side_rows(plan)
        ]
        self._keys = plan.key_indexes or range(len(plan.fields))
        # A join would lose NULL keys and multiply those that repeat.
        self._can_join = bool(plan.key) and not any(
            any(astuple(counts)) for counts in (found.null_keys, found.repeated_keys) if counts
        )

    def sql(self, status: str, index: int | None) -> str:
        if not self._can_join:
            query = self._grouped(status, index)
        else:
            query = self._only_in(B if status == "added" else A) if index is None else self._joined(index)
        return self._dialect.render(query)

    def _joined(self, index: int) -> exp.Expr:
        values = [self._column(index, side) for side in "ab"]
        outputs = [*(self._column(at, "a") for at in self._keys), *_both_named(values)]
        a, b = (self._rows(side, index) for side in (A, B))
        differs = self._differs(index, *values)
        on = exp.and_(*(self._column(at, "a").eq(self._column(at, "b")) for at in self._keys))
        return self._template(_JOINED, outputs=outputs, a=a, b=b, on=on, differs=differs)

    def _only_in(self, side: int) -> exp.Expr:
        on = exp.and_(*(self._column(at, "other").eq(self._aligned(at)[side].value) for at in self._keys))
        is_alone = self._template(_IS_ALONE, other=self._rows(1 - side, None), on=on)
        return self._within_window(side, [exp.Star()]).where(is_alone)

    def _grouped(self, status: str, index: int | None) -> exp.Expr:
        keys = [self._column(at) for at in self._keys]
        having = self._template((_KEYED_COUNTS if self._plan.key else _UNKEYED_COUNTS)[status])
        outputs = [self._template(f"SUM(from_{side}) AS rows_in_{side}") for side in "ab"]
        if index is not None:
            cases = (self._template(f"CASE WHEN from_{x} = 1 THEN {{v}} END", v=self._column(index)) for x in "ab")
            values = [self._dialect.comparison.only_value(case, self._aligned(index)[A].type) for case in cases]
            outputs, having = _both_named(values), having.and_(self._differs(index, *values))
        a, b = (self._rows(side, index) for side in (A, B))
        return self._template(_GROUPED, outputs=[*keys, *outputs], a=a, b=b, keys=keys, having=having)

    def _rows(self, side: int, index: int | None) -> exp.Expr:
        """Select a side's key and one field, in the types that both sides share."""
        indexes = dict.fromkeys([*self._keys, *([] if index is None else [index])])
        outputs = [self._aligned(at)[side].value.as_(self._column(at).this) for at in indexes]
        if index is not None and (check := self._tolerance(index)):
            outputs.append(check.measures[side].value.as_("measured"))
        # sqlglot's own layout takes twenty lines, and would indent inside a text in the user's filter.
        return self._dialect.verbatim(f"\n  {self._dialect.render(self._within_window(side, outputs))}\n")

    def _within_window(self, side: int, outputs: Sequence[exp.Expr]) -> exp.Select:
        query = _select(self._plan, side, outputs)
        if not self._window:
            return query
        time = self._aligned(len(self._plan.fields))[side]
        start, end = (_constant(self._plan.a, bound, time) for bound in (self._window.start, self._window.end))
        return query.where(
            self._template("({t} BETWEEN {start} AND {end} OR {t} IS NULL)", t=time.value, start=start, end=end)
        )

    def _differs(self, index: int, a: exp.Expr, b: exp.Expr) -> exp.Expr:
        distinct = self._template("{a} IS DISTINCT FROM {b}", a=a, b=b)
        if not (check := self._tolerance(index)):
            return distinct
        near = check.holds(self._measured("a", check), self._measured("b", check))
        return self._template("{distinct} AND NOT COALESCE({near}, FALSE)", distinct=distinct, near=near)

    def _measured(self, side: str, check: ToleranceCheck) -> exp.Expr:
        if self._can_join:
            return exp.column("measured", side)
        own = self._template(f"CASE WHEN from_{side} = 1 THEN measured END")
        return self._dialect.comparison.only_value(own, check.measures[A].type)

    def _tolerance(self, index: int) -> ToleranceCheck | None:
        tolerance = self._plan.fields[index].tolerance
        return tolerance and ToleranceCheck(self._dialect, tolerance, self._read[A][index], self._read[B][index])

    def _aligned(self, index: int) -> Both:
        a, b = self._coercion.common(*(Typed(side[index].value.copy(), side[index].type) for side in self._read))
        # In BigQuery a NaN does not equal itself, so a join would lose that key.
        # https://cloud.google.com/bigquery/docs/reference/standard-sql/data-types
        is_float_key = a.type.kind is Kind.FLOAT and index in self._plan.key_indexes
        return (self._coercion.as_text(a), self._coercion.as_text(b)) if is_float_key else (a, b)

    def _column(self, index: int, table: str | None = None) -> exp.Column:
        field = self._plan.fields[index]
        return self._dialect.column(field.name if field.is_column else "primary_key", table)


def _both_named(values: Sequence[exp.Expr]) -> list[exp.Expr]:
    return [value.as_(f"value_in_{side}") for side, value in zip("ab", values, strict=True)]


def _of_samples(plan: Plan, found: Findings, status: str, index: int | None) -> Iterator[FindingQuery]:
    """No query can join two connections, so each side gets one that looks up the keys of the finding's samples."""
    name, fields = _name(plan, index), [plan.fields[at] for at in plan.key_indexes]
    samples = [*(found.samples or {}).get(status, ()), *(found.extra_samples if name else ())]
    keys = [x.key for x in samples if x.key and (not isinstance(x, ModifiedSample) or name in x.changes)]
    if not keys or any(field.is_masked for field in fields):
        return
    for side in {"added": [B], "removed": [A]}.get(status, [A, B]):
        given, parts = (plan.a, plan.b)[side], {field.name: (field.a, field.b)[side] for field in fields}
        if _is_file(plan, side):
            continue
        matches = (exp.and_(*(_is(given, parts[part], value) for part, value in key.items())) for key in keys[:20])
        sql = given.dialect.render(_select(plan, side, [exp.Star()]).where(exp.or_(*matches)))
        yield FindingQuery(status=status, column_name=name, side="ab"[side], sql=sql)


def _is(given: SideQuery, part: Typed, value: Value) -> exp.Expr:
    return part.value.is_(exp.null()) if value is None else part.value.eq(_constant(given, value, part))

"""Count the differences that ``expect`` leaves. Whatever it does not plainly cover is unexpected."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_dbt_audit.compare.findings import Findings, Unexpected
from airflow_dbt_audit.compare.methods.aligned import A, AlignedValue, B, aliased, own_column, rows_changed
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows, Status
from airflow_dbt_audit.compare.planning.plan import Expectation
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

_COUNT = "COUNT(CASE WHEN {value} THEN 1 END)"
_UNMATCHED = "(status = {removed} AND outside_a > 0) OR (status = {added} AND outside_b > 0)"
_SINGLE_KEYS = "SELECT {counts} AS counts FROM {pairs} AS pairs WHERE status <> {identical}"
# Equal rows cancel out. Then the values that may differ are taken out, so that the rows which agree without them do.
_SURPLUS = """
SELECT {keys}, SUM(in_a) AS a_rows, SUM(in_b) AS b_rows, SUM({counts} * (in_a - in_b)) AS surplus FROM (
  SELECT {kept}, in_a, in_b FROM (
    SELECT {values}, MAX(outside) AS outside, SUM(from_a) AS in_a, SUM(1 - from_a) AS in_b
    FROM (SELECT * FROM {a} AS a UNION ALL SELECT * FROM {b} AS b) AS stacked GROUP BY {values}
  ) AS distinct_rows
) AS blanked GROUP BY {values}, outside
"""
_WITHOUT_KEY = "SELECT SUM(ABS(surplus)) AS total FROM {rows} AS surplus_rows"
_REPEATED_KEYS = """
SELECT SUM(unmatched) AS total FROM (
  SELECT GREATEST(SUM(GREATEST(surplus, 0)), SUM(GREATEST(-surplus, 0))) AS unmatched FROM {rows} AS surplus_rows
  GROUP BY {keys} HAVING SUM(a_rows) > 1 OR SUM(b_rows) > 1
) AS repeated_keys
"""


def with_unexpected(paired: PairedRows, found: Findings) -> Findings:
    """Return the findings with what is unexpected among them, if anything is expected."""
    expectation = paired.sides.plan.expectation
    return replace(found, unexpected=_Counter(paired, expectation).count(found)) if expectation else found


class _Counter:
    def __init__(self, paired: PairedRows, expectation: Expectation) -> None:
        self._paired, self._sides, self._expectation = paired, paired.sides, expectation
        self._plan, self._template, self._sql = (
            self._sides.plan,
            self._sides.dialect.template,
            self._sides.dialect.comparison,
        )

    def count(self, found: Findings) -> Unexpected:
        assert found.rows
        unmatched = found.rows.added + found.rows.removed
        if not self._plan.key:
            return Unexpected(unmatched=unmatched and self._surplus_rows(_WITHOUT_KEY))
        conflicts = {each.column_name for each in found.columns or () if each.has_difference}
        differing = [at for at, field in enumerate(self._plan.fields) if field.is_column and field.name in conflicts]
        if self._expectation.rows:
            unexpected = self._single_keys(found, differing) if differing or unmatched else Unexpected()
        elif not (others := [index for index in differing if not self._may_differ(index)]):
            unexpected = Unexpected(unmatched=unmatched)
        elif others == differing:
            unexpected = Unexpected(self._names(differing), found.rows.modified, unmatched)
        else:
            unexpected = self._single_keys(found, differing)
        has_repeats = found.repeated_keys and found.repeated_keys.conflicting_rows
        return unexpected._replace(repeated=self._surplus_rows(_REPEATED_KEYS)) if has_repeats else unexpected

    def _may_differ(self, index: int) -> bool:
        columns = self._expectation.columns
        return index not in self._plan.key_indexes and (not columns or self._plan.fields[index].name in columns)

    def _names(self, indexes: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._plan.fields[index].name for index in indexes)

    def _is_outside(self, side: int) -> exp.Expr:
        """Write the condition that a row does not meet ``where``, be it false or NULL."""
        if not self._expectation.rows:
            return exp.false()
        return self._sql.fill(
            "NOT COALESCE({value}, FALSE)", self._sides.raw(side, len(self._plan.paired_fields) - 1).value
        )

    def _single_keys(self, found: Findings, differing: Sequence[int]) -> Unexpected:
        """Count the keys that do not repeat. A modified key goes by A's row, as a segment does."""
        assert found.rows
        flags = [self._sides.flag(f"outside_{'ab'[side]}", side, self._is_outside(side)) for side in (A, B)]
        paired, statuses = self._paired.carrying(flags), {each.name.lower(): int(each) for each in Status}
        is_modified, all_unmatched = (
            self._template("status = {modified}", **statuses),
            found.rows.added + found.rows.removed,
        )
        known = [is_modified, self._template("status IN ({added}, {removed})", **statuses)]
        columns, modified, unmatched = [], 0, 0
        for indexes in list(batches(differing, self._sql.batch_columns)) or [[]]:
            conflicts = [self._conflict(index) for index in indexes]
            conditions = [*known, self._template(_UNMATCHED, **statuses)]
            conditions += [exp.and_(is_modified, conflict) for conflict in (any_of(conflicts), *conflicts)]
            counts = self._sql.as_json_array([self._sql.fill(_COUNT, condition) for condition in conditions])
            query = self._sides.dialect.sql(_SINGLE_KEYS, counts=counts, pairs=paired.query(indexes), **statuses)
            ((fetched,),) = self._sides.warehouse.fetch(query)
            seen_modified, seen_unmatched, unmatched, in_any, *in_each = json.loads(fetched)
            if (seen_modified, seen_unmatched) != (found.rows.modified, all_unmatched):
                raise rows_changed()
            columns += [index for index, keys in zip(indexes, in_each, strict=True) if keys]
            # A key with conflicts in several batches of a very wide table counts for each, which can only fail a check.
            modified = min(modified + in_any, found.rows.modified)
        return Unexpected(self._names(columns), modified, all_unmatched if self._expectation.columns else unmatched)

    def _conflict(self, index: int) -> exp.Expr:
        differs = own_column(f"d{index}")
        return exp.and_(differs, own_column("outside_a") > 0) if self._may_differ(index) else differs

    def _surplus_rows(self, total: str) -> int:
        """Count the rows that no key pairs and that have no equal on the other side, but for what may differ."""
        sides, values = self._sides, self._sides.values
        outside = tuple(
            self._sql.fill("CASE WHEN {value} THEN 1 ELSE 0 END", self._is_outside(side)) for side in (A, B)
        )
        a, b = (
            sides.select(
                side, values, aliased(outside[side], "outside"), aliased(exp.Literal.number(1 - side), "from_a")
            )
            for side in (A, B)
        )
        keys = [key.column() for key in sides.keys] or [own_column("outside")]
        rows = self._template(
            _SURPLUS,
            keys=keys,
            counts=1 if self._expectation.columns else own_column("outside"),
            kept=[*map(self._blanked, range(len(values)), values), own_column("outside")],
            values=[value.column() for value in values],
            a=a,
            b=b,
        )
        ((count,),) = sides.warehouse.fetch(sides.dialect.sql(total, rows=self._sql.rendered(rows), keys=keys))
        if count is None:
            raise rows_changed()
        return int(count)

    def _blanked(self, index: int, value: AlignedValue) -> exp.Expr:
        if not self._may_differ(index):
            return value.column()
        return aliased(self._sql.fill("CASE WHEN outside > 0 THEN {value} END", value.column()), value.name)

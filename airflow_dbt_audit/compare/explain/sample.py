"""The first statement draws a bounded sample of each difference's rows, and of all rows."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.explain.differences import Difference, value_sql
from airflow_dbt_audit.compare.explain.readings import Reading, read
from airflow_dbt_audit.compare.masking.columns import MASK
from airflow_dbt_audit.compare.methods.aligned import A, B, own_column
from airflow_dbt_audit.compare.methods.display import MAX_SAMPLE_CHARACTERS
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

#: A longer value is never quoted in a pattern or a condition.
MAX_QUOTED_CHARACTERS = 100
#: The differences share this many rows, but each gets between the fewest and the most.
_ROWS, _FEWEST_ROWS, _MOST_ROWS = 3_000, 150, 1_000
_LOTS = 2**40
_LOT = "ABS(MOD({hash}, {lots}))"
_SAMPLE = """
SELECT a_rows, b_rows, {marks} AS marks, {texts} AS texts FROM {pairs} AS pairs WHERE {wanted} LIMIT {most}
"""


class _Fetched(NamedTuple):
    a_rows: int
    b_rows: int
    marks: str
    texts: str


class SampledRow(NamedTuple):
    """This is one key. Its texts are by side, and then by the field's index."""

    texts: tuple[dict[int, str | None], dict[int, str | None]]
    rows: tuple[int, int]


class Sample:
    """A sample has rows of each difference, and of each side whatever their status. It names rows by their number."""

    def __init__(self, paired: PairedRows, differences: Sequence[Difference], indexes: Sequence[int]) -> None:
        self._paired, self._differences, self.indexes = paired, differences, indexes
        self._template, self._sql = paired.sides.dialect.template, paired.sides.dialect.comparison
        rows = paired.sides.warehouse.fetch(paired.sides.dialect.render(self._query()))
        # The order of rows may settle a tie, so it must be the same in each run.
        fetched = sorted(map(_Fetched._make, rows), key=lambda row: row.texts)
        marks = [json.loads(row.marks) for row in fetched]
        self.rows = [self._row(json.loads(row.texts), (row.a_rows, row.b_rows)) for row in fetched]
        drawn, *marked = ([at for at, each in enumerate(marks) if each[nth]] for nth in range(len(differences) + 1))
        #: These rows stand for each difference.
        self.rows_of = dict(zip(differences, marked, strict=True))
        #: These rows stand for all of A and for all of B.
        self.background = [[at for at in drawn if self.rows[at].rows[side]] for side in (A, B)]

    def readings(self, side: int, index: int, rows: Sequence[int]) -> list[Reading]:
        """Return a field's value on one side, in each of these rows."""
        field = self._paired.sides.plan.fields[index]
        kind, texts = (field.a, field.b)[side].type.kind, [self.rows[row].texts[side][index] for row in rows]
        readings = {text: read(text, kind) for text in set(texts)}
        return [readings[text] for text in texts]

    def _row(self, texts: Sequence[str | None], rows: tuple[int, int]) -> SampledRow:
        a, b = (dict(zip(self.indexes, texts[side::2], strict=True)) for side in (A, B))
        return SampledRow((a, b), rows)

    def _query(self) -> exp.Expr:
        size = min(max(_ROWS // len(self._differences), _FEWEST_ROWS), _MOST_ROWS)
        wanted = [self._paired.is_drawn(), *(self._is_sampled(each, size) for each in self._differences)]
        marks = [self._sql.fill("CASE WHEN {value} THEN 1 ELSE 0 END", condition) for condition in wanted]
        return self._template(
            _SAMPLE,
            marks=self._sql.as_json_array(marks),
            texts=self._sql.as_json_array([self._text(side, index) for index in self.indexes for side in (A, B)]),
            pairs=self._paired.query(self.indexes),
            wanted=self._sql.rendered(any_of(wanted)),
            # Chance never comes near this. It bounds the answer where the rows have changed since they were counted.
            most=10 * (_ROWS + size * len(self._differences)),
        )

    def _is_sampled(self, difference: Difference, size: int) -> exp.Expr:
        """Write a condition that about so many of a difference's rows meet, whichever method brought them together."""
        if difference.rows <= size:
            return self._sql.rendered(difference.sql(self._paired))
        # A key's text is hashed, since the type of a copied number depends on which rows were copied.
        text = self._paired.sides.dialect.values.text
        keys = [text(own_column(f"k{number}"), key.type) for number, key in enumerate(self._paired.keys)]
        lot = self._template(_LOT, hash=self._sql.quick_hash(keys), lots=_LOTS)
        is_sampled = "CASE WHEN {differs} THEN {lot} < {bound} ELSE FALSE END"
        differs, bound = difference.sql(self._paired), _LOTS * size // difference.rows
        return self._sql.rendered(self._template(is_sampled, differs=differs, lot=lot, bound=bound))

    def _text(self, side: int, index: int) -> exp.Expr:
        """Select a value whole if it may hold a pattern, and else only as much as a condition may quote."""
        sides, column = self._paired.sides, value_sql(self._paired, side, index)
        if sides.values[index].is_masked:
            return self._template("CASE WHEN {value} IS NOT NULL THEN {mask} END", value=column, mask=MASK)
        length: exp.Expr = exp.Literal.number(MAX_QUOTED_CHARACTERS + 1)
        if any(difference.index == index for difference in self._differences):
            either = "CASE WHEN {differs} THEN {whole} ELSE {start} END"
            length = self._template(either, differs=own_column(f"d{index}"), whole=MAX_SAMPLE_CHARACTERS, start=length)
        text = sides.shown(column.name, sides.values[index])
        return self._template("SUBSTRING({text}, 1, {length})", text=text, length=length)

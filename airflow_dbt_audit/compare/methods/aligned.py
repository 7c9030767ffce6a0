"""Select both sides' rows in one warehouse, with each field in a type that they share."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple, Self

from sqlglot import exp

from airflow_dbt_audit.compare.masking.columns import shown_sql
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.values.common_type import Coercion, Typed
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import Cause, ConnectionLostError
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.results.transfer import Transfer
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect

A, B = 0, 1
#: These write SQL in a source's dialect, given its value of each field.
Aggregates = Callable[[Dialect, Sequence[Typed]], Sequence[exp.Expr]]
Condition = Callable[[Dialect, Sequence[Typed]], exp.Expr]


class SideRows(NamedTuple):
    """The query selects a side's paired fields, then for B the included columns, as ``c0``, ``c1``..."""

    query: exp.Query
    types: Sequence[ColumnType]


def own_column(name: str, table: str | None = None) -> exp.Column:
    """Return a column that we named ourselves, and that needs no quotes."""
    return exp.Column(this=exp.Identifier(this=name), table=table and exp.Identifier(this=table))


def aliased(value: exp.Expr, name: str) -> exp.Expr:
    """Give a value one of our own names. Unlike sqlglot's ``as_``, this does not copy it."""
    return exp.Alias(this=value, alias=exp.Identifier(this=name))


def fetch_named(warehouse: Warehouse, query: exp.Query, sql: str | None = None) -> list[SimpleNamespace]:
    """Run a query, or the ``sql`` that it was rendered to. Each row has an attribute for each output's name."""
    rows = warehouse.fetch(sql or warehouse.dialect.render(query))
    return [SimpleNamespace(**dict(zip(query.named_selects, row, strict=True))) for row in rows]


def rows_changed() -> ConnectionLostError:
    """Return the error for statements that contradict each other, as they can without a common snapshot."""
    return ConnectionLostError(
        "The rows changed while they were compared, so there is no verdict. Run again when nothing writes "
        "to them, and use no query or key whose rows differ from one run to the next.",
        cause=Cause.DATA_CHANGED,
    )


@dataclass(frozen=True, kw_only=True)
class MatchedRows:
    """Both sides also have these rows, which no query of the aligned sides sees. Only checksums leave some out.

    They are identical and within the window, and none of their keys repeats.
    """

    rows: int = 0
    null_keys: int = 0
    #: For each field, so many of them have a value.
    present: Sequence[int] = ()

    def fetch(self, side: int, aggregates: Aggregates) -> Row | None:
        """Aggregate the rows in one side's own warehouse, which takes a scan. Return None if there are none."""
        return None

    def count(self, side: int, conditions: Sequence[Condition]) -> list[int]:
        """Count the rows that meet each condition."""

        def counts(dialect: Dialect, values: Sequence[Typed]) -> list[exp.Expr]:
            return [
                dialect.template("COUNT(CASE WHEN {met} THEN 1 END)", met=met(dialect, values)) for met in conditions
            ]

        row = self.fetch(side, counts) if conditions else None
        return list(row) if row else [0] * len(conditions)


class SharedRange(NamedTuple):
    """Both sides cover this range of the event time. The bounds are the texts of values of the type."""

    start: str | None
    end: str | None
    type: ColumnType
    #: This counts all rows, also those outside the range.
    totals: PerSide


class KeySample(NamedTuple):
    """The aligned sides hold only this share of the keys that may differ. ``totals`` counts the whole sides."""

    share: float
    totals: PerSide


class AlignedValue(NamedTuple):
    """This is a value of each row that has the same name and type on both sides."""

    name: str
    #: This is its SQL over A's and over B's :class:`SideRows`.
    sql: tuple[exp.Expr, exp.Expr]
    type: ColumnType
    is_masked: bool = False

    def column(self, table: str | None = None) -> exp.Column:
        """Return the column under which :meth:`AlignedSides.select` gives the value."""
        return own_column(self.name, table)


class AlignedSides:
    """These are the two sides, ready to be compared. The class's attributes are set across connections."""

    transfer: Transfer | None = None
    #: The rows have their key's hash as a further column.
    has_key_hashes = False
    #: The rows are already limited to this range.
    shared_range: SharedRange | None = None
    matched = MatchedRows()
    sample: KeySample | None = None
    #: Each side has so many rows in its own warehouse, and none of them was copied.
    counted: PerSide | None = None

    def __init__(self, plan: Plan, warehouse: Warehouse, a: SideRows, b: SideRows) -> None:
        self.plan, self.warehouse, self.dialect = plan, warehouse, warehouse.dialect
        self.coercion = Coercion(self.dialect)
        self._types = (a.types, b.types)
        self._from = [self.dialect.comparison.rendered(rows.query) for rows in (a, b)]
        self._conditions: Sequence[exp.Expr] = ()

    def where(self, a: exp.Expr, b: exp.Expr) -> Self:
        """Return the same sides with only the rows that meet a condition over each one's :class:`SideRows`."""
        narrowed = copy(self)
        narrowed._conditions = (a, b)
        return narrowed

    def rows(self, side: int) -> exp.Expr:
        """Return the query of a side's :class:`SideRows`, in brackets."""
        return self._from[side]

    def raw(self, side: int, index: int) -> Typed:
        """Return a value in the type in which the side has it."""
        return Typed(self.dialect.column(f"c{index}"), self._types[side][index])

    def align(self, index: int) -> AlignedValue:
        """Return one of the plan's paired fields in the type that both sides share."""
        a, b = self.coercion.common(self.raw(A, index), self.raw(B, index))
        if a.type.kind is Kind.FLOAT and index in self.plan.key_indexes:
            # BigQuery does not join NaN with NaN.
            # https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/operators
            a, b = self.coercion.as_text(a), self.coercion.as_text(b)
        return AlignedValue(f"v{index}", (a.value, b.value), a.type, self.plan.paired_fields[index].is_masked)

    @cached_property
    def values(self) -> list[AlignedValue]:
        """Return a value for each of the plan's fields."""
        return [self.align(index) for index in range(len(self.plan.fields))]

    @property
    def keys(self) -> list[AlignedValue]:
        return [self.values[index] for index in self.plan.key_indexes]

    def select(self, side: int, values: Sequence[AlignedValue], *further: exp.Expr) -> exp.Expr:
        """Return a query in brackets for these values of one side's rows."""
        named = [*(aliased(value.sql[side], value.name) for value in values), *further]
        query = self.dialect.template("SELECT {named} FROM {rows} AS given", named=named, rows=self._from[side])
        if self._conditions:
            query = query.where(self._conditions[side].copy(), copy=False)
        return self.dialect.comparison.rendered(query)

    def flag(self, name: str, side: int, condition: exp.Expr) -> AlignedValue:
        """Return a value that is 1 for the rows of one side that meet a condition over its :class:`SideRows`."""
        own, other = (
            self.dialect.comparison.fill("CASE WHEN {value} THEN 1 ELSE 0 END", condition),
            exp.Literal.number(0),
        )
        return AlignedValue(name, (own, other) if side == A else (other, own), self.coercion.widest(Kind.INTEGER))

    def shown(self, column: str, value: AlignedValue) -> exp.Expr:
        """Return the SQL for the text that people may see of a column that holds this value."""
        return shown_sql(self.dialect, own_column(column), value.type, is_masked=value.is_masked)

"""Both sides' rows in one warehouse, with each field in a type that they share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.transfer import Extract, transferred
from airflow_dbt_audit.compare.planning.member_types import with_members
from airflow_dbt_audit.compare.planning.plan import Attribute, Field, Plan
from airflow_dbt_audit.compare.planning.side_queries import Source, Typed
from airflow_dbt_audit.compare.values.common_type import Coercion
from airflow_dbt_audit.compare.values.tolerance import Nearness, is_single
from airflow_dbt_audit.core.tables import Column, Table
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.protocol import Warehouse

A, B = 0, 1


class Rows(NamedTuple):
    """One side as it is read: the fields, then the event time, then B's attributes, named ``c0``, ``c1``..."""

    query: exp.Query
    types: Sequence[ColumnType]


def own_column(name: str, table: str | None = None) -> exp.Column:
    """A column that we named ourselves, and that needs no quotes."""
    return exp.Column(this=exp.Identifier(this=name), table=table and exp.Identifier(this=table))


class Slot(NamedTuple):
    """A value of each row that goes by the same name and type on both sides."""

    name: str
    #: Its SQL over each side's :class:`Rows`.
    values: tuple[exp.Expr, exp.Expr]
    type: ColumnType

    def of(self, table: str | None = None) -> exp.Column:
        """The column under which :meth:`Aligned.select` gives it."""
        return own_column(self.name, table)


class Aligned:
    """The two sides, ready to be compared."""

    def __init__(self, plan: Plan, warehouse: Warehouse, a: Rows, b: Rows) -> None:
        self.plan, self.warehouse, self.dialect = plan, warehouse, warehouse.dialect
        self.coercion = Coercion(self.dialect)
        self._rows = (a, b)
        self._from = [self.dialect.comparison.sealed(rows.query) for rows in self._rows]
        #: A condition on each side's :class:`Rows`, once the window is known.
        self.limits: tuple[exp.Expr, exp.Expr] | None = None

    def raw(self, side: int, place: int) -> Typed:
        """A value as the side has it."""
        return Typed(self.dialect.column(f"c{place}"), self._rows[side].types[place])

    def slot(self, name: str, a: Typed, b: Typed) -> Slot:
        """Two values of one type under a name."""
        return Slot(name, (a.value, b.value), a.type)

    def common(self, place: int) -> Slot:
        """The values at a place in their common type."""
        a, b = self.coercion.common(self.raw(A, place), self.raw(B, place))
        if a.type.kind is Kind.FLOAT and place in self.plan.key_places:
            # Not every warehouse joins NaN with NaN.
            a, b = self.coercion.as_text(a), self.coercion.as_text(b)
        return self.slot(f"v{place}", a, b)

    @cached_property
    def values(self) -> list[Slot]:
        """One for each of the plan's fields."""
        return [self.common(place) for place in range(len(self.plan.fields))]

    @property
    def keys(self) -> list[Slot]:
        return [self.values[place] for place in self.plan.key_places]

    @cached_property
    def nearness(self) -> dict[int, Nearness]:
        """For the place of each field that has a tolerance, but whose common type does not serve to apply it."""
        return {
            place: Nearness(self.dialect, field.tolerance, self.raw(A, place), self.raw(B, place))
            for place, field in enumerate(self.plan.fields)
            if field.tolerance
            and (self.values[place].type.kind is Kind.TEXT or any(is_single(self.raw(at, place).type) for at in (A, B)))
        }

    @cached_property
    def measures(self) -> dict[int, Slot]:
        """What travels beside those fields' values, to be subtracted."""
        return {place: self.slot(f"m{place}", *near.measures) for place, near in self.nearness.items()}

    def attribute(self, number: int) -> Typed:
        """One of B's attributes as it is read."""
        return self.raw(B, len(_paired(self.plan)) + number)

    def select(self, side: int, slots: Sequence[Slot], *further: exp.Expr) -> exp.Expr:
        """The slots of one side's rows, as a query in brackets."""
        named = [exp.Alias(this=slot.values[side], alias=exp.Identifier(this=slot.name)) for slot in slots]
        query = self.dialect.template(
            "SELECT {named} FROM {rows} AS given", named=[*named, *further], rows=self._from[side]
        )
        return self.dialect.comparison.sealed(
            query.where(self.limits[side].copy(), copy=False) if self.limits else query
        )

    def fetch(self, query: exp.Expr) -> list[tuple]:
        return self.warehouse.fetch(self.dialect.render(query))


@contextmanager
def aligned(plan: Plan, *, max_transfer_rows: int, writable: bool = False) -> Iterator[Aligned]:
    """Both sides in one snapshot: where they are, or in a scratch file if they are on two connections."""
    paired = _paired(plan)
    a = _rows(plan.a, [field.a for field in paired])
    from_b: list[Field | Attribute] = [*paired, *plan.attributes]
    b = _rows(plan.b, [each.b for each in from_b])
    if plan.a.warehouse is plan.b.warehouse:
        warehouse = plan.a.warehouse
        with warehouse.snapshot(writable=writable):
            for statement in warehouse.dialect.comparison.tuning:
                warehouse.execute(statement)
            yield Aligned(plan, warehouse, a, b)
        return
    measured = [place for place, field in enumerate(paired) if field.tolerance or field is plan.event_time]
    masked = [place for place, each in enumerate(from_b) if each.is_masked]
    names = [each.name for each in from_b]
    extracts = _extract(plan.a, a, names), _extract(plan.b, b, names)
    with transferred(*extracts, max_rows=max_transfer_rows, measured=measured, masked=masked) as landed:
        yield Aligned(plan, landed.warehouse, *(_landed(landed.warehouse, table) for table in (landed.a, landed.b)))


def _paired(plan: Plan) -> list[Field]:
    return [*plan.fields, *filter(None, [plan.event_time])]


def _rows(source: Source, values: Sequence[Typed]) -> Rows:
    types = with_members(source.warehouse, [typed.type for typed in values])
    readable = source.warehouse.dialect.comparison.readable
    read = [Typed(*readable(typed.value.copy(), of)) for typed, of in zip(values, types, strict=True)]
    return Rows(source.select([typed.value for typed in read]), [typed.type for typed in read])


def _extract(source: Source, rows: Rows, names: Sequence[str]) -> Extract:
    columns = [Column(names[place], kind) for place, kind in enumerate(rows.types)]
    return Extract(source.warehouse, source.side.label, rows.query, columns)


def _landed(scratch: Warehouse, table: Table) -> Rows:
    return Rows(
        scratch.dialect.template("SELECT * FROM {table}", table=table.relation),
        [column.type for column in table.columns],
    )

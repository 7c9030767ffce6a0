"""Bring both sides' rows into one warehouse, by the method that the plan chose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from airflow_dbt_audit.compare.methods.aligned import AlignedSides, SideRows
from airflow_dbt_audit.compare.methods.copy.transfer import Extract, transferred
from airflow_dbt_audit.compare.methods.member_types import with_members
from airflow_dbt_audit.compare.planning.plan import Field, IncludedColumn, Plan
from airflow_dbt_audit.compare.planning.side_queries import SideQuery
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.tables import Column


def bring_together(plan: Plan) -> AbstractContextManager[AlignedSides]:
    """Return a block in which one warehouse can query both sides, in one snapshot where the engine has them."""
    a = _select(plan.a, [field.a for field in plan.paired_fields])
    b = _select(plan.b, [each.b for each in _read_from_b(plan)])
    return {"in_place": _in_place, "copy": _copied}[plan.method](plan, a, b)


@contextmanager
def _in_place(plan: Plan, a: SideRows, b: SideRows) -> Iterator[AlignedSides]:
    warehouse = plan.a.warehouse
    with warehouse.snapshot(writable=bool(plan.arguments.details_table)):
        for statement in warehouse.dialect.comparison.tuning:
            warehouse.execute(statement)
        yield AlignedSides(plan, warehouse, a, b)


@contextmanager
def _copied(plan: Plan, a: SideRows, b: SideRows) -> Iterator[AlignedSides]:
    fields = _read_from_b(plan)
    a_source, b_source = (
        Extract(
            side.warehouse,
            side.side.label,
            rows.query,
            [Column(each.name, of) for each, of in zip(fields, rows.types, strict=False)],
        )
        for side, rows in ((plan.a, a), (plan.b, b))
    )
    measured = [at for at, field in enumerate(plan.paired_fields) if field.tolerance or field is plan.event_time]
    masked = [at for at, each in enumerate(fields) if each.is_masked]
    with transferred(
        a_source, b_source, max_rows=plan.arguments.max_transfer_rows, measured=measured, masked=masked
    ) as copies:
        yield AlignedSides(
            plan,
            copies.warehouse,
            *(
                SideRows(
                    copies.warehouse.dialect.template("SELECT * FROM {table}", table=table.relation),
                    [column.type for column in table.columns],
                )
                for table in (copies.a, copies.b)
            ),
        )


def _read_from_b(plan: Plan) -> list[Field | IncludedColumn]:
    return [*plan.paired_fields, *plan.included]


def _select(side: SideQuery, values: Sequence[Typed]) -> SideRows:
    types = with_members(side.warehouse, [typed.type for typed in values])
    readable = side.dialect.comparison.readable
    read = [Typed(*readable(typed.value.copy(), of)) for typed, of in zip(values, types, strict=True)]
    return SideRows(side.select([typed.value for typed in read]), [typed.type for typed in read])

"""Bring both sides' rows into one warehouse, by the method that the plan chose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from airflow_dbt_audit.compare.masking.columns import keyed_hash
from airflow_dbt_audit.compare.methods.aligned import AlignedSides, SideRows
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
    # pyarrow is slow to import, and only a copy needs it.
    from airflow_dbt_audit.compare.methods.copy.transfer import CopySource, copy_sides

    fields = _read_from_b(plan)
    a_source, b_source = (
        CopySource(
            side.warehouse,
            side.side.label,
            rows.query,
            [Column(each.name, of) for each, of in zip(fields, rows.types, strict=False)],
        )
        for side, rows in ((plan.a, a), (plan.b, b))
    )
    measured = [at for at, field in enumerate(plan.paired_fields) if field.tolerance or field is plan.event_time]
    masked = [at for at, each in enumerate(fields) if each.is_masked]
    most, hash_text = plan.arguments.max_transfer_rows, keyed_hash()
    with copy_sides(a_source, b_source, max_rows=most, measured=measured, masked=masked, hash_text=hash_text) as copies:
        yield AlignedSides(plan, copies.warehouse, SideRows(*copies.a), SideRows(*copies.b))


def _read_from_b(plan: Plan) -> list[Field | IncludedColumn]:
    return [*plan.paired_fields, *plan.included]


def _select(side: SideQuery, values: Sequence[Typed]) -> SideRows:
    types = with_members(side.warehouse, [typed.type for typed in values])
    convert = side.dialect.values.in_ordinary_type
    read = [Typed(*convert(typed.value.copy(), of)) for typed, of in zip(values, types, strict=True)]
    return SideRows(side.select([typed.value for typed in read]), [typed.type for typed in read])

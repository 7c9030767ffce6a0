"""Bring both sides' rows into one warehouse, by the method that the plan chose."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from airflow_dbt_audit.compare.methods.aligned import AlignedSides, SideRows
from airflow_dbt_audit.compare.methods.member_types import with_members
from airflow_dbt_audit.compare.planning.excluded_paths import without_paths
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.side_queries import SideQuery
from airflow_dbt_audit.compare.values.common_type import Typed


def bring_together(plan: Plan) -> AbstractContextManager[AlignedSides]:
    """Return a block in which one warehouse can query both sides, in one snapshot where the engine has them."""
    return {"in_place": _in_place, "across": _across}[plan.method](plan, *side_rows(plan))


@contextmanager
def _in_place(plan: Plan, a: SideRows, b: SideRows) -> Iterator[AlignedSides]:
    warehouse = plan.a.warehouse
    with warehouse.snapshot(writable=bool(plan.arguments.details_table)):
        for statement in warehouse.dialect.comparison.tuning:
            warehouse.execute(statement)
        yield AlignedSides(plan, warehouse, a, b)


def _across(plan: Plan, a: SideRows, b: SideRows) -> AbstractContextManager[AlignedSides]:
    # pyarrow is slow to import, and only a copy needs it.
    from airflow_dbt_audit.compare.methods.across import across_connections

    return across_connections(plan, a, b)


def side_rows(plan: Plan) -> tuple[SideRows, SideRows]:
    a = _with_members(plan.a, [field.a for field in plan.paired_fields])
    b = _with_members(plan.b, [field.b for field in (*plan.paired_fields, *plan.included)])
    for at, field in enumerate(plan.fields):
        a_type, b_type = without_paths(field.name, a[at].type, b[at].type, field.excluded_paths)
        a[at], b[at] = Typed(a[at].value, a_type), Typed(b[at].value, b_type)
    return _select(plan.a, a), _select(plan.b, b)


def _with_members(side: SideQuery, values: Sequence[Typed]) -> list[Typed]:
    types = with_members(side.warehouse, [typed.type for typed in values])
    convert = side.dialect.values.in_ordinary_type
    return [Typed(*convert(typed.value.copy(), of)) for typed, of in zip(values, types, strict=True)]


def _select(side: SideQuery, values: Sequence[Typed]) -> SideRows:
    read = [Typed(*side.dialect.values.compared_part(*typed)) for typed in values]
    return SideRows(side.select([typed.value for typed in read]), [typed.type for typed in read])

"""Find out what values are made of, where the catalog gave their types, or their members' types, by name alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.client import Warehouse


class _MemberRow(NamedTuple):
    spelling: str
    form: str
    member_name: str | None
    member_type: str


def with_members(warehouse: Warehouse, types: Sequence[ColumnType]) -> list[ColumnType]:
    """Return each row type as a struct, each domain as the type under it, and each range with its bound.

    It takes a query for each level of nesting, and none if all types are known.
    """
    names = sorted({name for each in types for name in _unknown_names(each)})
    query = warehouse.dialect.values.type_members(names) if names else None
    rows = [_MemberRow(*row) for row in warehouse.fetch(query)] if query else []
    if not rows:
        return list(types)
    members = with_members(warehouse, [warehouse.dialect.parse_type(row.member_type) for row in rows])
    fields = defaultdict(list)
    for row, member in zip(rows, members, strict=True):
        fields[row.spelling, row.form].append((row.member_name or "", member))
    known = {spelling: _made_of(spelling, form, tuple(own)) for (spelling, form), own in fields.items()}
    return [_filled(each, known) for each in types]


def _unknown_names(of: ColumnType) -> Iterator[str]:
    if of.element:
        yield from _unknown_names(of.element)
    elif of.kind is Kind.OTHER:
        yield of.sql


def _made_of(spelling: str, form: str, fields: tuple[tuple[str, ColumnType], ...]) -> ColumnType:
    if form == "domain":
        return fields[0][1]
    return ColumnType(Kind.STRUCT if form == "struct" else Kind.OTHER, form, spelling, fields=fields)


def _filled(of: ColumnType, known: dict[str, ColumnType]) -> ColumnType:
    return replace(of, element=_filled(of.element, known)) if of.element else known.get(of.sql, of)

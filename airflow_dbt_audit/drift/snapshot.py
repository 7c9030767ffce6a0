"""Turn the catalog's tables into profiles, with their structs' fields and, on request, their NULL counts."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from sqlglot import exp

from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.drift.profiles import ProfiledColumn, TableProfile, category
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)

_Fields = Mapping[str, Sequence[tuple[str, ColumnType]]]
_MAY_HAVE_FIELDS = frozenset({Kind.STRUCT, Kind.ARRAY, Kind.OTHER})


def profiles_of(hook: Warehouse, tables: Collection[Table], taken_at: datetime) -> Iterator[TableProfile]:
    """A profile of each table, in the order of their names."""
    named_structs = _named_structs(hook, tables)
    for table in sorted(tables, key=lambda table: table.relation):
        yield TableProfile(table.relation, table.kind, tuple(_columns(table, named_structs)), taken_at)


def _columns(table: Table, named_structs: _Fields) -> Iterator[ProfiledColumn]:
    for name, column_type, nullable in table.columns:
        yield ProfiledColumn(name, column_type.sql, category(column_type), nullable)
        if column_type.kind in _MAY_HAVE_FIELDS:
            yield from _fields(name, column_type, named_structs)


def _fields(parent: str, holder: ColumnType, named_structs: _Fields) -> Iterator[ProfiledColumn]:
    holder = _innermost(holder)
    members = holder.fields if holder.kind is Kind.STRUCT else named_structs.get(holder.sql, ())
    for place, (name, member) in enumerate(members, start=1):
        path = f"{parent}.{name or place}"
        yield ProfiledColumn(path, member.sql, category(member), parent=parent)
        yield from _fields(path, member, named_structs)


def _innermost(column_type: ColumnType) -> ColumnType:
    return _innermost(column_type.element) if column_type.element else column_type


def _named_structs(hook: Warehouse, tables: Collection[Table]) -> _Fields:
    """The fields of the struct types that a column refers to only by name."""
    query = hook.dialect.catalog.named_structs
    spellings = {column.type.sql for table in tables for column in table.columns}
    kinds = {_innermost(hook.dialect.parse_type(spelling)).kind for spelling in spellings}
    structs: dict[str, list[tuple[str, ColumnType]]] = {}
    if query and Kind.OTHER in kinds:
        for struct, field, spelling in hook.fetch(query):
            structs.setdefault(struct, []).append((field, hook.dialect.parse_type(spelling)))
    return structs


def with_null_counts(hook: Warehouse, table: TableProfile, label: str) -> TableProfile:
    """Count the rows, and each column's NULLs, in one scan."""
    log.info("Counting NULLs in %s.", label)
    names = [column.name for column in table.columns if column.parent is None]
    counts = [exp.Count(this=hook.dialect.column(name, "t")).as_(f"c{place}") for place, name in enumerate(names)]
    query = hook.dialect.sql(
        "SELECT COUNT(*) AS total, {counts} FROM {table} AS t", counts=counts, table=table.relation
    )
    try:
        ((rows, *filled),) = hook.fetch(query)
    except WarehouseError as error:
        raise type(error)(f"null_rates could not scan {label}, so nothing was stored. {error}") from error
    values = dict(zip(names, filled, strict=True))

    def counted(column: ProfiledColumn) -> ProfiledColumn:
        seen_at = table.taken_at if values[column.name] else None
        return column._replace(row_count=rows, null_count=rows - values[column.name], values_seen_at=seen_at)

    return table._replace(columns=tuple(column if column.parent else counted(column) for column in table.columns))


def remembering_values(table: TableProfile, earlier: TableProfile | None) -> TableProfile:
    """Carry over when each column last had values, so that one that was filled after its base can still be emptied."""
    if earlier is None:
        return table
    seen = {(column.parent, column.name): column.values_seen_at for column in earlier.columns}
    columns = (
        column._replace(values_seen_at=column.values_seen_at or seen.get((column.parent, column.name)))
        for column in table.columns
    )
    return table._replace(columns=tuple(columns))

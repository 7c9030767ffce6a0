"""Ask the warehouse what a view returns now, since a catalog may only remember what it returned at first."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from airflow_dbt_audit.core.tables import Column, Relation, Table, Unreadable
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.warehouse.client import Warehouse

# The filter may satisfy a table beneath that requires one on its partitions.
_ALL_COLUMNS = "SELECT * FROM {table} AS v WHERE FALSE"


def with_current_columns(
    warehouse: Warehouse, tables: Iterable[Table], kinds: Collection[str] | None = None
) -> list[Table]:
    """Give the tables their real columns. One that cannot be described keeps the listed ones, and is ``unreadable``.

    :param kinds: the kinds of table to describe; by default those whose listed column names may be wrong.
    """
    stale = warehouse.dialect.catalog.stale_columns if kinds is None else kinds
    return [_read_or_mark(warehouse, table, _describe) if table.kind in stale else table for table in tables]


def with_details(warehouse: Warehouse, tables: Iterable[Table]) -> dict[Relation, Table]:
    """Give the tables their real columns, and all the details that the catalog has of them."""
    catalog = warehouse.dialect.catalog
    by_database = defaultdict(list)
    for table in with_current_columns(warehouse, tables, catalog.stale_types):
        by_database[table.relation.database].append(table)
    return {table.relation: table for own in by_database.values() for table in catalog.detailed(own, warehouse)}


def with_read_errors(warehouse: Warehouse, tables: Collection[Table]) -> dict[Relation, Table]:
    """Mark a table as ``unreadable`` if one of the dialect's probes fails."""
    probes = warehouse.dialect.catalog.probes(list(tables), warehouse)

    def probe(warehouse: Warehouse, table: Table) -> Table:
        for query in probes[table.relation]:
            warehouse.fetch(query)
        return table

    return {
        table.relation: _read_or_mark(warehouse, table, probe) if table.relation in probes else table
        for table in tables
    }


def _read_or_mark(warehouse: Warehouse, table: Table, read: Callable[[Warehouse, Table], Table]) -> Table:
    try:
        with warehouse.in_region(warehouse.region(*table.relation[:2])), warehouse.savepoint():
            return read(warehouse, table)
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        # This raises if the fault lies with the session, as after a cancel, and not with the table.
        warehouse.describe("SELECT 1 AS one")
        is_denied = error.is_session_specific or isinstance(error, AccessDeniedError)
        return replace(table, unreadable=Unreadable(error.reason, denied=is_denied))


def _describe(warehouse: Warehouse, table: Table) -> Table:
    listed = {column.name: column for column in table.columns}
    columns = warehouse.describe(warehouse.dialect.sql(_ALL_COLUMNS, table=table.relation))
    undescribed = warehouse.dialect.catalog.undescribed_kinds

    def fullest(column: Column) -> Column:
        """A description may leave out sizes, collations and NOT NULL, so a listed column that fits it says more."""
        old = listed.get(column.name)
        return old if old and (old.type.kind in undescribed or _fits(old.type, column.type)) else column

    return replace(table, columns=tuple(map(fullest, columns)))


def _fits(listed: ColumnType, actual: ColumnType) -> bool:
    if listed.element and actual.element:
        return listed.length == actual.length and _fits(listed.element, actual.element)
    if listed.fields and [name for name, _ in listed.fields] == [name for name, _ in actual.fields]:
        return all(_fits(old, new) for (_, old), (_, new) in zip(listed.fields, actual.fields, strict=True))
    # Snowflake describes a computed text as of the greatest length, whatever its catalog says.
    unsized = actual.kind in (Kind.TEXT, Kind.BINARY) or (actual.kind is Kind.DECIMAL and "(" not in actual.sql)
    return listed.name == actual.name if unsized else listed == actual

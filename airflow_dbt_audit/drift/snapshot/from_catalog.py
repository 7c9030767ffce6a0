"""Turn the catalog's tables into profiles, with their structs' fields."""

from collections.abc import Iterator

from airflow_dbt_audit.core.tables import Table, Unreadable
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.drift.snapshot.catalog_scan import CatalogScan
from airflow_dbt_audit.profiles.column_details import ColumnDetails
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile, category

_NOT_GRANTED = Unreadable("the role lacks SELECT on it", denied=True)
#: A column without details has these fields after ``nullable``.
_PLAIN = ProfiledColumn("", "", details="")[4:]


def profiles_of(scan: CatalogScan) -> list[TableProfile]:
    """Return a profile of each scanned table, in the order of their names."""
    tables = sorted(scan.tables.items())
    return [TableProfile(relation, table.kind, tuple(_columns(table)), scan.taken_at) for relation, table in tables]


def _columns(table: Table) -> Iterator[ProfiledColumn]:
    for name, of, nullable in table.columns:
        fault = table.unreadable or (_NOT_GRANTED if name in table.denied_columns else None)
        # Nearly every column is of this sort, and there may be 100,000.
        if not (fault or of.element or of.fields or of.collation or of.definition or of.listed_as):
            yield ProfiledColumn._make((name, of.sql, category(of), nullable, *_PLAIN))
            continue
        yield ProfiledColumn(name, of.sql, category(of), nullable, details=ColumnDetails.of(of, fault).text)
        yield from _fields(name, of.innermost)


def _fields(parent: str, holder: ColumnType) -> Iterator[ProfiledColumn]:
    for position, (name, member) in enumerate(holder.fields if holder.kind is Kind.STRUCT else (), start=1):
        path = f"{parent}.{name or position}"
        yield ProfiledColumn(path, member.sql, category(member), parent=parent, details=ColumnDetails.of(member).text)
        yield from _fields(path, member.innermost)


def remembering_values(table: TableProfile, earlier: TableProfile | None) -> TableProfile:
    """Carry over when each column last had values, so that one that was filled after its base can still be emptied.

    One that was last seen empty stays so until it is counted again, and so do the table's contents.
    """
    if earlier is None:
        return table
    seen = {(column.parent, column.name): column for column in earlier.columns}

    def remembering(column: ProfiledColumn) -> ProfiledColumn:
        old = seen.get((column.parent, column.name), column)
        if column.row_count is None and old.is_empty:
            column = column._replace(row_count=old.row_count, null_count=old.null_count)
        return column._replace(values_seen_at=column.values_seen_at or old.values_seen_at)

    return table._replace(columns=tuple(map(remembering, table.columns)), contents=earlier.contents)

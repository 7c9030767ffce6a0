"""Read from the catalog the tables that some names mean."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.table_selection import TableSelection, exact_name
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.warehouse.view_columns import with_details, with_read_errors

#: Their names must fit in one of BigQuery's statements.
MAX_TABLES = 10_000

Tables = dict[Relation, Table]


class CatalogScan(NamedTuple):
    """A scan holds what the catalog had for some names at one time."""

    selection: TableSelection
    #: The user did not type lenient names, so one that matches nothing is only a warning.
    lenient: bool
    taken_at: datetime
    #: These names matched no table.
    not_found: list[Name]
    #: These are all that the names match, also partitions and excluded tables.
    matched: Tables
    #: These are the ones to profile.
    tables: Tables


def scan_catalog(store: ProfileStore, selection: TableSelection, *, lenient: bool) -> CatalogScan:
    """Read the selected tables with their real columns, and find out which of them cannot be read."""
    catalog, warehouse = store.catalog, store.catalog.warehouse
    names = [name for name in selection.names if not ((lenient or name.table.exact) and _is_own(store, name))]
    if selection.names and not names and not selection.names[0].table.exact:
        raise InputError(f"The only source is {store.table.label} itself. Give tables or schemas.")
    selection = selection._replace(names=names)
    # The time is taken before the catalog is read, so that a slow snapshot cannot pass for a newer one.
    taken_at = datetime.now(UTC)
    matches = {
        # A Postgres table may have no columns, and then nothing to select.
        name: [table for table in tables if table.columns and not (name.wildcard and store.is_own(table.relation))]
        for name, tables in zip(names, catalog.listed(names, shards_as_one=True), strict=True)
    }
    matched = {table.relation: table for tables in matches.values() for table in tables}
    wanted = _not_excluded(selection, matched)
    _require_usage(warehouse.conn_id, wanted)
    tables = with_details(warehouse, wanted)

    # Partitions come and go, so one that only a pattern matches is watched through its parent.
    named = {table.relation for name, own in matches.items() if not name.wildcard for table in own}
    parent_of = {each: table.partition_of for each, table in tables.items() if table.partition_of and each not in named}
    parents = _read_parents(store, set(parent_of.values()) - matched.keys())
    matched |= tables | parents
    watched = [table for each, table in tables.items() if parent_of.get(each) not in matched]
    watched += _not_excluded(selection, parents)
    if len(watched) > MAX_TABLES:
        raise InputError(
            f"The names match {len(watched):,} tables, and one call takes {MAX_TABLES:,}. "
            "Spread the schemas over several tasks with .expand()."
        )
    not_found = [name for name, own in matches.items() if not own]
    return CatalogScan(selection, lenient, taken_at, not_found, matched, with_read_errors(warehouse, watched))


def shards_of(tables: Mapping[Relation, Table]) -> set[Relation]:
    return {relation._replace(name=shard) for relation, table in tables.items() for shard in table.shards}


def _is_own(store: ProfileStore, name: Name) -> bool:
    """Tell whether a name means the profile table or a companion, which need not exist yet."""
    relation = store.table.relation._replace(name=name.table.text)
    return store.is_own(relation) and any(store.catalog.select([name], [relation]))


def _not_excluded(selection: TableSelection, tables: Tables) -> list[Table]:
    left_out = selection.disabled(tables).union(*selection.excluded({*tables, *shards_of(tables)}).values())
    return [
        table
        for relation, table in tables.items()
        if relation not in left_out and not (table.shards and shards_of({relation: table}) <= left_out)
    ]


def _read_parents(store: ProfileStore, parents: set[Relation]) -> Tables:
    found = store.catalog.listed([exact_name(store.catalog, parent) for parent in parents])
    return with_details(store.catalog.warehouse, [table for own in found for table in own if table.schema_readable])


def _require_usage(conn_id: str, tables: Sequence[Table]) -> None:
    if closed := sorted({table.relation.schema for table in tables if not table.schema_readable}):
        raise AccessDeniedError(
            f"Connection {conn_id!r} may not use the schema {listing(closed)}. "
            "Grant its role USAGE on the schema, or leave the schema out with exclude_tables."
        )

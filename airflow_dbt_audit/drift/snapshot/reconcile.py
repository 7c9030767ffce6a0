"""Tell which stored tables the catalog has, has under a fuller name, or has lost."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.snapshot.catalog_scan import CatalogScan, shards_of
from airflow_dbt_audit.drift.snapshot.upgrade import separately_profiled_parts
from airflow_dbt_audit.drift.table_selection import exact_name
from airflow_dbt_audit.errors import InputError, NotFoundError
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import TableProfile
from airflow_dbt_audit.warehouse.catalog import Catalog

_Matches = Mapping[Name, list[Relation]]


class Reconciled(NamedTuple):
    """It says how the stored tables relate to a scan of the catalog."""

    #: These stored tables go by another name now, since they were adopted or their letter case does not count.
    moves: dict[Relation, Relation]
    missing: list[TableProfile]
    #: These are not to be watched by themselves any more.
    forgotten: set[Relation]
    warnings: list[str]

    def name_of(self, stored: Relation) -> Relation:
        return self.moves.get(stored, stored)

    def present(self, scanned: list[TableProfile]) -> list[TableProfile]:
        """Return the profiles of the scanned tables that are still watched."""
        return [table for table in scanned if table.relation not in self.forgotten]


def reconcile(store: ProfileStore, scan: CatalogScan, stored: Collection[Relation]) -> Reconciled:
    """Hold the stored tables against a scan. A typed name that matches nothing in either is an error."""
    catalog, names = store.catalog, scan.selection.names
    moves = _respelt(catalog, scan, stored)
    moves |= adoption.full_names(catalog, store.table.label, stored, scan.tables, scan.not_found)
    matches = dict(zip(names, catalog.select(names, {moves.get(each, each) for each in stored}), strict=True))
    warnings = list(_unmatched(catalog, scan, matches))

    # Partitions and shards that nobody names were stored only by an earlier release.
    typed = (own for name, own in matches.items() if not (name.wildcard or name.table.exact))
    parts = separately_profiled_parts(store, scan.matched, set().union(*matches.values()).difference(*typed))
    # The newest shard's base becomes that of the sharded table, so that a change on this very night is seen.
    newest = {sharded_name(shard): shard for shard in sorted(parts)} if catalog.rules.has_shards else {}
    moves |= {shard: whole for whole, shard in newest.items() if whole in scan.tables and whole not in stored}
    forgotten = parts.union(filter(store.is_own, stored) if scan.lenient else ()) - moves.keys()

    seen = {*scan.matched, *shards_of(scan.matched)}
    candidates = seen.union(*matches.values())
    in_scope = scan.selection.not_excluded(candidates)
    if idle := [name.text for name, hits in scan.selection.excluded(candidates).items() if not hits]:
        warnings.append(f"In exclude_tables, {listing(idle)} matched no table.")
    warnings += adoption.warn_not_found(catalog, names, scan.selection.exclude, set(stored) - moves.keys())
    moves = {old: new for old, new in moves.items() if new in in_scope}
    gone = _confirm_gone(catalog, in_scope.difference(seen, forgotten, moves))
    return Reconciled(moves, [TableProfile.not_found(each, scan.taken_at) for each in gone], forgotten, warnings)


def _respelt(catalog: Catalog, scan: CatalogScan, stored: Collection[Relation]) -> dict[Relation, Relation]:
    if catalog.rules.tables_case_sensitive:
        return {}
    live = {tuple(map(str.lower, relation)): relation for relation in scan.tables}
    return {old: new for old in stored if (new := live.get(tuple(map(str.lower, old)), old)) != old}


def _unmatched(catalog: Catalog, scan: CatalogScan, stored: _Matches) -> Iterator[str]:
    if not (misses := [name for name in scan.not_found if not stored[name]]):
        return
    if not scan.lenient or len(misses) == len(stored):
        try:
            catalog.raise_not_found(misses[0])
        except InputError as error:
            raise InputError(
                f"{misses[0].text!r} matches nothing, in the catalog or the schema profiles. {error}"
            ) from None
    yield f"Not found and never profiled: {listing([name.text for name in misses])}."


def _confirm_gone(catalog: Catalog, unseen: set[Relation]) -> list[Relation]:
    """Ask for each by its exact name: another table may only have hidden it, or it may be newer than the scan."""
    if not unseen:
        return []
    catalog.forget_schemas()
    found = catalog.listed([exact_name(catalog, each) for each in unseen], shards_as_one=True)
    gone = unseen - {table.relation for tables in found for table in tables if table.columns}
    for database, schema in {relation[:2] for relation in gone}:
        # A schema that is not listed may be closed to us. A dropped one is drift, and a forbidden one is an error.
        if catalog.warehouse.dialect.catalog.hides_tables and schema not in catalog.schemas(database):
            with suppress(NotFoundError):
                catalog.warehouse.tables(database, [schema])
    return sorted(gone)

"""Take a schema profile: scan the catalog, make profiles of its tables, plan the write, and commit it."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import ProfileArguments
from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.drift.contents.profile_update import scan_watched
from airflow_dbt_audit.drift.snapshot.catalog_scan import CatalogScan, scan_catalog
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of
from airflow_dbt_audit.drift.snapshot.reconcile import reconcile
from airflow_dbt_audit.drift.snapshot.write_plan import plan_snapshot
from airflow_dbt_audit.drift.table_selection import TableSelection, optional_manifest, schema_patterns, table_names
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.results.drift import ProfileResult
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.writes import rewrite

log = logging.getLogger(__name__)


@takes(ProfileArguments)
def take_profile(hook: Warehouse, arguments: ProfileArguments) -> ProfileResult:
    """Store the columns that tables have in the catalog, all at once or not at all."""
    with hook.session():
        store = ProfileStore(Catalog(hook), arguments.profile_table)
        with _without_garbage_collection():
            scan = _scan(store, arguments)
            if not store.table.is_complete:
                # A mistyped name should not leave new tables or columns behind.
                stored = set().union(*store.tables().values())
                reconcile(store, scan, stored.union(store.history.lost_bases(arguments.base_profile, stored)))
            log.info("Profiling %s.", plural(len(scan.tables), "table"))
            profiles = profiles_of(scan)
        # Reading rows takes long, so it comes before other writers are kept waiting.
        watched = scan_watched(store, arguments, scan.selection.settings, profiles)
        store.create()
        with _without_garbage_collection():
            return rewrite(store.table, lambda: plan_snapshot(store, scan, profiles, watched, arguments))


def _scan(store: ProfileStore, arguments: ProfileArguments) -> CatalogScan:
    manifest, catalog = optional_manifest(arguments.manifest), store.catalog
    names = table_names(catalog, arguments.tables, manifest) + schema_patterns(catalog, arguments.schemas or ())
    all_sources = not names
    if all_sources and manifest:
        enabled = [node for node in manifest.of_kind("source") if settings_of(manifest, node).enabled]
        sources = dict.fromkeys(node.relation for node in enabled if node.relation)
        if not (names := table_names(catalog, sources, None)):
            raise InputError(
                f"The manifest {manifest.origin} has no sources in the warehouse, or meta.audit disables them all. "
                "Give tables or schemas."
            )
    selection = TableSelection.read(catalog, manifest, (), arguments.exclude_tables)._replace(names=names)
    return scan_catalog(store, selection, lenient=all_sources)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A record for each of 100,000 columns sets off scans of all of Airflow's objects, which double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

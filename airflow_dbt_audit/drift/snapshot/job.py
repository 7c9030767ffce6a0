"""Snapshot tables' columns into a profile."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import ProfileArguments
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.drift.snapshot.catalog_scan import Survey
from airflow_dbt_audit.drift.snapshot.store_plan import Storing
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.history import History
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.results.drift import ProfileResult
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.writes import rewrite


@takes(ProfileArguments)
def take_profile(hook: Warehouse, options: ProfileArguments) -> ProfileResult:
    """Snapshot the columns of tables from the catalog, all at once or not at all."""
    # Scans take far longer than collections do, and their queries leave garbage.
    with hook.session(), nullcontext() if options.null_rates else _without_garbage_collection():
        return _take(ProfileStore(Catalog(hook), options.profile_table), options)


def _take(store: ProfileStore, options: ProfileArguments) -> ProfileResult:
    survey = _survey(store, options)
    if not store.table.is_complete:
        # A mistyped name should not leave new tables or columns behind.
        stored = set().union(*store.tables().values())
        survey.reconcile(stored.union(History(store).lost_bases(options.base_profile, stored)))
    storing = Storing(store, survey, options)
    store.table.create()
    storing.history.table.create()
    rewrite(store.table, storing.plan)
    return storing.result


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


def _survey(store: ProfileStore, options: ProfileArguments) -> Survey:
    manifest, catalog = (None if options.manifest is None else load_manifest(options.manifest)), store.catalog
    names = scope.table_names(catalog, options.tables, manifest) + scope.schema_patterns(catalog, options.schemas)
    all_sources = not names
    if all_sources and manifest:
        sources = dict.fromkeys(node.relation for node in manifest.of_kind("source") if node.relation)
        if not (names := scope.table_names(catalog, sources, None)):
            raise InputError(f"The manifest {manifest.origin} has no sources in the warehouse. Give tables or schemas.")
    return Survey(store, names, scope.table_names(catalog, options.exclude_tables, manifest), lenient=all_sources)

"""Snapshot tables' columns into a profile."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from os import PathLike

from airflow_dbt_audit.arguments.drift import Options, check_profile_arguments, read_options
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


def take_profile(
    hook: Warehouse,
    *,
    profile_table: str,
    tables: str | Sequence[str] | None = None,
    schemas: str | Sequence[str] | None = None,
    exclude_tables: str | Sequence[str] | None = None,
    profile_name: str = "current",
    base_profile: str = "base",
    auto_baseline: bool = True,
    null_rates: bool = False,
    manifest: str | PathLike[str] | None = None,
) -> ProfileResult:
    """Snapshot the columns of tables from the catalog, all at once or not at all.

    :param profile_table: where profiles are kept; created, with its schema, on first use.
    :param tables: names, patterns such as ``raw.sf_*``, or ``source()`` and ``ref()`` calls.
    :param schemas: schemas whose tables are all profiled, instead of ``tables``.
    :param exclude_tables: names or patterns to leave out.
    :param profile_name: the profile to write. A table's base is never written over; accept its drift instead.
    :param base_profile: the profile that holds the accepted shapes.
    :param auto_baseline: enter a table that the base lacks there too, so that it is guarded from now on.
    :param null_rates: also count NULLs, with one scan a table, to find columns that were emptied.
    :param manifest: dbt's manifest.json. Without ``tables`` or ``schemas``, all its sources are profiled.
    """
    options = read_options(
        profile_table=profile_table,
        tables=tables,
        schemas=schemas,
        exclude_tables=exclude_tables,
        profile_name=profile_name,
        base_profile=base_profile,
        auto_baseline=auto_baseline,
        null_rates=null_rates,
        manifest=manifest,
    )
    check_profile_arguments(
        {"tables": options.tables or None, "schemas": options.schemas or None, "manifest": manifest}
    )
    # Scans take far longer than collections do, and their queries leave garbage.
    with hook.session(), nullcontext() if options.null_rates else _without_garbage_collection():
        return _take(ProfileStore(Catalog(hook), options.profile_table), options)


def _take(store: ProfileStore, options: Options) -> ProfileResult:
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


def _survey(store: ProfileStore, options: Options) -> Survey:
    manifest, catalog = options.load_manifest(), store.catalog
    names = scope.table_names(catalog, options.tables, manifest) + scope.schema_patterns(catalog, options.schemas)
    all_sources = not names
    if all_sources and manifest:
        sources = dict.fromkeys(node.relation for node in manifest.of_kind("source") if node.relation)
        if not (names := scope.table_names(catalog, sources, None)):
            raise InputError(f"The manifest {manifest.origin} has no sources in the warehouse. Give tables or schemas.")
    return Survey(store, names, scope.table_names(catalog, options.exclude_tables, manifest), lenient=all_sources)

"""Tell which stored profiles are too old to be trusted, and read their tables from the catalog instead."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.snapshot.catalog_scan import MAX_TABLES, scan_catalog
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of
from airflow_dbt_audit.drift.snapshot.reconcile import reconcile
from airflow_dbt_audit.drift.table_selection import TableSelection
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import TableProfile, is_in_future

_TRUSTED_AGE = timedelta(days=1)


def is_stale(taken_at: datetime | None) -> bool:
    """Tell whether a snapshot is over a day old, or of unknown age."""
    return taken_at is None or is_in_future(taken_at) or datetime.now(UTC) - taken_at > _TRUSTED_AGE


def require_fresh(store: ProfileStore, checked: Mapping[Relation, datetime | None], max_age: timedelta) -> None:
    """Refuse snapshots that are older than the user allows."""
    limit = datetime.now(UTC) - max_age
    if stale := {relation: at for relation, at in checked.items() if at is None or at < limit}:
        oldest = min(filter(None, stale.values()), default=None)
        age = f"dates from {oldest:%Y-%m-%d %H:%M:%S} UTC, which is older" if oldest else "has no time, so may be older"
        raise InputError(
            f"The current profile of {store.listing(stale)} {age} than max_profile_age ({max_age}). "
            "Take a new schema profile, or leave those tables out with exclude_tables."
        )


def live_profiles(store: ProfileStore, relations: Collection[Relation]) -> dict[Relation, TableProfile]:
    """Return stored tables as they are now, under their stored names. One that cannot be located is left out."""
    catalog, stored_as = store.catalog, adoption.by_full_name(store.catalog, set(relations))
    profiles = {}
    for batch in batches(sorted(stored_as), MAX_TABLES):
        scan = scan_catalog(store, TableSelection.of_exactly(catalog, batch), lenient=True)
        found = reconcile(store, scan, batch)
        now = {table.relation: table for table in found.present(profiles_of(scan)) + found.missing}
        for relation in batch:
            if table := now.get(found.name_of(relation)):
                profiles[stored_as[relation]] = table._replace(relation=stored_as[relation])
    return profiles


def warn_stale(store: ProfileStore, stale: set[Relation], live: Mapping[Relation, TableProfile]) -> Iterator[str]:
    if looked_up := stale & live.keys():
        yield (
            f"The current profile of {store.listing(looked_up)} is over a day old, or its time is wrong, so the live "
            f"catalog was read at {live[min(looked_up)].taken_at:%Y-%m-%d %H:%M:%S} UTC. Safe selects still go by the "
            "schema profile, so take a new one."
        )
    yield from adoption.warn_not_located(stale - looked_up)

"""Tell which stored profiles are too old to be trusted, and read their tables from the catalog instead."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.names import Name, Part
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.drift.snapshot.catalog_scan import MAX_TABLES, Survey
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import TableProfile, is_in_future, is_unadopted
from airflow_dbt_audit.reports.document import listing

_TRUSTED_AGE = timedelta(days=1)


def is_stale(taken_at: datetime | None) -> bool:
    """Whether a snapshot is over a day old, or of unknown age."""
    return taken_at is None or is_in_future(taken_at) or datetime.now(UTC) - taken_at > _TRUSTED_AGE


def require_fresh(store: ProfileStore, checked: Mapping[Relation, datetime | None], max_age: timedelta) -> None:
    """Refuse snapshots that are older than the user allows."""
    limit = datetime.now(UTC) - max_age
    stale = {store.label(relation): at for relation, at in checked.items() if at is None or at < limit}
    if stale:
        oldest = min(filter(None, stale.values()), default=None)
        age = f"dates from {oldest:%Y-%m-%d %H:%M:%S} UTC, which is older" if oldest else "has no time, so may be older"
        raise InputError(
            f"The current profile of {listing(sorted(stale))} {age} than max_profile_age ({max_age}). "
            "Take a new profile, or leave those tables out with exclude_tables."
        )


def live_profiles(store: ProfileStore, relations: Collection[Relation]) -> dict[Relation, TableProfile]:
    """Stored tables as they are now, under their stored names. One that cannot be placed is left out."""
    found: dict[Relation, TableProfile] = {}
    stored_as = {place: relation for relation, place in _places(store, relations).items()}
    for places in batches(sorted(stored_as), MAX_TABLES):
        survey = Survey(store, [scope.exact_name(store.catalog, place) for place in places], [], lenient=True)
        homes, gone, _ = survey.reconcile(places)
        now = {table.relation: table for table in profiles_of(survey.tables.values(), survey.taken_at)}
        now |= {relation: TableProfile(relation, None, (), survey.taken_at) for relation in gone}
        for place in places:
            if table := now.get(homes.get(place, place)):
                found[stored_as[place]] = table._replace(relation=stored_as[place])
    return found


def _places(store: ProfileStore, relations: Collection[Relation]) -> dict[Relation, Relation]:
    """dbt_schema_drift's rows tell no schema, so they are placed only where one table has their name."""
    legacy = sorted(filter(is_unadopted, relations))
    names = [Name(relation.name, None, Part("*", wildcard=True), Part(relation.name)) for relation in legacy]
    matches = zip(legacy, store.catalog.listed(names), strict=True)
    placed = {relation: tables[0].relation for relation, tables in matches if len(tables) == 1}
    return placed | {relation: relation for relation in relations if not is_unadopted(relation)}

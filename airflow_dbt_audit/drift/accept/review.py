"""Hold the drift against the fingerprint of what someone reviewed."""

from collections.abc import Iterator, Sequence

from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.detect.profile_pairs import changes_of, pair_with_current
from airflow_dbt_audit.drift.detect.timeline import with_dates
from airflow_dbt_audit.drift.fingerprint import fingerprint_of
from airflow_dbt_audit.drift.table_selection import TableSelection
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames
from airflow_dbt_audit.results.schema_changes import SchemaChange

#: Each try hashes all changes, so there is a limit to the tries.
_MOST_SINGLE_CHANGES = 200


def unreviewed(
    store: ProfileStore,
    names: ProfileNames,
    selection: TableSelection,
    changes: Sequence[SchemaChange],
    reviewed: str | None,
) -> list[SchemaChange]:
    """Return the harmless changes that came after the review. Any other difference from it is refused."""
    found = fingerprint_of(changes)
    # A second approval of the same drift finds none left, and has nothing to do.
    if reviewed is None or reviewed.lower() == found or not changes:
        return []
    later = _came_later(store, names, changes, reviewed)
    if later is None and (selection.names or selection.exclude):
        # Someone who reviewed all the drift may accept a part of it.
        everything = pair_with_current(store, names, TableSelection(store.catalog, selection.settings)).pairs
        later = _came_later(store, names, changes_of(store, everything), reviewed)
    if later is None:
        raise InputError(
            f"Nothing was accepted: the drift is no longer the one that was reviewed. Its fingerprint is now "
            f"{found}, not {reviewed} ({listing([change.detail for change in changes], 3)}). Review it again. If "
            "the check had tables or exclude_tables, give the same here; if it was live, take a schema profile first."
        )
    return [change for change in changes if change.identity in later]


def _came_later(
    store: ProfileStore, names: ProfileNames, changes: Sequence[SchemaChange], reviewed: str
) -> set[str] | None:
    """Return the identities of harmless changes without which the drift has the fingerprint, if there are such."""
    dated, _ = with_dates(store, names, changes)
    for later in _candidates([change for change in dated if not change.reaches("warning")]):
        left_out = {change.identity for change in later}
        if fingerprint_of(change for change in dated if change.identity not in left_out) == reviewed.lower():
            return left_out
    return None


def _candidates(harmless: list[SchemaChange]) -> Iterator[list[SchemaChange]]:
    yield []
    yield [change for change in harmless if change.since is None]
    for time in sorted({change.since for change in harmless if change.since}, reverse=True):
        yield [change for change in harmless if change.since is None or change.since >= time]
    # After a review of the live catalog, one snapshot shows both what was reviewed and what came later.
    yield from ([change] for change in harmless[:_MOST_SINGLE_CHANGES])

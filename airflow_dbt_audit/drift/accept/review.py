"""Hold the drift against the fingerprint of what someone reviewed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.detect.profile_pairs import (
    PairedProfiles,
    changes_of,
    pair_with_catalog,
    pair_with_current,
)
from airflow_dbt_audit.drift.detect.timeline import with_dates
from airflow_dbt_audit.drift.detect.unreadable import without_other_grants
from airflow_dbt_audit.drift.fingerprint import fingerprint_of
from airflow_dbt_audit.drift.table_selection import TableSelection
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames
from airflow_dbt_audit.results.schema_changes import SchemaChange

#: Each try hashes all changes, so there is a limit to the tries.
_MOST_SINGLE_CHANGES = 200


class ReviewedDrift(NamedTuple):
    """These profiles are held against a review."""

    paired: PairedProfiles
    changes: list[SchemaChange]
    #: These harmless changes came after the review. It is None if the drift differs from it in any other way.
    later: list[SchemaChange] | None


def reviewed_drift(
    store: ProfileStore, names: ProfileNames, selection: TableSelection, reviewed: str | None
) -> ReviewedDrift:
    """Find the reviewed drift in the current profile, or else in the catalog, which a live check reads."""
    held = partial(_held_against, reviewed, store, names, selection)

    def in_catalog() -> ReviewedDrift | None:
        with suppress(InputError, AccessDeniedError):
            return held(partial(pair_with_catalog, store, names.base))
        return None

    try:
        stored = held(partial(pair_with_current, store, names))
    except InputError:
        # A live check also sees tables that have no current profile.
        if reviewed is None or (live := in_catalog()) is None or live.later is None:
            raise
        return _under_stored_names(live)
    if stored.later is not None:
        return stored
    if (live := in_catalog()) and live.later is not None:
        return _under_stored_names(live)
    unstored = without_other_grants(store, live.paired, live.changes)[0] if live else []
    if stored.changes or any(change.reaches("warning") for change in unstored):
        raise _refusal(stored.changes or unstored, reviewed)
    # A second approval of the same drift finds none left, and has nothing to do.
    return stored


def _held_against(
    reviewed: str | None,
    store: ProfileStore,
    names: ProfileNames,
    selection: TableSelection,
    pair: Callable[[TableSelection], PairedProfiles],
) -> ReviewedDrift:
    paired = pair(selection)
    changes = changes_of(store, paired.pairs)
    if reviewed is None or reviewed.lower() == fingerprint_of(changes):
        return ReviewedDrift(paired, changes, [])
    later = _came_later(store, names, changes, reviewed)
    if later is None and changes and (selection.names or selection.exclude):
        # Someone who reviewed all the drift may accept a part of it.
        everything = changes_of(store, pair(TableSelection(store.catalog, selection.settings)).pairs)
        # In the catalog, names may reach a new table, which is no part of all the drift.
        if {change.identity for change in changes} <= {change.identity for change in everything}:
            later = _came_later(store, names, everything, reviewed)
    return ReviewedDrift(paired, changes, None if later is None else [c for c in changes if c.identity in later])


def _under_stored_names(live: ReviewedDrift) -> ReviewedDrift:
    """Only a snapshot moves a table's rows to the name that it has now."""
    if any(base and base.relation != current.relation for base, current in live.paired.pairs):
        raise InputError("Nothing was accepted: a table is stored under an older name. Take a schema profile first.")
    return live


def _refusal(changes: Sequence[SchemaChange], reviewed: str | None) -> InputError:
    return InputError(
        f"Nothing was accepted: the drift is no longer the one that was reviewed. Its fingerprint is now "
        f"{fingerprint_of(changes)}, not {reviewed} ({listing([change.detail for change in changes], 3)}). Review it "
        "again. If the check had tables or exclude_tables, give the same here."
    )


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

"""Hold the drift against the fingerprint of what someone reviewed."""

from collections.abc import Iterator, Sequence

from airflow_dbt_audit.drift.detect.changes import Change, fingerprint_of

#: Each try hashes all changes, so there is a limit to the tries.
_MOST_SINGLE_CHANGES = 200


def unreviewed(changes: Sequence[Change], fingerprint: str) -> list[Change] | None:
    """The harmless changes that came after the review, or None if the drift differs from it in any other way."""
    for later in _candidates([change for change in changes if not change.reaches("warning")]):
        left_out = {change.identity for change in later}
        if fingerprint_of(change for change in changes if change.identity not in left_out) == fingerprint.lower():
            return later
    return None


def _candidates(harmless: list[Change]) -> Iterator[list[Change]]:
    yield []
    yield [change for change in harmless if change.since is None]
    for time in sorted({change.since for change in harmless if change.since}, reverse=True):
        yield [change for change in harmless if change.since is None or change.since >= time]
    # After a review of the live catalog, one snapshot shows both what was reviewed and what came later.
    yield from ([change] for change in harmless[:_MOST_SINGLE_CHANGES])

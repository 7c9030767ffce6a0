"""Tell what a check can and cannot say of tables that its connection could not read."""

from collections.abc import Sequence

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.detect.profile_pairs import PairedProfiles
from airflow_dbt_audit.profiles.column_details import why_broken, why_unseen
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.results.schema_changes import SchemaChange

_READABILITY = ("table_unreadable", "column_unreadable", "became_readable")


def without_other_grants(
    store: ProfileStore, paired: PairedProfiles, changes: list[SchemaChange]
) -> tuple[list[SchemaChange], list[str]]:
    """Swap changes of grants for a warning, where this connection only checks and may have other rights."""
    sound = {
        pair.current.relation
        for pair in paired.pairs
        if pair.current.relation in paired.live and not any(map(why_broken, filter(None, pair)))
    }
    grants = {change for change in changes if change.change in _READABILITY and change.relation.as_relation() in sound}
    if not grants or store.history.has_profiled():
        return changes, []
    warning = (
        f"What this connection can read of {listing(sorted({change.table for change in grants}))} is not what the "
        "schema profiles' connection could. It has taken none of them, so that does not count as drift."
    )
    return [change for change in changes if change not in grants], [warning]


def unchecked(
    store: ProfileStore, paired: PairedProfiles, changes: Sequence[SchemaChange]
) -> tuple[set[Relation], list[str]]:
    """Return the tables whose real columns nobody saw although no change says so, and a warning."""
    reported = {change.relation.as_relation() for change in changes if change.change == "table_unreadable"}
    stale = store.dialect.catalog.stale_columns
    reasons = {
        table.relation: reason
        for _, table in paired.pairs
        if table.relation not in reported and (reason := why_unseen(table, stale))
    }
    if not reasons:
        return set(), []
    return set(reasons), [
        f"Not checked, since a query on it failed: {store.listing(reasons)} ({reasons[min(reasons)]}). "
        "Let this connection read it, or leave it out with exclude_tables."
    ]

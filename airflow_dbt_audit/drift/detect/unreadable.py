"""What a check can and cannot say of tables that its connection could not read."""

from collections.abc import Sequence

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.changes import Change
from airflow_dbt_audit.drift.detect.profile_pairs import Comparison
from airflow_dbt_audit.profiles.column_details import broken, unseen
from airflow_dbt_audit.profiles.history import History
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.reports.document import listing

_READABILITY = ("table_unreadable", "column_unreadable", "became_readable")


def without_other_grants(
    store: ProfileStore, comparison: Comparison, changes: list[Change]
) -> tuple[list[Change], list[str]]:
    """The changes, and a warning. A connection that only checks need not have the rights of the one that profiles."""
    sound = {
        pair.current.relation
        for pair in comparison.pairs
        if pair.current.relation in comparison.live and not any(map(broken, filter(None, pair)))
    }
    grants = {change for change in changes if change.change in _READABILITY and change.relation.as_relation() in sound}
    if not grants or History(store).has_profiled():
        return changes, []
    warning = (
        f"What this connection can read of {listing(sorted({change.table for change in grants}))} is not what the "
        "profiles' connection could. It has taken no snapshot, so that does not count as drift."
    )
    return [change for change in changes if change not in grants], [warning]


def unchecked(
    store: ProfileStore, comparison: Comparison, changes: Sequence[Change]
) -> tuple[set[Relation], list[str]]:
    """The tables whose real columns nobody saw although no change says so, and a warning."""
    reported = {change.relation.as_relation() for change in changes if change.change == "table_unreadable"}
    stale = store.dialect.catalog.stale_columns
    reasons = {
        table.relation: reason
        for _, table in comparison.pairs
        if table.relation not in reported and (reason := unseen(table, stale))
    }
    if not reasons:
        return set(), []
    labels = listing(sorted(map(store.label, reasons)))
    return set(reasons), [
        f"Not checked, since a query on it failed: {labels} ({reasons[min(reasons)]}). "
        "Let this connection read it, or leave it out with exclude_tables."
    ]

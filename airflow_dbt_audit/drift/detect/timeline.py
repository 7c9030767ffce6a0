"""Replay the history, to tell which snapshot first showed each change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.profiles.history import TableVersion
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames
from airflow_dbt_audit.results.schema_changes import ChangeEvent, SchemaChange

Timelines = dict[Relation, list[TableVersion]]


def timelines_of(names: ProfileNames, versions: Sequence[TableVersion]) -> Timelines:
    """Return each table's snapshots. A base that is older than all of them shows the table before the first."""
    timelines: Timelines = defaultdict(list)
    for version in versions:
        if version.profile == names.current:
            timelines[version.table.relation].append(version)
    first_bases = {each.table.relation: each for each in reversed(versions) if each.profile == names.base}
    for relation, base in first_bases.items():
        if not timelines[relation] or base.at <= timelines[relation][0].at:
            timelines[relation].insert(0, base)
    return dict(sorted(timelines.items()))


def events_of(store: ProfileStore, timelines: Timelines) -> list[ChangeEvent]:
    """Return the changes from each snapshot to the next, the oldest first."""
    grader, events = Grader(store.dialect), []
    for relation, (first, *later) in timelines.items():
        label, previous, last_seen = store.label(relation), first.table, first.table
        for _, _, at, table in later:
            changes = grader.changes(label, previous, table)
            if previous.missing and not last_seen.missing and not table.missing:
                changes += grader.changes(label, last_seen, table)
            events += [
                ChangeEvent(
                    at=at, table=label, column=each.column, change=each.change, before=each.before, after=each.after
                )
                for each in changes
            ]
            previous, last_seen = table, last_seen if table.missing else table
    return sorted(events, key=lambda event: event.at)


def with_dates(
    store: ProfileStore, names: ProfileNames, changes: Sequence[SchemaChange]
) -> tuple[list[SchemaChange], list[ChangeEvent]]:
    """Return the changes, each with the snapshot that first showed it, and all events of their tables."""
    if not changes:
        return [], []
    drifted = {change.relation.as_relation() for change in changes}
    events = events_of(store, timelines_of(names, store.history.versions(names, drifted)))
    # Only a column's last event of a kind can have led to its present state.
    last = {(event.table, event.column, event.change): event for event in events}

    def dated(change: SchemaChange) -> SchemaChange:
        kind = "column_missing" if change.change == "default_served" else change.change
        event = last.get((change.table, change.column, kind))
        return replace(change, since=event.at) if event and event.after == change.after else change

    return list(map(dated, changes)), events

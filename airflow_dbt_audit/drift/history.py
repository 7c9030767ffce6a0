"""Tell when each column came and went, and what each base was."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import HistoryArguments
from airflow_dbt_audit.core.names import NameRules, match_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.drift.detect.changes import Change, Grader, Place
from airflow_dbt_audit.drift.detect.column_pairs import same_columns
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.profiles.history import History, Version
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.profiles.tables import require_profiles
from airflow_dbt_audit.results.drift import Base, BaseColumn, Event, HistoryResult, Snapshot, Stay
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse


@takes(HistoryArguments)
def profile_history(hook: Warehouse, options: HistoryArguments) -> HistoryResult:
    """Read the history of profiled tables. Nothing is written."""
    profiles = [options.base_profile, options.current_profile]
    with hook.session():
        store = ProfileStore(Catalog(hook), options.profile_table)
        require_profiles(store.table)
        history = History(store)
        names = scope.table_names(
            store.catalog, options.tables, (None if options.manifest is None else load_manifest(options.manifest))
        )
        chosen = scope.choose(store, names, {relation for profile, relation in history.latest() if profile in profiles})
        versions = history.versions(profiles, chosen if names else None)
        bases = [_base(store, version) for version in versions if version.profile == options.base_profile]
        timelines = _timelines(options, versions)
        result = HistoryResult(
            passed=True,
            profile_table=store.table.label,
            profile_relation=Place.of(store.table.relation),
            relations=tuple(map(Place.of, sorted(chosen))),
            base_profile=options.base_profile,
            current_profile=options.current_profile,
            snapshots=tuple(
                Snapshot(at=at, profile_name=name, table_count=count) for at, name, count in history.snapshots(profiles)
            ),
            changes=tuple(events_of(store, options, versions)),
            columns=tuple(stay for table, line in timelines.items() for stay in _stays(store.label(table), line)),
            bases=tuple(sorted(bases, key=lambda base: (base.at, base.table))),
        )
    return _only(options.columns, result, hook.dialect.names) if options.columns else result


def events_of(store: ProfileStore, options: HistoryArguments, versions: Sequence[Version]) -> list[Event]:
    """The changes from each snapshot to the next, oldest first."""
    grader, events = Grader(store.dialect), []
    for relation, (first, *later) in _timelines(options, versions).items():
        label, previous, last_seen = store.label(relation), first.table, first.table
        for _, _, at, table in later:
            changes = grader.changes(label, previous, table)
            if previous.missing and not last_seen.missing and not table.missing:
                changes += grader.changes(label, last_seen, table)
            events += [
                Event(at=at, table=label, column=each.column, change=each.change, before=each.before, after=each.after)
                for each in changes
            ]
            previous, last_seen = table, last_seen if table.missing else table
    return sorted(events, key=lambda event: event.at)


def with_dates(
    store: ProfileStore, options: HistoryArguments, changes: Sequence[Change]
) -> tuple[list[Change], list[Event]]:
    """The changes, each with the snapshot that first showed it, and all events of their tables."""
    if not changes:
        return [], []
    drifted = {change.relation.as_relation() for change in changes}
    profiles = [options.base_profile, options.current_profile]
    events = events_of(store, options, History(store).versions(profiles, drifted))
    # Only a column's last event of a kind can have led to its present state.
    last = {(event.table, event.column, event.change): event for event in events}

    def dated(change: Change) -> Change:
        kind = "column_missing" if change.change == "default_served" else change.change
        event = last.get((change.table, change.column, kind))
        return replace(change, since=event.at) if event and event.after == change.after else change

    return list(map(dated, changes)), events


def _timelines(options: HistoryArguments, versions: Sequence[Version]) -> dict[Relation, list[Version]]:
    """Each table's snapshots. A base that is older than all of them shows the table before the first."""
    timelines: dict[Relation, list[Version]] = defaultdict(list)
    for version in versions:
        if version.profile == options.current_profile:
            timelines[version.table.relation].append(version)
    first_bases = {each.table.relation: each for each in reversed(versions) if each.profile == options.base_profile}
    for relation, base in first_bases.items():
        if not timelines[relation] or base.at <= timelines[relation][0].at:
            timelines[relation].insert(0, base)
    return dict(sorted(timelines.items()))


def _stays(label: str, timeline: Sequence[Version]) -> list[Stay]:
    stays: list[Stay] = []
    places: dict[ProfiledColumn, int] = {}
    for _, _, at, table in timeline:
        kept = same_columns(list(places), table.columns)
        for column, place in places.items():
            if column not in kept:
                stays[place] = replace(stays[place], gone_at=at)
        places = {new: places[old] for old, new in kept.items()}
        for column in table.columns:
            if column in places:
                stays[places[column]] = replace(stays[places[column]], column=column.name, data_type=column.data_type)
            else:
                places[column] = len(stays)
                stays.append(
                    Stay(table=label, column=column.name, data_type=column.data_type, first_seen=at, gone_at=None)
                )
    return stays


def _base(store: ProfileStore, version: Version) -> Base:
    columns = (
        BaseColumn(column=each.name, data_type=each.data_type, retired=each.retired) for each in version.table.columns
    )
    return Base(at=version.at, table=store.label(version.table.relation), event=version.event, columns=tuple(columns))


def _only(columns: Sequence[str], result: HistoryResult, rules: NameRules) -> HistoryResult:
    known = {stay.column.lower() for stay in result.columns}
    wanted = {match_name(name, known, where=f"the history of {result.profile_table}", rules=rules) for name in columns}
    stays = tuple(stay for stay in result.columns if stay.column.lower() in wanted)
    tables = {stay.table for stay in stays}
    return replace(
        result,
        columns=stays,
        changes=tuple(
            event
            for event in result.changes
            if event.table in tables and (not event.column or event.column.lower() in wanted)
        ),
        bases=tuple(
            replace(base, columns=tuple(each for each in base.columns if each.column.lower() in wanted))
            for base in result.bases
            if base.table in tables
        ),
    )

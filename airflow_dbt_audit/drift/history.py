"""Tell when each column came and went, and what each base was."""

from collections.abc import Sequence
from dataclasses import replace

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import HistoryArguments
from airflow_dbt_audit.core.names import NameRules, match_name
from airflow_dbt_audit.drift.detect.timeline import events_of, timelines_of
from airflow_dbt_audit.drift.table_selection import TableSelection, optional_manifest
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.history import TableVersion
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, ProfileNames
from airflow_dbt_audit.results.drift import BaseColumn, BaseVersion, ColumnLifetime, HistoryResult, ProfileSnapshot
from airflow_dbt_audit.results.schema_changes import TableName
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse


@takes(HistoryArguments)
def profile_history(hook: Warehouse, arguments: HistoryArguments) -> HistoryResult:
    """Read the history of profiled tables. Nothing is written."""
    names = ProfileNames(arguments.base_profile, arguments.current_profile)
    with hook.session():
        store = ProfileStore(Catalog(hook), arguments.profile_table, must_exist=True)
        selection = TableSelection.read(store.catalog, optional_manifest(arguments.manifest), arguments.tables)
        chosen = selection.among(store, {relation for profile, relation in store.history.latest() if profile in names})
        versions = store.history.versions(names, chosen if selection.names else None)
        bases = [_base(store, version) for version in versions if version.profile == names.base]
        timelines, snapshots = timelines_of(names, versions), store.history.snapshots(names)
        result = HistoryResult(
            passed=True,
            profile_table=store.table.label,
            profile_relation=TableName.of(store.table.relation),
            relations=tuple(map(TableName.of, sorted(chosen))),
            base_profile=names.base,
            current_profile=names.current,
            snapshots=tuple(
                ProfileSnapshot(at=at, profile_name=name, table_count=count) for at, name, count in snapshots
            ),
            changes=tuple(events_of(store, timelines)),
            columns=tuple(span for table, line in timelines.items() for span in _spans(store.label(table), line)),
            bases=tuple(sorted(bases, key=lambda base: (base.at, base.table))),
        )
    return _only(arguments.columns, result, hook.dialect.names) if arguments.columns else result


def _spans(label: str, timeline: Sequence[TableVersion]) -> list[ColumnLifetime]:
    """Return each unbroken stretch of snapshots that had a column."""
    spans: list[ColumnLifetime] = []
    open_at: dict[ProfiledColumn, int] = {}
    for _, _, at, table in timeline:
        kept = same_columns(list(open_at), table.columns)
        for column in open_at.keys() - kept.keys():
            spans[open_at[column]] = replace(spans[open_at[column]], gone_at=at)
        open_at = {new: open_at[old] for old, new in kept.items()}
        for column in table.columns:
            if (index := open_at.setdefault(column, len(spans))) < len(spans):
                spans[index] = replace(spans[index], column=column.name, data_type=column.data_type)
            else:
                spans.append(
                    ColumnLifetime(
                        table=label, column=column.name, data_type=column.data_type, first_seen=at, gone_at=None
                    )
                )
    return spans


def _base(store: ProfileStore, version: TableVersion) -> BaseVersion:
    columns = (
        BaseColumn(column=each.name, data_type=each.data_type, retired=each.retired) for each in version.table.columns
    )
    return BaseVersion(
        at=version.at, table=store.label(version.table.relation), event=version.event, columns=tuple(columns)
    )


def _only(columns: Sequence[str], result: HistoryResult, rules: NameRules) -> HistoryResult:
    known = {span.column.lower() for span in result.columns}
    wanted = {match_name(name, known, where=f"the history of {result.profile_table}", rules=rules) for name in columns}
    spans = tuple(span for span in result.columns if span.column.lower() in wanted)
    tables = {span.table for span in spans}
    events = (event for event in result.changes if not event.column or event.column.lower() in wanted)
    bases = (
        replace(base, columns=tuple(each for each in base.columns if each.column.lower() in wanted))
        for base in result.bases
        if base.table in tables
    )
    changes = tuple(event for event in events if event.table in tables)
    return replace(result, columns=spans, changes=changes, bases=tuple(bases))

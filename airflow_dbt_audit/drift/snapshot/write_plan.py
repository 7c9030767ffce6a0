"""Decide what a snapshot changes in the profiles and their history."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import MISSING_SUFFIX, ProfileArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.drift.contents.profile_update import (
    ScannedTable,
    bases_with_contents,
    warn_of_limits,
    with_contents,
)
from airflow_dbt_audit.drift.snapshot.catalog_scan import CatalogScan
from airflow_dbt_audit.drift.snapshot.reconcile import Reconciled, reconcile
from airflow_dbt_audit.drift.snapshot.upgrade import bases_with_details
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import statements
from airflow_dbt_audit.profiles.history import TableVersion
from airflow_dbt_audit.profiles.schema_signature import IndexEntry, signature_of
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames, TableProfile, is_in_future
from airflow_dbt_audit.results.drift import ProfileResult
from airflow_dbt_audit.results.schema_changes import TableName
from airflow_dbt_audit.warehouse.writes import Step, WritePlan


class _Edits(NamedTuple):
    """These are a snapshot's tables, by what has to be written for them."""

    changed: list[TableProfile]
    unchanged: list[Relation]
    #: These enter the base.
    new: list[TableProfile]
    #: These bases gain the details that an earlier release did not store, or contents that are newly watched.
    completed_bases: list[TableProfile]
    #: These bases come back from the history.
    restored_bases: list[TableProfile]


def plan_snapshot(
    store: ProfileStore,
    scan: CatalogScan,
    scanned: list[TableProfile],
    watched: Mapping[Relation, ScannedTable],
    arguments: ProfileArguments,
) -> WritePlan[ProfileResult]:
    """Read the profiles as they are, and return the steps that store the scanned tables."""
    base, name = names = ProfileNames(arguments.base_profile, arguments.profile_name)
    entries, stored = store.index([name])[name], store.tables(but=name)
    for relation, entry in entries.items():
        stored[name + MISSING_SUFFIX * entry.missing].add(relation)
    lost = store.history.lost_bases(base, stored[base])
    stored[base].update(lost)
    known = set().union(*stored.values())
    found = reconcile(store, scan, known)
    entries = {found.name_of(relation): entry for relation, entry in entries.items()}
    present = found.present(scanned)
    tables = present + found.missing
    earlier = _earlier(store, name, tables, entries, found)
    settings, masks = scan.selection.settings, arguments.mask_columns
    tables = [
        settings.masking(with_contents(t, earlier.get(t.relation), watched.get(t.relation)), masks) for t in tables
    ]
    _refuse_to_replace_a_base(store, names, set(map(found.name_of, stored.get(name, ()))), tables)
    adopted = store.adopted_versions(list(stored), found.moves, scan.taken_at)
    in_base = set(map(found.name_of, stored[base]))

    newest = [table for table in tables if not _is_newer(entries.get(table.relation), scan.taken_at)]
    unchanged = {table.relation for table in newest if table.relation not in watched and _is_stored(table, entries)}
    changed = [table for table in newest if table.relation not in unchanged]
    unguarded = [table for table in newest if not table.missing and table.relation not in in_base]
    new = unguarded if arguments.auto_baseline or name == base else []
    # A base gains its details on the night when the current profile does.
    without_details = in_base - {relation for relation, entry in entries.items() if entry.has_details}
    completed = bases_with_details(store, base, [t for t in changed if t.relation in without_details], found.moves)
    completed = bases_with_contents(store, base, changed, completed, found.moves)
    edits = _Edits(changed, sorted(unchanged), new, completed, list(lost.values()))

    warnings = [*found.warnings, *_unreadable(store, scan, known), *_warnings(store, len(tables) - len(newest), lost)]
    warnings += warn_of_limits(store, [table for table in tables if table.relation in watched])
    result = ProfileResult(
        passed=True,
        warnings=tuple(warnings),
        profile_table=store.table.label,
        profile_relation=TableName.of(store.table.relation),
        relations=tuple(TableName.of(table.relation) for table in present),
        profile_name=name,
        base_profile=base,
        profiled_at=scan.taken_at,
        table_count=len(present),
        column_count=sum(len(table.columns) for table in present),
        tables=tuple(store.label(table.relation) for table in present),
        new_tables=tuple(store.label(table.relation) for table in new),
        missing_tables=tuple(store.label(table.relation) for table in found.missing),
    )
    return WritePlan(_steps(store, names, scan.taken_at, edits, found, adopted), result)


def _steps(
    store: ProfileStore,
    names: ProfileNames,
    now: datetime,
    edits: _Edits,
    found: Reconciled,
    adopted: list[TableVersion],
) -> list[Step]:
    base, name = names
    new, forgotten = [] if name == base else edits.new, sorted(found.forgotten)
    versions = [
        *adopted,
        *(TableVersion(name, "profiled", now, table) for table in edits.changed),
        *(TableVersion(base, "baselined", now, table) for table in new + edits.completed_bases),
        # Without an end in the history, the base of a forgotten table would count as lost, and come back.
        *(TableVersion(base, "accepted", now, TableProfile.not_found(each, now)) for each in forgotten),
    ]
    return [
        *statements.replace(store, base, edits.restored_bases),
        *statements.move(store, found.moves),
        *statements.restamp(store, name, edits.unchanged, now),
        *statements.replace(store, name, edits.changed),
        *statements.copy(store, name, base, [table.relation for table in new]),
        *statements.replace(store, base, edits.completed_bases),
        *statements.remove(store, [name, base], forgotten),
        store.history.append(versions, found.moves),
        store.history.note_snapshot(name, now, len(edits.changed) + len(edits.unchanged)),
    ]


def _is_newer(entry: IndexEntry | None, taken_at: datetime) -> bool:
    at = entry.taken_at if entry and entry.exact else None
    return at is not None and at > taken_at and not is_in_future(at)


def _is_stored(table: TableProfile, entries: Mapping[Relation, IndexEntry]) -> bool:
    entry = entries.get(table.relation)
    return entry is not None and not entry.is_watched and entry.is_like(table.kind, signature_of(table))


def _earlier(
    store: ProfileStore,
    profile: str,
    tables: list[TableProfile],
    entries: Mapping[Relation, IndexEntry],
    found: Reconciled,
) -> dict[Relation, TableProfile]:
    """Return the last snapshot of the tables whose rows were watched, under the names that they have now."""
    wanted = {table.relation for table in tables} & {
        relation for relation, entry in entries.items() if entry.is_watched
    }
    wanted |= {old for old, new in found.moves.items() if new in wanted}
    return {found.name_of(relation): table for relation, table in store.read([profile], wanted)[profile].items()}


def _refuse_to_replace_a_base(
    store: ProfileStore, names: ProfileNames, stored: set[Relation], tables: list[TableProfile]
) -> None:
    replaced = stored.intersection(table.relation for table in tables)
    if replaced and (names.current == names.base or store.history.is_base(names.current)):
        raise InputError(
            f"The schema profile {names.current!r} is the base of {store.listing(replaced)}, and "
            "writing over it would erase their drift unseen. Nothing was stored. Take the new one under "
            "another profile_name, then accept it (accept_profile, AcceptSchemaOperator or the accept command)."
        )


def _unreadable(store: ProfileStore, scan: CatalogScan, stored: Collection[Relation]) -> Iterator[str]:
    """Warn of the views of which no change will tell that they cannot be read, or that their columns are uncertain."""
    stale_kinds = store.dialect.catalog.stale_columns
    reasons = {
        relation: fault.reason
        for relation, table in scan.tables.items()
        if (fault := table.unreadable) and (table.kind in stale_kinds if fault.denied else relation not in stored)
    }
    if reasons:
        yield (
            f"{store.listing(reasons)} cannot be read, so the columns are only those that the catalog remembers: "
            f"{reasons[min(reasons, key=store.label)]}"
        )


def _warnings(store: ProfileStore, overtaken: int, lost: Collection[Relation]) -> Iterator[str]:
    if overtaken:
        yield f"A newer schema profile of {plural(overtaken, 'table')} is stored, and was kept."
    if lost:
        yield f"{store.table.label} had lost the base of {store.listing(lost)}, which was restored from its history."

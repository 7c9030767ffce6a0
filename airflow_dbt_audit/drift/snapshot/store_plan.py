"""Decide what a snapshot changes in the profiles and their history."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from airflow_dbt_audit.arguments.drift import ProfileArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.changes import Place
from airflow_dbt_audit.drift.snapshot.catalog_scan import Survey
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of, remembering_values, with_null_counts
from airflow_dbt_audit.drift.snapshot.upgrade import bases_with_details
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import statements as edits
from airflow_dbt_audit.profiles.history import History, Version, inherited
from airflow_dbt_audit.profiles.store import Entry, ProfileStore, outline_of
from airflow_dbt_audit.profiles.table_profile import MISSING_SUFFIX, TableProfile, is_in_future, is_unadopted
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.results.drift import ProfileResult
from airflow_dbt_audit.warehouse.writes import Step

log = logging.getLogger(__name__)


@dataclass
class _Sorting:
    """What a snapshot found, by what has to be done about it."""

    changed: list[TableProfile] = field(default_factory=list)
    unchanged: list[Relation] = field(default_factory=list)
    #: A newer snapshot is already stored.
    overtaken: list[Relation] = field(default_factory=list)
    #: Not yet in the base.
    new: list[TableProfile] = field(default_factory=list)
    column_count: int = 0


class Storing:
    """The tables as the survey found them, and what storing them means for the profiles as they are."""

    def __init__(self, store: ProfileStore, survey: Survey, options: ProfileArguments) -> None:
        self.store, self.survey, self.options = store, survey, options
        self.history = History(store)
        log.info("Profiling %s.", plural(len(survey.tables), "table"))
        # Scans take long, so they come before other writers are kept waiting.
        self._scanned = [self._scan(table) for table in self._from_catalog()] if options.null_rates else None

    def _from_catalog(self) -> Iterator[TableProfile]:
        return profiles_of(self.survey.tables.values(), self.survey.taken_at)

    def _scan(self, table: TableProfile) -> TableProfile:
        return with_null_counts(self.store.catalog.warehouse, table, self.store.label(table.relation))

    def plan(self) -> list[Step]:
        """The steps to run. ``result`` then tells what they do."""
        store, now = self.store, self.survey.taken_at
        name, base_name = self.options.profile_name, self.options.base_profile
        entries, stored = store.index([name])[name], store.tables(but=name)
        for relation, entry in entries.items():
            stored[name + MISSING_SUFFIX * entry.missing].add(relation)
        lost = self.history.lost_bases(base_name, stored[base_name])
        stored[base_name].update(lost)
        known = set().union(*stored.values())
        homes, gone, warnings = self.survey.reconcile(known)
        own = {homes.get(relation, relation): entry for relation, entry in entries.items()}
        base = {homes.get(relation, relation) for relation in stored[base_name]}
        missing = [TableProfile(relation, None, (), now) for relation in sorted(gone)]
        self._refuse_to_replace_a_base({homes.get(relation, relation) for relation in stored.get(name, ())}, gone)
        found = self._sort(chain(self._remembering(own), missing), own, base)
        self.result = self._result(
            found, missing, [*warnings, *self.survey.unread(known), *self._warnings(found, lost)]
        )
        restoring = edits.replace(store, base_name, list(lost.values()))
        # A base gains its details on the night when the current profile does.
        done = {relation for relation, entry in own.items() if entry.has_details}
        detailed = [table for table in found.changed if table.relation in base and table.relation not in done]
        completed = bases_with_details(store, base_name, detailed, homes)
        return restoring + self._steps(found, completed, homes, self._inherited(stored, homes))

    def _steps(
        self, found: _Sorting, completed: list[TableProfile], homes: Mapping[Relation, Relation], adopted: list[Version]
    ) -> list[Step]:
        store, now = self.store, self.survey.taken_at
        name, base_name = self.options.profile_name, self.options.base_profile
        versions = adopted + [Version(name, "profiled", now, table) for table in found.changed]
        steps = edits.move(store, self.history.table, homes)
        steps += edits.restamp(store, name, found.unchanged, now) + edits.replace(store, name, found.changed)
        if name != base_name:
            versions += [Version(base_name, "baselined", now, table) for table in found.new]
            steps += edits.copy(store, name, base_name, [table.relation for table in found.new])
        versions += [Version(base_name, "baselined", now, table) for table in completed]
        # Without an end in the history, the base of a forgotten table would count as lost, and come back.
        forgotten = sorted(self.survey.forgotten)
        versions += [Version(base_name, "accepted", now, TableProfile(each, None, (), now)) for each in forgotten]
        steps += edits.replace(store, base_name, completed) + edits.remove(store, [name, base_name], forgotten)
        snapshot = self.history.note_snapshot(name, now, len(found.changed) + len(found.unchanged))
        return [*steps, self.history.append(versions, homes), snapshot]

    def _refuse_to_replace_a_base(self, stored: set[Relation], gone: set[Relation]) -> None:
        name = self.options.profile_name
        replaced = stored & {*self.survey.tables, *gone}
        if replaced and (name == self.options.base_profile or self.history.is_base(name)):
            raise InputError(
                f"The profile {name!r} is the base of {listing(sorted(map(self.store.label, replaced)))}, and a "
                "snapshot over it would erase their drift unseen. Nothing was stored. Take the snapshot under "
                "another profile_name, then accept it (accept_profile, AcceptSchemaOperator or the accept command)."
            )

    def _sort(self, tables: Iterable[TableProfile], own: Mapping[Relation, Entry], base: set[Relation]) -> _Sorting:
        found, options = _Sorting(), self.options
        baselining = options.auto_baseline or options.profile_name == options.base_profile
        for table in tables:
            entry = own.get(table.relation)
            found.column_count += len(table.columns)
            if entry and self._is_newer(entry):
                found.overtaken.append(table.relation)
                continue
            if entry and not (entry.counted or options.null_rates) and entry.is_like(table.kind, outline_of(table)):
                found.unchanged.append(table.relation)
            else:
                found.changed.append(table)
            if baselining and not table.missing and table.relation not in base:
                found.new.append(table)
        return found

    def _is_newer(self, entry: Entry) -> bool:
        # dbt_schema_drift may have written local time.
        at = None if entry.legacy else entry.taken_at
        return at is not None and at > self.survey.taken_at and not is_in_future(at)

    def _remembering(self, own: Mapping[Relation, Entry]) -> Iterator[TableProfile]:
        name = self.options.profile_name
        counted = [relation for relation, entry in own.items() if entry.counted and relation in self.survey.tables]
        earlier = self.store.read([name], counted)[name]
        return (
            remembering_values(table, earlier.get(table.relation)) for table in self._scanned or self._from_catalog()
        )

    def _inherited(self, profiles: Collection[str], homes: Mapping[Relation, Relation]) -> list[Version]:
        adopted = self.store.read(list(profiles), list(filter(is_unadopted, homes)))
        return [
            inherited(profile, table._replace(relation=homes[relation]), self.survey.taken_at)
            for profile, tables in adopted.items()
            for relation, table in tables.items()
        ]

    def _warnings(self, found: _Sorting, lost: Mapping[Relation, TableProfile]) -> Iterator[str]:
        if found.overtaken:
            yield f"A newer snapshot of {plural(len(found.overtaken), 'table')} is stored, and was kept."
        if lost:
            labels = listing(self._labels(lost.values()))
            yield f"{self.store.table.label} had lost the base of {labels}, which was restored from its history."

    def _labels(self, tables: Iterable[TableProfile]) -> tuple[str, ...]:
        return tuple(self.store.label(table.relation) for table in tables)

    def _result(self, found: _Sorting, missing: list[TableProfile], warnings: list[str]) -> ProfileResult:
        relations = sorted(self.survey.tables)
        return ProfileResult(
            passed=True,
            warnings=tuple(warnings),
            profile_table=self.store.table.label,
            profile_relation=Place.of(self.store.table.relation),
            relations=tuple(map(Place.of, relations)),
            profile_name=self.options.profile_name,
            base_profile=self.options.base_profile,
            profiled_at=self.survey.taken_at,
            table_count=len(relations),
            column_count=found.column_count,
            tables=tuple(map(self.store.label, relations)),
            new_tables=self._labels(found.new),
            missing_tables=self._labels(missing),
        )

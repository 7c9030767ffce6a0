"""Snapshot tables' columns into a profile."""

import logging
from collections.abc import Sequence
from os import PathLike

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift import edits, scope
from airflow_dbt_audit.drift.changes import Place
from airflow_dbt_audit.drift.options import Options, check_profile_arguments, read_options
from airflow_dbt_audit.drift.profiles import TableProfile, is_unadopted
from airflow_dbt_audit.drift.results import ProfileResult
from airflow_dbt_audit.drift.snapshot import profiles_of, remembering_values, with_null_counts
from airflow_dbt_audit.drift.store import Entry, Index, ProfileStore
from airflow_dbt_audit.drift.survey import Survey
from airflow_dbt_audit.drift.versions import History, Version, inherited
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.writes import Step, rewrite

log = logging.getLogger(__name__)


def take_profile(
    hook: Warehouse,
    *,
    profile_table: str,
    tables: str | Sequence[str] | None = None,
    schemas: str | Sequence[str] | None = None,
    exclude_tables: str | Sequence[str] | None = None,
    profile_name: str = "current",
    base_profile: str = "base",
    auto_baseline: bool = True,
    null_rates: bool = False,
    manifest: str | PathLike[str] | None = None,
) -> ProfileResult:
    """Snapshot the columns of tables from the catalog, all at once or not at all.

    :param profile_table: where profiles are kept; created, with its schema, on first use.
    :param tables: names, patterns such as ``raw.sf_*``, or ``source()`` and ``ref()`` calls.
    :param schemas: schemas whose tables are all profiled, instead of ``tables``.
    :param exclude_tables: names or patterns to leave out.
    :param profile_name: the profile to write.
    :param base_profile: the profile that holds the accepted shapes.
    :param auto_baseline: enter a table that the base lacks there too, so that it is guarded from now on.
    :param null_rates: also count NULLs, with one scan a table, to find columns that were emptied.
    :param manifest: dbt's manifest.json. Without ``tables`` or ``schemas``, all its sources are profiled.
    """
    options = read_options(
        profile_table=profile_table,
        tables=tables,
        schemas=schemas,
        exclude_tables=exclude_tables,
        profile_name=profile_name,
        base_profile=base_profile,
        auto_baseline=auto_baseline,
        null_rates=null_rates,
        manifest=manifest,
    )
    check_profile_arguments(
        {"tables": options.tables or None, "schemas": options.schemas or None, "manifest": manifest}
    )
    with hook.session():
        store = ProfileStore(Catalog(hook), options.profile_table)
        survey = _survey(store, options)
        if not store.table.is_complete:
            # A mistyped name should not leave new tables or columns behind.
            survey.reconcile(_stored(store.index()))
        snapshot = _Snapshot(store, survey, options)
        store.table.create()
        snapshot.history.table.create()
        rewrite(store.table, snapshot.plan)
        return snapshot.result


def _survey(store: ProfileStore, options: Options) -> Survey:
    manifest, catalog = options.load_manifest(), store.catalog
    names = scope.table_names(catalog, options.tables, manifest) + scope.schema_patterns(catalog, options.schemas)
    all_sources = not names
    if all_sources and manifest:
        sources = dict.fromkeys(node.relation for node in manifest.of_kind("source") if node.relation)
        if not (names := scope.table_names(catalog, sources, None)):
            raise InputError(f"The manifest {manifest.origin} has no sources in the warehouse. Give tables or schemas.")
    return Survey(store, names, scope.table_names(catalog, options.exclude_tables, manifest), lenient=all_sources)


def _stored(index: Index) -> set[Relation]:
    return set().union(*index.values())


class _Snapshot:
    """The tables as the survey found them, and what storing them means for the profiles as they are."""

    def __init__(self, store: ProfileStore, survey: Survey, options: Options) -> None:
        self.store, self.survey, self.options = store, survey, options
        self.history = History(store)
        hook = store.catalog.warehouse
        log.info("Profiling %s.", plural(len(survey.tables), "table"))
        self.tables = profiles_of(hook, survey.tables.values(), survey.taken_at)
        if options.null_rates:
            self.tables = [with_null_counts(hook, table, store.label(table.relation)) for table in self.tables]

    def plan(self) -> list[Step]:
        store, name, base_name = self.store, self.options.profile_name, self.options.base_profile
        index, taken_at = store.index(), self.survey.taken_at
        homes, gone, warnings = self.survey.reconcile(_stored(index))
        own, base = ({homes.get(old, old): entry for old, entry in index[key].items()} for key in (name, base_name))
        found = self._remembering(own) + [TableProfile(relation, None, (), taken_at) for relation in sorted(gone)]
        tables = [table for table in found if not self._has_newer(own.get(table.relation))]
        if len(tables) < len(found):
            warnings.append(f"A newer snapshot of {plural(len(found) - len(tables), 'table')} is stored, and was kept.")

        baselined = {relation for relation, entry in base.items() if not entry.missing}
        baselining = self.options.auto_baseline or name == base_name
        new = [table for table in tables if baselining and not table.missing and table.relation not in baselined]
        if name == base_name and (replaced := [table for table in tables if table.relation in baselined]):
            warnings.append(
                f"This replaced the base of {listing(self._labels(replaced))}. Unlike accept_profile, that keeps no "
                "retired columns for the safe select."
            )

        versions = self._inherited(index, homes) + [Version(name, "profiled", taken_at, table) for table in tables]
        steps = edits.move(store, self.history.table, homes) + edits.replace(store, name, tables)
        if name != base_name:
            versions += [Version(base_name, "baselined", taken_at, table) for table in new]
            steps += edits.copy(store, name, base_name, [table.relation for table in new])
        steps += [self.history.append(versions, homes), self.history.note_snapshot(name, taken_at, len(tables))]
        self.result = self._result(found, new, warnings)
        return steps

    def _has_newer(self, entry: Entry | None) -> bool:
        # dbt_schema_drift may have written local time.
        return bool(entry and not entry.legacy and entry.taken_at and entry.taken_at > self.survey.taken_at)

    def _remembering(self, own: dict[Relation, Entry]) -> list[TableProfile]:
        name = self.options.profile_name
        counted = [relation for relation, entry in own.items() if entry.counted and relation in self.survey.tables]
        earlier = self.store.read([name], counted)[name]
        return [remembering_values(table, earlier.get(table.relation)) for table in self.tables]

    def _inherited(self, index: Index, homes: dict[Relation, Relation]) -> list[Version]:
        adopted = self.store.read(list(index), list(filter(is_unadopted, homes)))
        return [
            inherited(profile, table._replace(relation=homes[relation]), self.survey.taken_at)
            for profile, tables in adopted.items()
            for relation, table in tables.items()
        ]

    def _labels(self, tables: Sequence[TableProfile]) -> tuple[str, ...]:
        return tuple(self.store.label(table.relation) for table in tables)

    def _result(self, found: list[TableProfile], new: list[TableProfile], warnings: list[str]) -> ProfileResult:
        return ProfileResult(
            passed=True,
            warnings=tuple(warnings),
            profile_table=self.store.table.label,
            profile_relation=Place.of(self.store.table.relation),
            relations=tuple(Place.of(table.relation) for table in self.tables),
            profile_name=self.options.profile_name,
            base_profile=self.options.base_profile,
            profiled_at=self.survey.taken_at,
            table_count=len(self.tables),
            column_count=sum(len(table.columns) for table in self.tables),
            tables=self._labels(self.tables),
            new_tables=self._labels(new),
            missing_tables=self._labels([table for table in found if table.missing]),
        )

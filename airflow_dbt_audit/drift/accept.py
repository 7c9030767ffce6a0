"""Make drift part of the base."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from os import PathLike

from airflow_dbt_audit.core.names import find_name, match_name
from airflow_dbt_audit.drift import edits, scope
from airflow_dbt_audit.drift.changes import Change, Grader, Place, fingerprint_of
from airflow_dbt_audit.drift.comparison import Comparison, Pair, changes_of, stored_comparison
from airflow_dbt_audit.drift.options import Options, read_options
from airflow_dbt_audit.drift.pairing import same_columns
from airflow_dbt_audit.drift.profiles import ProfiledColumn, TableProfile
from airflow_dbt_audit.drift.results import AcceptResult
from airflow_dbt_audit.drift.store import ProfileStore
from airflow_dbt_audit.drift.versions import History, Version, inherited
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.profile_history import require_profiles
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.writes import Step, rewrite

log = logging.getLogger(__name__)


def accept_profile(
    hook: Warehouse,
    *,
    profile_table: str,
    tables: str | Sequence[str] | None = None,
    exclude_tables: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    fingerprint: str | None = None,
    base_profile: str = "base",
    current_profile: str = "current",
    manifest: str | PathLike[str] | None = None,
) -> AcceptResult:
    """Make the current profile the base. The old base stays in the history, and a missing column stays as retired.

    :param profile_table: where profiles are kept.
    :param tables: names, patterns, or ``source()`` and ``ref()`` calls; by default all that are profiled.
    :param exclude_tables: names or patterns to leave out.
    :param columns: accept only the changes to these columns.
    :param fingerprint: from a drift result; nothing is accepted if the drift is no longer that one.
    :param base_profile: the profile that holds the accepted shapes.
    :param current_profile: the profile that holds the latest snapshot.
    :param manifest: dbt's manifest.json, for ``source()`` and ``ref()``.
    """
    options = read_options(
        profile_table=profile_table,
        tables=tables,
        exclude_tables=exclude_tables,
        columns=columns,
        fingerprint=fingerprint,
        base_profile=base_profile,
        current_profile=current_profile,
        manifest=manifest,
    )
    with hook.session():
        store = ProfileStore(Catalog(hook), options.profile_table)
        require_profiles(store.table)
        acceptance = _Acceptance(store, options)
        store.table.create()
        acceptance.history.table.create()
        rewrite(store.table, acceptance.plan)
        return acceptance.result


class _Acceptance:
    """What accepting means for the profiles as they are."""

    def __init__(self, store: ProfileStore, options: Options) -> None:
        self.store, self.options = store, options
        self.history, self.grader = History(store), Grader(store.dialect)
        project = options.load_manifest()
        self.names = scope.table_names(store.catalog, options.tables, project)
        self.exclude = scope.table_names(store.catalog, options.exclude_tables, project)

    def plan(self) -> list[Step]:
        store, options, now = self.store, self.options, datetime.now(UTC)
        comparison = stored_comparison(store, options, self.names, self.exclude)
        self._require_reviewed(changes_of(store, self.grader, comparison.pairs))
        wanted = self._wanted_columns(comparison)
        rebased = [(pair, base) for pair in comparison.pairs if (base := _rebased(pair, wanted))]
        remaining = {change.identity for change in self._changes([Pair(base, pair.current) for pair, base in rebased])}
        accepted = [
            change for change in self._changes([pair for pair, _ in rebased]) if change.identity not in remaining
        ]
        log.info("Accepting %s.", plural(len(accepted), "change"))

        versions = [inherited(options.base_profile, pair.base, now) for pair, _ in rebased if pair.base]
        versions += [Version(options.base_profile, "accepted", now, base) for _, base in rebased]
        forgotten = [base.relation for _, base in rebased if base.missing]
        self.result = self._result(accepted, comparison.warnings)
        return [
            *edits.remove(store, [options.base_profile, options.current_profile], forgotten),
            *edits.replace(store, options.base_profile, [base for _, base in rebased if not base.missing]),
            self.history.append(versions, {}),
        ]

    def _changes(self, pairs: Sequence[Pair]) -> list[Change]:
        return changes_of(self.store, self.grader, pairs)

    def _require_reviewed(self, changes: Sequence[Change]) -> None:
        reviewed, found = self.options.fingerprint, fingerprint_of(changes)
        if reviewed is None or reviewed.lower() == found:
            return
        # Someone who reviewed all the drift may accept a part of it.
        if reviewed.lower() != fingerprint_of(self._changes(stored_comparison(self.store, self.options, [], []).pairs)):
            now = listing([change.detail for change in changes], 3) or "no drift"
            raise InputError(
                f"Nothing was accepted: the drift is no longer the one that was reviewed. Its fingerprint is now "
                f"{found}, not {reviewed} ({now}). Review it again. If the check had tables or exclude_tables, give "
                "the same here; if it was live, take a profile first."
            )

    def _wanted_columns(self, comparison: Comparison) -> tuple[str, ...]:
        """The names in ``columns``, once each is known to be a column of some table."""
        if self.options.columns:
            profiles = self.store.read([self.options.base_profile, self.options.current_profile], comparison.checked)
            tables = [table for profile in profiles.values() for table in profile.values()]
            known = {column.name.lower() for table in tables for column in table.columns}
            where = listing(sorted(map(self.store.label, comparison.checked)))
            for name in self.options.columns:
                match_name(name, known, where=where)
        return self.options.columns

    def _result(self, accepted: Sequence[Change], warnings: list[str]) -> AcceptResult:
        if gone := [change.table for change in accepted if change.change == "table_missing"]:
            warnings.append(f"Forgotten: {listing(gone)}. Remove it wherever tables names it.")
        return AcceptResult(
            passed=True,
            warnings=tuple(warnings),
            profile_table=self.store.table.label,
            profile_relation=Place.of(self.store.table.relation),
            relations=tuple(dict.fromkeys(change.relation for change in accepted)),
            base_profile=self.options.base_profile,
            current_profile=self.options.current_profile,
            fingerprint=fingerprint_of(accepted),
            change_count=len(accepted),
            changes=tuple(accepted),
        )


def _rebased(pair: Pair, columns: Sequence[str]) -> TableProfile | None:
    """A table's new base, or None if it keeps the one that it has."""
    base, current = pair
    if base is None or base.missing or current.missing:
        return None if columns else current
    is_accepted = _among(columns, pair) if columns else lambda _: True
    kept = same_columns(base.columns, current.columns)
    former = {new: old for old, new in kept.items()}
    merged = [
        _with_last_counts(new, former.get(new))
        if is_accepted(new) or (new in former and is_accepted(former[new]))
        else former.get(new)
        for new in current.columns
    ]
    for place, old in enumerate(base.columns):
        if old not in kept:
            merged.insert(place, old._replace(retired=old.retired or is_accepted(old)))
    rebased = (base if columns else current)._replace(columns=tuple(filter(None, merged)))
    return None if (rebased.kind, set(rebased.columns)) == (base.kind, set(base.columns)) else rebased


def _with_last_counts(new: ProfiledColumn, old: ProfiledColumn | None) -> ProfiledColumn:
    """A snapshot that counted no rows must not make the base forget whether a column had values."""
    if new.row_count or old is None or old.retired:
        return new
    return new._replace(row_count=old.row_count, null_count=old.null_count, values_seen_at=old.values_seen_at)


def _among(wanted: Sequence[str], pair: Pair) -> Callable[[ProfiledColumn], bool]:
    """Whether a column is one of the wanted ones, or a field of one."""
    sides = [{column.name for column in table.columns} for table in pair if table]
    names = {found for name in wanted for side in sides if (found := find_name(name, side))}
    structs = tuple(f"{name}." for name in names)
    return lambda column: column.name in names or bool(column.parent and column.name.startswith(structs))

"""Make drift part of the base."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import AcceptArguments
from airflow_dbt_audit.core.names import find_name, match_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.drift.detect.changes import Change, Grader, Place, fingerprint_of
from airflow_dbt_audit.drift.detect.column_pairs import same_columns
from airflow_dbt_audit.drift.detect.profile_pairs import Comparison, Pair, changes_of, stored_comparison
from airflow_dbt_audit.drift.fingerprint import unreviewed
from airflow_dbt_audit.drift.history import with_dates
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import statements as edits
from airflow_dbt_audit.profiles.history import History, Version, inherited
from airflow_dbt_audit.profiles.renames import resolve_renames, with_renames
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.profiles.tables import require_profiles
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.results.drift import AcceptResult, Rename, rename_offer
from airflow_dbt_audit.safe_select.columns import unquoted
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.writes import Step, rewrite

log = logging.getLogger(__name__)

_Renames = Mapping[Relation, Mapping[str, str]]
#: A table and one of its columns, or None for the table itself.
_Subject = tuple[Relation, str | None]


@takes(AcceptArguments)
def accept_profile(hook: Warehouse, options: AcceptArguments) -> AcceptResult:
    """Make the current profile the base. The old base stays in the history, and a missing column stays as retired."""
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

    def __init__(self, store: ProfileStore, options: AcceptArguments) -> None:
        self.store, self.options = store, options
        self.history, self.grader = History(store), Grader(store.dialect)
        self.project = project = None if options.manifest is None else load_manifest(options.manifest)
        self.names = scope.table_names(store.catalog, options.tables, project)
        self.exclude = scope.table_names(store.catalog, options.exclude_tables, project)

    def plan(self) -> list[Step]:
        store, options, now = self.store, self.options, datetime.now(UTC)
        comparison = stored_comparison(store, options, self.names, self.exclude)
        changes = self._changes(comparison.pairs)
        later = self._unreviewed(changes)
        held = _subjects(later) - _subjects(set(changes).difference(later))
        wanted = self._wanted_columns(comparison)
        renames = resolve_renames(store, options.renames or {}, comparison.pairs, self.project)
        rebased = [
            (pair, base)
            for pair in comparison.pairs
            if (base := _rebased(pair, wanted, renames.get(pair.current.relation, {}), held))
        ]
        remaining = {change.identity for change in self._changes([Pair(base, pair.current) for pair, base in rebased])}
        accepted = [
            change for change in self._changes([pair for pair, _ in rebased]) if change.identity not in remaining
        ]
        log.info("Accepting %s.", plural(len(accepted), "change"))

        # What was read from the catalog becomes the current profile too, since safe selects go by that.
        seen = [pair.current for pair, _ in rebased if pair.current.relation in comparison.live]
        versions = [inherited(options.base_profile, pair.base, now) for pair, _ in rebased if pair.base]
        versions += [Version(options.current_profile, "profiled", now, table) for table in seen]
        versions += [Version(options.base_profile, "accepted", now, base) for _, base in rebased]
        forgotten = [base.relation for _, base in rebased if base.missing]
        self.result = self._result(accepted, renames, [*comparison.warnings, *_warnings(accepted, later, renames)])
        return [
            *edits.replace(store, options.current_profile, seen),
            *edits.remove(store, [options.base_profile, options.current_profile], forgotten),
            *edits.replace(store, options.base_profile, [base for _, base in rebased if not base.missing]),
            self.history.append(versions, {}),
        ]

    def _changes(self, pairs: Sequence[Pair]) -> list[Change]:
        return changes_of(self.store, self.grader, pairs)

    def _unreviewed(self, changes: Sequence[Change]) -> list[Change]:
        """The harmless changes that came after the review. Any other difference from it is refused."""
        store, options = self.store, self.options
        reviewed, found = options.fingerprint, fingerprint_of(changes)
        # A second approval of the same drift finds none left, and has nothing to do.
        if reviewed is None or reviewed.lower() == found or not changes:
            return []
        later = unreviewed(with_dates(store, options, changes)[0], reviewed)
        if later is None and (self.names or self.exclude):
            # Someone who reviewed all the drift may accept a part of it.
            everything = self._changes(stored_comparison(store, options, [], []).pairs)
            later = unreviewed(with_dates(store, options, everything)[0], reviewed)
        if later is None:
            raise InputError(
                f"Nothing was accepted: the drift is no longer the one that was reviewed. Its fingerprint is now "
                f"{found}, not {reviewed} ({listing([change.detail for change in changes], 3)}). Review it again. If "
                "the check had tables or exclude_tables, give the same here; if it was live, take a profile first."
            )
        identities = {change.identity for change in later}
        return [change for change in changes if change.identity in identities]

    def _wanted_columns(self, comparison: Comparison) -> tuple[str, ...]:
        """The names in ``columns``, once each is known to be a column of some table."""
        rules = self.store.dialect.names
        if self.options.columns:
            profiles = self.store.read([self.options.base_profile, self.options.current_profile], comparison.checked)
            tables = [table for profile in profiles.values() for table in profile.values()]
            tables += [table for pair in comparison.pairs for table in pair if table]
            known = {column.name.lower() for table in tables for column in table.columns}
            where = listing(sorted(map(self.store.label, comparison.checked)))
            for name in self.options.columns:
                match_name(name, known, where=where, rules=rules)
        return tuple(
            name if name == rules.cut(name) else rules.cut(unquoted(name)) for name in self.options.columns or ()
        )

    def _result(self, accepted: Sequence[Change], renames: _Renames, warnings: list[str]) -> AcceptResult:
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
            renames=tuple(
                Rename(table=self.store.label(relation), column=old, renamed_to=new)
                for relation, names in renames.items()
                for old, new in names.items()
            ),
        )


def _warnings(accepted: Sequence[Change], later: Sequence[Change], renames: _Renames) -> Iterator[str]:
    if gone := [change.table for change in accepted if change.change == "table_missing"]:
        yield f"Forgotten: {listing(gone)}. Remove it wherever tables names it."
    unnamed = [each for each in accepted if each.column not in renames.get(each.relation.as_relation(), {})]
    if offer := rename_offer(unnamed):
        yield f"Safe selects give defaults for what is missing. If it was renamed, accept again with {offer}."
    if later:
        yield f"Not accepted, since it came after the review: {listing([change.detail for change in later], 3)}."


def _subjects(changes: Collection[Change]) -> set[_Subject]:
    return {(change.relation.as_relation(), change.column) for change in changes}


def _rebased(
    pair: Pair, columns: Sequence[str], renames: Mapping[str, str], held: set[_Subject]
) -> TableProfile | None:
    """A table's new base, or None if it keeps the one that it has. What is ``held`` is not accepted."""
    base, current = pair
    keeps_table = bool(columns) or (current.relation, None) in held
    if base is None or base.missing or current.missing:
        return None if keeps_table else current
    is_wanted = _among([*columns, *renames, *renames.values()], pair) if columns else lambda _: True
    is_held = _among([name for relation, name in held if name and relation == current.relation], pair)

    def is_accepted(column: ProfiledColumn) -> bool:
        return is_wanted(column) and not is_held(column)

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
    rebased = with_renames((base if keeps_table else current)._replace(columns=tuple(filter(None, merged))), renames)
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

"""Put each table's base beside its current profile, or beside the catalog."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import MISSING_SUFFIX
from airflow_dbt_audit.core.change_kinds import SEVERITIES
from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.detect.freshness import is_stale, live_profiles, require_fresh, warn_stale
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.snapshot.catalog_scan import scan_catalog
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of, remembering_values
from airflow_dbt_audit.drift.snapshot.reconcile import reconcile
from airflow_dbt_audit.drift.table_selection import TableSelection, exact_name, stored_matches
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.schema_signature import IndexEntry, signature_of
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, ProfileNames, TableProfile
from airflow_dbt_audit.results.schema_changes import SchemaChange


class ProfilePair(NamedTuple):
    """A pair holds one table as it was accepted, and as it is now."""

    base: TableProfile | None
    current: TableProfile

    def gone(self) -> list[ProfiledColumn]:
        """Return the missing and retired columns of a table that is still there."""
        if self.base is None or self.current.missing:
            return []
        kept = same_columns(self.base.columns, self.current.columns)
        return [column for column in self.base.columns if column not in kept]


class PairedProfiles(NamedTuple):
    #: Each table that was checked was last looked at then.
    checked: dict[Relation, datetime | None]
    #: These are at least those of them that differ, or that could not be read.
    pairs: list[ProfilePair]
    warnings: list[str]
    #: These tables were read from the catalog.
    live: Collection[Relation] = ()
    #: These pairs hold their stale profiles, by which safe selects still go.
    stale_pairs: Sequence[ProfilePair] = ()

    @property
    def stored_pairs(self) -> list[ProfilePair]:
        """Return the pairs as safe selects see them."""
        return list({pair.current.relation: pair for pair in (*self.pairs, *self.stale_pairs)}.values())


def changes_of(store: ProfileStore, pairs: Iterable[ProfilePair], grader: Grader | None = None) -> list[SchemaChange]:
    """Return the worst change first, and otherwise keep the order of tables and columns."""
    grader = grader or Grader(store.dialect)
    changes = [change for pair in pairs for change in grader.changes(store.label(pair.current.relation), *pair)]
    return sorted(changes, key=lambda change: SEVERITIES.index(change.severity))


def pair_with_current(
    store: ProfileStore, names: ProfileNames, selection: TableSelection, max_age: timedelta | None = None
) -> PairedProfiles:
    """Pair two stored profiles. A table whose current one is stale or lost is read from the catalog."""
    index = store.index(names)
    base, current = index[names.base], index[names.current]
    lost = store.history.lost_bases(names.base, base)
    in_base = _present(base) | lost.keys()
    _require_profile(store, "current", names.current, current)
    # Where the store has no other profile, the base's name cannot be a typing mistake: nothing was accepted yet.
    if not in_base and {name.removesuffix(MISSING_SUFFIX) for name in store.tables()} - {names.current}:
        _require_profile(store, "base", names.base, in_base)
    chosen = selection.among(store, in_base | _present(current))
    taken = adoption.times_taken(chosen, current)
    warnings = list(_warn_unprofiled(store, names, chosen - taken.keys(), is_error=bool(selection.names) or not taken))
    if chosen and not in_base:
        warnings.append(f"The base profile {names.base!r} had no table, so every table counts as added.")
    if max_age is not None:
        require_fresh(store, taken, max_age)

    stale = {relation for relation in chosen if is_stale(taken.get(relation))}
    live = live_profiles(store, stale)
    differing = {relation for relation in chosen if _may_differ(base.get(relation), current.get(relation))}
    differing |= {relation for relation, table in live.items() if not _is_as_stored(table, base.get(relation))}
    read = store.read(names, differing)
    bases = lost | read[names.base]
    currents = {relation: selection.settings.masking(table) for relation, table in read[names.current].items()}
    stored = {
        relation: ProfilePair(bases.get(relation), currents.get(relation) or TableProfile.not_found(relation, None))
        for relation in sorted(differing)
    }
    pairs = [
        pair._replace(current=remembering_values(live[relation], pair.current)) if relation in live else pair
        for relation, pair in stored.items()
        if relation in live or relation in taken
    ]
    checked = {relation: at for relation, at in taken.items() if relation not in stale}
    checked |= {relation: table.taken_at for relation, table in live.items()}
    warnings += warn_stale(store, stale & taken.keys(), live)
    return PairedProfiles(checked, pairs, warnings, live.keys(), [stored[each] for each in stored if each in live])


def pair_with_catalog(store: ProfileStore, base: str, selection: TableSelection) -> PairedProfiles:
    """Pair the base profile with the tables as they are now."""
    entries = store.index([base])[base]
    lost = store.history.lost_bases(base, entries)
    stored = _present(entries) | lost.keys()
    _require_profile(store, "base", base, stored)
    scan = scan_catalog(store, selection._replace(names=_qualified(store, selection.names, stored)), lenient=False)
    found = reconcile(store, scan, stored)
    now = found.present(profiles_of(scan)) + found.missing
    checked = {table.relation: table.taken_at for table in now}
    differing = {table.relation: table for table in now if not _is_as_stored(table, entries.get(table.relation))}
    read = lost | store.read([base], [relation for relation in stored if found.name_of(relation) in differing])[base]
    bases = {found.name_of(relation): table for relation, table in read.items()}
    pairs = [ProfilePair(bases.get(relation), table) for relation, table in differing.items()]
    return PairedProfiles(checked, pairs, found.warnings, checked.keys())


def _qualified(store: ProfileStore, names: Sequence[Name], stored: set[Relation]) -> list[Name]:
    """Return names that mean in the catalog what they would in the store, where a bare one may be in any schema."""
    catalog = store.catalog
    if not names:
        adoption.require_schemas(store.table.label, stored)
        return [exact_name(catalog, relation) for relation in stored]
    qualified, with_schema = [], {relation for relation in stored if relation.schema}
    for name, found in zip(names, stored_matches(catalog, names, with_schema), strict=True):
        if name.schema or not found:
            qualified.append(name)
        else:
            qualified += dict.fromkeys(exact_name(catalog, table)._replace(table=name.table) for table in found)
    return qualified


def _is_as_stored(table: TableProfile, entry: IndexEntry | None) -> bool:
    return entry is not None and not entry.may_be_unreadable and entry.is_like(table.kind, signature_of(table))


def _may_differ(base: IndexEntry | None, current: IndexEntry | None) -> bool:
    """Only the tables for which this holds are read, and shown to the rules."""
    if not (base and current) or current.has_empty_column or current.has_contents or current.may_be_unreadable:
        return True
    return not (current.exact and base.is_like(current.kind, current.signature))


def _present(entries: dict[Relation, IndexEntry]) -> set[Relation]:
    return {relation for relation, entry in entries.items() if not entry.missing}


def _warn_unprofiled(store: ProfileStore, names: ProfileNames, tables: set[Relation], is_error: bool) -> Iterator[str]:
    if tables:
        absent = f"There is no current profile ({names.current!r}) of {store.listing(tables)}"
        if is_error:
            raise InputError(f"{absent}, so nothing to check. Take one.")
        yield f"{absent}, so the live catalog was read. Take one."


def _require_profile(store: ProfileStore, role: str, profile: str, tables: Collection[Relation]) -> None:
    # A profile whose last table was accepted as missing is empty, not absent.
    if tables or store.history.versions([profile]):
        return
    others = listing(sorted(map(repr, store.tables()))) or "none"
    cure = "Take one first" if role == "current" else "Take a schema profile with auto_baseline on"
    raise InputError(f"{store.table.label} has no {role} profile named {profile!r} (it has: {others}). {cure}.")

"""Put each table's base beside its current profile, or beside the catalog."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import DriftArguments
from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.changes import SEVERITIES, Change, Grader
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.drift.snapshot.catalog_scan import Survey
from airflow_dbt_audit.drift.snapshot.from_catalog import profiles_of, remembering_values
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.freshness import is_stale, live_profiles, require_fresh
from airflow_dbt_audit.profiles.history import History
from airflow_dbt_audit.profiles.store import Entry, ProfileStore, outline_of
from airflow_dbt_audit.profiles.table_profile import MISSING_SUFFIX, TableProfile, is_unadopted
from airflow_dbt_audit.reports.document import listing


class Pair(NamedTuple):
    """One table, then and now."""

    base: TableProfile | None
    current: TableProfile


class Comparison(NamedTuple):
    #: When each table that was checked was last looked at.
    checked: dict[Relation, datetime | None]
    #: At least those of them that differ, or that could not be read.
    pairs: list[Pair]
    warnings: list[str]
    #: The tables that were read from the catalog.
    live: Collection[Relation] = ()
    #: How the stale profiles of those differ from their base. Safe selects still go by them.
    stale_pairs: Sequence[Pair] = ()

    @property
    def stored_pairs(self) -> list[Pair]:
        """The pairs as safe selects see them."""
        return list({pair.current.relation: pair for pair in (*self.pairs, *self.stale_pairs)}.values())


def changes_of(store: ProfileStore, grader: Grader, pairs: Iterable[Pair]) -> list[Change]:
    """The worst first, and otherwise in the order of tables and columns."""
    changes = [change for pair in pairs for change in grader.changes(store.label(pair.current.relation), *pair)]
    return sorted(changes, key=lambda change: SEVERITIES.index(change.severity))


def stored_comparison(
    store: ProfileStore, options: DriftArguments, names: Sequence[Name], exclude: Sequence[Name]
) -> Comparison:
    """Compare two stored profiles. A table whose current one is stale or lost is read from the catalog."""
    index = store.index([options.base_profile, options.current_profile])
    base, current = index[options.base_profile], index[options.current_profile]
    lost = History(store).lost_bases(options.base_profile, base)
    chosen, warnings = _chosen(store, options, names, exclude, _present(base) | lost.keys(), current)
    last_snapshot = max((entry.taken_at for entry in current.values() if entry.taken_at), default=None)
    # dbt_schema_drift leaves no trace of a table that it did not find.
    taken = {relation: last_snapshot for relation in chosen if is_unadopted(relation)}
    taken |= {relation: current[relation].taken_at for relation in chosen if relation in current}
    if (max_age := getattr(options, "max_profile_age", None)) is not None:
        require_fresh(store, taken, max_age)

    stale = {relation for relation in chosen if is_stale(taken.get(relation))}
    live = live_profiles(store, stale)
    differing = {relation for relation in chosen if _may_differ(base.get(relation), current.get(relation))}
    differing |= {relation for relation, table in live.items() if not _is_as_stored(table, base.get(relation))}
    read = store.read([options.base_profile, options.current_profile], differing)
    bases, currents = lost | read[options.base_profile], read[options.current_profile]
    stored = {
        relation: Pair(bases.get(relation), currents.get(relation) or TableProfile(relation, None, (), None))
        for relation in sorted(differing)
    }
    pairs = [
        Pair(pair.base, remembering_values(live[relation], pair.current)) if relation in live else pair
        for relation, pair in stored.items()
        if relation in live or relation in taken
    ]
    checked = {relation: at for relation, at in taken.items() if relation not in stale}
    checked |= {relation: table.taken_at for relation, table in live.items()}
    warnings += _staleness(store, stale & taken.keys(), live)
    return Comparison(checked, pairs, warnings, live.keys(), [stored[each] for each in stored if each in live])


def _chosen(
    store: ProfileStore,
    options: DriftArguments,
    names: Sequence[Name],
    exclude: Sequence[Name],
    base: set[Relation],
    current: dict[Relation, Entry],
) -> tuple[set[Relation], list[str]]:
    _require_profile(store, "current", options.current_profile, current)
    # Where the store has no other profile, the base's name cannot be a typing mistake: nothing was accepted yet.
    if not base and {name.removesuffix(MISSING_SUFFIX) for name in store.tables()} - {options.current_profile}:
        _require_profile(store, "base", options.base_profile, base)
    chosen = scope.without(store.catalog, exclude, scope.choose(store, names, base | _present(current)))
    warnings = []
    if unprofiled := {relation for relation in chosen if relation not in current and not is_unadopted(relation)}:
        absent = f"There is no current profile ({options.current_profile!r}) of {_labels(store, unprofiled)}"
        if names or unprofiled == chosen:
            raise InputError(f"{absent}, so nothing to check. Take one.")
        warnings.append(f"{absent}, so the live catalog was read. Take one.")
    if chosen and not base:
        warnings.append(f"The base profile {options.base_profile!r} had no table, so every table counts as added.")
    return chosen, warnings


def _staleness(store: ProfileStore, stale: set[Relation], live: Mapping[Relation, TableProfile]) -> Iterator[str]:
    if looked_up := stale & live.keys():
        yield (
            f"The current profile of {_labels(store, looked_up)} is over a day old, or its time is wrong, so the live "
            f"catalog was read at {live[min(looked_up)].taken_at:%Y-%m-%d %H:%M:%S} UTC. Safe selects still go by the "
            "profile, so take a new one."
        )
    if unplaced := set(filter(is_unadopted, stale - looked_up)):
        yield (
            f"How {_labels(store, unplaced)} looks now is not known: dbt_schema_drift's rows are over a day old, and "
            "no single table has that name. Take a profile that names it as schema.table."
        )


def live_comparison(
    store: ProfileStore, options: DriftArguments, names: Sequence[Name], exclude: Sequence[Name]
) -> Comparison:
    """Compare the base with the catalog."""
    profile = options.base_profile
    entries = store.index([profile])[profile]
    lost = History(store).lost_bases(profile, entries)
    stored = _present(entries) | lost.keys()
    _require_profile(store, "base", profile, stored)
    if not names and any(map(is_unadopted, stored)):
        raise InputError(
            f"dbt_schema_drift's rows in {store.table.label} do not tell each table's schema. With live, give tables, "
            "or take a profile first."
        )
    survey = Survey(store, _qualified(store, names, stored), exclude, lenient=False)
    homes, gone, warnings = survey.reconcile(stored)
    now = list(profiles_of(survey.tables.values(), survey.taken_at))
    now += [TableProfile(relation, None, (), survey.taken_at) for relation in sorted(gone)]
    checked: dict[Relation, datetime | None] = {table.relation: survey.taken_at for table in now}
    differing = {table.relation: table for table in now if not _is_as_stored(table, entries.get(table.relation))}
    wanted = [relation for relation in stored if homes.get(relation, relation) in differing]
    bases = lost | store.read([profile], wanted)[profile]
    base = {homes.get(relation, relation): table for relation, table in bases.items()}
    pairs = [Pair(base.get(relation), table) for relation, table in differing.items()]
    return Comparison(checked, pairs, warnings, checked.keys())


def _is_as_stored(table: TableProfile, entry: Entry | None) -> bool:
    return entry is not None and not entry.may_be_unread and entry.is_like(table.kind, outline_of(table))


def _qualified(store: ProfileStore, names: Sequence[Name], stored: Collection[Relation]) -> list[Name]:
    """Names for the catalog that mean what they would in the store, where a bare one may be in any schema."""
    catalog = store.catalog
    if not names:
        return [scope.exact_name(catalog, relation) for relation in stored]
    adopted = [relation for relation in stored if not is_unadopted(relation)]
    qualified = []
    for name, found in zip(names, scope.select(catalog, names, adopted), strict=True):
        if name.schema or not found:
            qualified.append(name)
        else:
            qualified += dict.fromkeys(scope.exact_name(catalog, table)._replace(table=name.table) for table in found)
    return qualified


def _may_differ(base: Entry | None, current: Entry | None) -> bool:
    if base is None or current is None:
        return True
    needs_a_look = current.has_empty_column or current.legacy or current.may_be_unread
    return needs_a_look or not base.is_like(current.kind, current.outline)


def _present(entries: dict[Relation, Entry]) -> set[Relation]:
    return {relation for relation, entry in entries.items() if not entry.missing}


def _require_profile(store: ProfileStore, role: str, profile: str, tables: Collection[Relation]) -> None:
    # A profile whose last table was accepted as missing is empty, not absent.
    if tables or History(store).versions([profile]):
        return
    others = listing(sorted(map(repr, store.tables()))) or "none"
    cure = "Take one first" if role == "current" else "Take a profile with auto_baseline on"
    raise InputError(f"{store.table.label} has no {role} profile named {profile!r} (it has: {others}). {cure}.")


def _labels(store: ProfileStore, relations: Collection[Relation]) -> str:
    return listing(sorted(map(store.label, relations)))

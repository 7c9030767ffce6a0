"""Put each table's base beside its current profile, or beside the catalog."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift import scope
from airflow_dbt_audit.drift.changes import SEVERITIES, Change, Grader
from airflow_dbt_audit.drift.options import Options
from airflow_dbt_audit.drift.profiles import MISSING_SUFFIX, TableProfile, is_unadopted
from airflow_dbt_audit.drift.snapshot import profiles_of
from airflow_dbt_audit.drift.store import Entry, ProfileStore, outline_of
from airflow_dbt_audit.drift.survey import Survey
from airflow_dbt_audit.drift.versions import History
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing


class Pair(NamedTuple):
    """One table, then and now."""

    base: TableProfile | None
    current: TableProfile


class Comparison(NamedTuple):
    #: When each table that was checked was last looked at.
    checked: dict[Relation, datetime | None]
    #: At least those of them that differ.
    pairs: list[Pair]
    warnings: list[str]


def changes_of(store: ProfileStore, grader: Grader, pairs: Iterable[Pair]) -> list[Change]:
    """The worst first, and otherwise in the order of tables and columns."""
    changes = [change for pair in pairs for change in grader.changes(store.label(pair.current.relation), *pair)]
    return sorted(changes, key=lambda change: SEVERITIES.index(change.severity))


def stored_comparison(
    store: ProfileStore, options: Options, names: Sequence[Name], exclude: Sequence[Name]
) -> Comparison:
    """Compare two stored profiles."""
    profiles = options.base_profile, options.current_profile
    index = store.index(profiles)
    base, current = _present(index[options.base_profile]), index[options.current_profile]
    _require_profile(store, "current", options.current_profile, current)
    # Where the store has no other profile, the base's name cannot be a typing mistake: nothing was accepted yet.
    if not base and {name.removesuffix(MISSING_SUFFIX) for name in store.tables()} - {options.current_profile}:
        _require_profile(store, "base", options.base_profile, base)
    chosen = scope.without(store.catalog, exclude, scope.choose(store, names, {*base, *_present(current)}))
    # dbt_schema_drift leaves no trace of a table that it did not find.
    unprofiled = {relation for relation in chosen if relation not in current and not is_unadopted(relation)}
    warnings = [_without_current(store, options, unprofiled)] if unprofiled else []
    if unprofiled and (names or unprofiled == chosen):
        raise InputError(warnings[0])
    if chosen and not base:
        warnings.append(f"The base profile {options.base_profile!r} had no table, so every table counts as added.")
    chosen -= unprofiled
    differing = [
        relation for relation in sorted(chosen) if _may_differ(index[profiles[0]].get(relation), current.get(relation))
    ]
    read = store.read(profiles, differing)
    pairs = [
        Pair(read[profiles[0]].get(relation), read[profiles[1]].get(relation) or TableProfile(relation, None, (), None))
        for relation in differing
    ]
    last_snapshot = max((entry.taken_at for entry in current.values() if entry.taken_at), default=None)
    checked = {relation: current[relation].taken_at if relation in current else last_snapshot for relation in chosen}
    return Comparison(checked, pairs, warnings)


def live_comparison(
    store: ProfileStore, options: Options, names: Sequence[Name], exclude: Sequence[Name]
) -> Comparison:
    """Compare the base with the catalog."""
    profile, catalog = options.base_profile, store.catalog
    entries = store.index([profile])[profile]
    stored = _present(entries)
    _require_profile(store, "base", profile, stored)
    if not names and any(map(is_unadopted, stored)):
        raise InputError(
            f"dbt_schema_drift's rows in {store.table.label} do not tell each table's schema. With live, give tables, "
            "or take a profile first."
        )
    survey = Survey(store, _qualified(store, names, stored), exclude, lenient=False)
    homes, gone, warnings = survey.reconcile(stored)
    now = list(profiles_of(catalog.warehouse, survey.tables.values(), survey.taken_at))
    now += [TableProfile(relation, None, (), survey.taken_at) for relation in sorted(gone)]
    checked: dict[Relation, datetime | None] = {table.relation: survey.taken_at for table in now}
    differing = {table.relation: table for table in now if not _is_as_stored(table, entries.get(table.relation))}
    wanted = [relation for relation in stored if homes.get(relation, relation) in differing]
    base = {homes.get(relation, relation): table for relation, table in store.read([profile], wanted)[profile].items()}
    return Comparison(checked, [Pair(base.get(relation), table) for relation, table in differing.items()], warnings)


def _is_as_stored(table: TableProfile, entry: Entry | None) -> bool:
    return entry is not None and entry.is_like(table.kind, outline_of(table))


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


def require_fresh(store: ProfileStore, checked: dict[Relation, datetime | None], max_age: timedelta) -> None:
    """Refuse to call tables unchanged on the word of an old snapshot."""
    limit = datetime.now(UTC) - max_age
    stale = {store.label(relation): at for relation, at in checked.items() if at is None or at < limit}
    if stale:
        oldest = min(filter(None, stale.values()), default=None)
        age = f"dates from {oldest:%Y-%m-%d %H:%M:%S} UTC, which is older" if oldest else "has no time, so may be older"
        raise InputError(
            f"The current profile of {listing(sorted(stale))} {age} than max_profile_age ({max_age}). "
            "Take a new profile, or leave those tables out with exclude_tables."
        )


def _may_differ(base: Entry | None, current: Entry | None) -> bool:
    if base is None or current is None:
        return True
    return current.has_empty_column or current.legacy or not base.is_like(current.kind, current.outline)


def _present(entries: dict[Relation, Entry]) -> set[Relation]:
    return {relation for relation, entry in entries.items() if not entry.missing}


def _require_profile(store: ProfileStore, role: str, profile: str, tables: Collection[Relation]) -> None:
    # A profile whose last table was accepted as missing is empty, not absent.
    if tables or History(store).versions([profile]):
        return
    others = listing(sorted(map(repr, store.tables()))) or "none"
    cure = "Take one first" if role == "current" else "Take a profile with auto_baseline on"
    raise InputError(f"{store.table.label} has no {role} profile named {profile!r} (it has: {others}). {cure}.")


def _without_current(store: ProfileStore, options: Options, relations: Collection[Relation]) -> str:
    labels = listing(sorted(map(store.label, relations)))
    return f"There is no current profile ({options.current_profile!r}) of {labels}, so nothing to check. Take one."

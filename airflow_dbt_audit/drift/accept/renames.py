"""Read the renames that a user accepts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from airflow_dbt_audit.core.names import find_name, match_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.drift.detect.profile_pairs import ProfilePair
from airflow_dbt_audit.drift.table_selection import stored_matches, table_names
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore


def resolve_renames(
    store: ProfileStore, renames: Mapping[str, str], pairs: Sequence[ProfilePair], manifest: Manifest | None
) -> dict[Relation, dict[str, str]]:
    """Return for each table the old and new names of its renamed columns and of their fields, as they are stored."""
    gone = {pair.current.relation: {column.name for column in pair.gone()} for pair in pairs}
    currents = {pair.current.relation: pair.current for pair in pairs}
    resolved: dict[Relation, dict[str, str]] = defaultdict(dict)
    for key, typed in renames.items():
        relation, old = _missing_column(store, key, gone, manifest)
        present = {column.name for column in currents[relation].columns}
        new = match_name(
            typed, present, where=f"the current profile of {store.label(relation)}", rules=store.dialect.names
        )
        fields = {name: new + name[len(old) :] for name in gone[relation] if name.startswith(f"{old}.")}
        resolved[relation] = (
            {name: to for name, to in fields.items() if to in present} | resolved[relation] | {old: new}
        )
    return resolved


def _missing_column(
    store: ProfileStore, key: str, gone: Mapping[Relation, set[str]], manifest: Manifest | None
) -> tuple[Relation, str]:
    found = {
        (relation, name)
        for relations, typed in _readings(store, key, gone, manifest)
        for relation in relations
        if (name := find_name(typed, gone[relation], store.dialect.names))
    }
    if len(found) == 1:
        return found.pop()
    candidates = found or {(relation, name) for relation, names in gone.items() for name in names}
    labels = listing(sorted(f"{store.label(relation)}.{name}" for relation, name in candidates), 10) or "none"
    problem = "could mean several columns" if found else "is no missing or retired column of the tables to accept"
    raise InputError(
        f"Nothing was accepted: in renames, {key!r} {problem}. Write schema.table.column. Candidates: {labels}."
    )


def _readings(
    store: ProfileStore, key: str, relations: Collection[Relation], manifest: Manifest | None
) -> Iterator[tuple[Collection[Relation], str]]:
    """Yield each way to split a key into tables and a column, since the names of both may hold dots."""
    yield relations, key
    for dot in (position for position, mark in enumerate(key) if mark == "."):
        try:
            names = table_names(store.catalog, [key[:dot]], manifest)
            yield stored_matches(store.catalog, names, relations)[0], key[dot + 1 :]
        except InputError:
            continue

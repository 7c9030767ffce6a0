"""Read the renames that a user accepts, and note them in the base."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from airflow_dbt_audit.core.names import find_name, match_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.drift.detect.column_pairs import same_columns
from airflow_dbt_audit.drift.detect.profile_pairs import Pair
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.reports.document import listing


def resolve_renames(
    store: ProfileStore, renames: Mapping[str, str], pairs: Sequence[Pair], manifest: Manifest | None
) -> dict[Relation, dict[str, str]]:
    """For each table, the old and new names of its renamed columns and of their fields, as they are stored."""
    gone = {pair.current.relation: _gone(pair) for pair in pairs} if renames else {}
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


def with_renames(base: TableProfile, renames: Mapping[str, str]) -> TableProfile:
    """A base whose retired columns point to their new names."""
    columns = (each._replace(renamed_to=renames.get(each.name, each.renamed_to)) for each in base.columns)
    return base._replace(columns=tuple(columns))


def former_names(base: Collection[ProfiledColumn], name: str) -> tuple[str, ...]:
    """The accepted old names under which safe selects read a column."""
    names = [name]
    for new in names:
        names += [column.name for column in base if column.renamed_to == new and column.name not in names]
    return tuple(names[1:])


def _gone(pair: Pair) -> set[str]:
    if pair.base is None or pair.current.missing:
        return set()
    kept = same_columns(pair.base.columns, pair.current.columns)
    return {column.name for column in pair.base.columns if column not in kept}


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
    """Each way to split a key into tables and a column, since the names of both may hold dots."""
    yield relations, key
    for dot in (place for place, mark in enumerate(key) if mark == "."):
        try:
            names = scope.table_names(store.catalog, [key[:dot]], manifest)
            yield scope.select(store.catalog, names, relations)[0], key[dot + 1 :]
        except InputError:
            continue

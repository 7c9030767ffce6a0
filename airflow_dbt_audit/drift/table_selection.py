"""Tell which tables a call is about, in the catalog and among those that are stored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from airflow_dbt_audit.core.names import Name, Part, nearest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest, relation_of
from airflow_dbt_audit.drift.source_settings import SourceSettings
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.warehouse.catalog import Catalog


class TableSelection(NamedTuple):
    """A selection holds ``tables`` and ``exclude_tables``, and the project's settings that may disable some."""

    catalog: Catalog
    settings: SourceSettings
    names: Sequence[Name] = ()
    exclude: Sequence[Name] = ()

    @classmethod
    def read(cls, catalog: Catalog, manifest: Manifest | None, *texts: Iterable[str] | None) -> "TableSelection":
        return cls(
            catalog,
            SourceSettings(manifest, catalog.warehouse.dialect),
            *(table_names(catalog, each, manifest) for each in texts),
        )

    @classmethod
    def of_exactly(cls, catalog: Catalog, relations: Iterable[Relation]) -> "TableSelection":
        return cls.read(catalog, None)._replace(names=[exact_name(catalog, each) for each in relations])

    def among(self, store: ProfileStore, stored: Collection[Relation]) -> set[Relation]:
        """Return the stored tables that are selected, which without names are all. A miss is an error."""
        chosen = set() if self.names else set(stored)
        for name, fitting in zip(self.names, stored_matches(self.catalog, self.names, stored), strict=True):
            if not fitting:
                hint = nearest(name.text, map(store.label, stored))
                raise InputError(f"{name.text!r} matches no table in the schema profiles in {store.table.label}.{hint}")
            chosen.update(fitting)
        return self.not_excluded(chosen)

    def excluded(self, relations: Collection[Relation]) -> dict[Name, list[Relation]]:
        """Return the relations that each excluded name leaves out. A bare name counts in every schema."""
        qualified = [name for name in self.exclude if name.schema]
        found = dict(zip(qualified, self.catalog.select(qualified, relations), strict=True))
        return {
            name: (found[name] if name.schema else _in_any_schema(self.catalog, name, relations))
            + adoption.matching(self.catalog, name, relations)
            for name in self.exclude
        }

    def disabled(self, relations: Collection[Relation]) -> set[Relation]:
        """Return the relations that the project disables, but for those that the user names."""
        found = set(filter(self.settings.is_disabled, relations))
        typed = [name for name in self.names if not (name.wildcard or name.table.exact)]
        return found.difference(*stored_matches(self.catalog, typed, relations)) if found else found

    def not_excluded(self, relations: Collection[Relation]) -> set[Relation]:
        """Return the relations that are left. Leaving none is an error."""
        left = set(relations).difference(*self.excluded(relations).values())
        if relations and not left:
            raise InputError(f"exclude_tables ({listing([name.text for name in self.exclude])}) leaves no table.")
        return left - self.disabled(left)


def optional_manifest(path: Any) -> Manifest | None:
    return None if path is None else load_manifest(path)


def table_names(catalog: Catalog, texts: Iterable[str] | None, manifest: Manifest | None) -> list[Name]:
    """Read names, patterns, ``ref()`` and ``source()``."""
    return [catalog.rules.parse(relation_of(text, manifest)) for text in texts or ()]


def schema_patterns(catalog: Catalog, texts: Iterable[str]) -> list[Name]:
    """Return for each ``schema`` or ``database.schema`` the pattern of all its tables."""
    patterns = []
    for text in texts:
        *outer, schema = catalog.rules.split(text)
        if len(outer) > 1:
            raise InputError(f"{text!r} is not a schema. Write schema or database.schema.")
        patterns.append(Name(f"{text.strip()}.*", next(iter(outer), None), schema, Part("*", wildcard=True)))
    return patterns


def exact_name(catalog: Catalog, relation: Relation) -> Name:
    """Return the name that means this relation and no other."""
    database, schema, table = (Part(part, quoted=True, exact=True) for part in relation)
    return Name(catalog.label(relation), database, schema, table)


def stored_matches(catalog: Catalog, names: Sequence[Name], stored: Collection[Relation]) -> list[list[Relation]]:
    """Return the stored tables that each name means. A bare one that no default schema has may be in any."""
    searchable = [name for name in names if name.schema or catalog.namespace.schemas]
    found = dict(zip(searchable, catalog.select(searchable, stored), strict=True))
    matches = []
    for name in names:
        fitting = found.get(name) or ([] if name.schema else _in_any_schema(catalog, name, stored))
        if len(fitting) > 1 and not name.wildcard:
            candidates = listing([catalog.label(relation) for relation in fitting])
            raise InputError(f"{name.text!r} is ambiguous: it could mean {candidates}. Write it as schema.table.")
        matches.append(fitting + (adoption.matching(catalog, name, stored) if name.wildcard or not fitting else []))
    return matches


def _in_any_schema(catalog: Catalog, name: Name, relations: Collection[Relation]) -> list[Relation]:
    by_schema = defaultdict(set)
    for database, schema, table in relations:
        by_schema[database, schema].add(table)
    return [
        Relation(database, schema, table)
        for (database, schema), tables in sorted(by_schema.items())
        for table in (catalog.rules.pick(name.table, tables) if schema else ())
    ]

"""Which tables a call is about, in the catalog and among those that are stored."""

from collections.abc import Collection, Iterable, Sequence

from airflow_dbt_audit.core.names import Name, Part, nearest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import is_unadopted
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.warehouse.catalog import Catalog

_ANY = Part("*", wildcard=True)


def table_names(catalog: Catalog, texts: Iterable[str] | None, manifest: Manifest | None) -> list[Name]:
    """Read names, patterns, ``ref()`` and ``source()``."""
    return [catalog.rules.parse(relation_of(text, manifest)) for text in texts or ()]


def schema_patterns(catalog: Catalog, texts: Iterable[str] | None) -> list[Name]:
    """For each ``schema`` or ``database.schema``, the pattern of all its tables."""
    patterns = []
    for text in texts or ():
        *outer, schema = catalog.rules.split(text)
        if len(outer) > 1:
            raise InputError(f"{text!r} is not a schema. Write schema or database.schema.")
        patterns.append(Name(f"{text.strip()}.*", next(iter(outer), None), schema, _ANY))
    return patterns


def exact_name(catalog: Catalog, relation: Relation) -> Name:
    """The name that means this relation and no other."""
    database, schema, table = (Part(part, quoted=True, exact=True) for part in relation)
    return Name(catalog.label(relation), database, schema, table)


def unadopted_matches(name: Name, relations: Iterable[Relation], catalog: Catalog) -> list[Relation]:
    """The tables of dbt_schema_drift that a name may mean. They have no schema or letter case to go by."""
    bare = {relation.name: relation for relation in relations if is_unadopted(relation)}
    return [bare[found] for found in catalog.rules.pick(Part(name.table.text.lower(), True, name.table.wildcard), bare)]


def choose(store: ProfileStore, names: Sequence[Name], relations: Collection[Relation]) -> set[Relation]:
    """The stored tables that the names mean; all of them if there are no names. A miss is an error."""
    chosen = set() if names else set(relations)
    for name, fitting in zip(names, select(store.catalog, names, relations), strict=True):
        if not fitting:
            hint = nearest(name.text, map(store.label, relations))
            raise InputError(f"{name.text!r} matches no table in the profiles in {store.table.label}.{hint}")
        chosen.update(fitting)
    return chosen


def select(catalog: Catalog, names: Sequence[Name], relations: Collection[Relation]) -> list[list[Relation]]:
    """For each name, the stored tables that it means. A bare one that no default schema has may be in any."""
    searchable = [name for name in names if name.schema or catalog.namespace.schemas]
    found = dict(zip(searchable, catalog.select(searchable, relations), strict=True))
    legacy = list(filter(is_unadopted, relations))
    selected = []
    for name in names:
        fitting = found.get(name) or ([] if name.schema else _in_any_schema(catalog, name, relations))
        if len(fitting) > 1 and not name.wildcard:
            candidates = listing([catalog.label(relation) for relation in fitting])
            raise InputError(f"{name.text!r} is ambiguous: it could mean {candidates}. Write it as schema.table.")
        selected.append(fitting + (unadopted_matches(name, legacy, catalog) if name.wildcard or not fitting else []))
    return selected


def excluded(catalog: Catalog, names: Sequence[Name], relations: Collection[Relation]) -> dict[Name, list[Relation]]:
    """For each name in ``exclude_tables``, the relations that it leaves out. A bare name counts in every schema."""
    qualified = [name for name in names if name.schema]
    found = dict(zip(qualified, catalog.select(qualified, relations), strict=True))
    return {
        name: (found[name] if name.schema else _in_any_schema(catalog, name, relations))
        + unadopted_matches(name, relations, catalog)
        for name in names
    }


def without(catalog: Catalog, names: Sequence[Name], relations: Collection[Relation]) -> set[Relation]:
    """The relations that ``exclude_tables`` leaves. Leaving none is an error."""
    left = set(relations).difference(*excluded(catalog, names, relations).values())
    if relations and not left:
        raise InputError(f"exclude_tables ({listing([name.text for name in names])}) leaves no table.")
    return left


def _in_any_schema(catalog: Catalog, name: Name, relations: Collection[Relation]) -> list[Relation]:
    by_schema: dict[tuple[str, str], set[str]] = {}
    for relation in relations:
        if not is_unadopted(relation):
            by_schema.setdefault((relation.database, relation.schema), set()).add(relation.name)
    return [
        Relation(*schema, table)
        for schema, tables in sorted(by_schema.items())
        for table in catalog.rules.pick(name.table, tables)
    ]

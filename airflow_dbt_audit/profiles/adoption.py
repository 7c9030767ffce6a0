"""Adopt a profile table that the dbt_schema_drift package wrote. The rules for its rows are all here.

Its rows tell less than ours. A table has only a bare name in lower case, so it gets a relation without a schema until
a snapshot finds it. A column's name has lost its letter case, and its type is what information_schema calls it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from airflow_dbt_audit.core.names import Name, Part
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.schema_signature import IndexEntry
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.warehouse.catalog import Catalog


def stored_relation(database: str | None, schema: str | None, name: str) -> Relation:
    """Return the table that a stored row is about."""
    return Relation(database, schema, name) if database and schema else Relation("", "", name)


def adopted_column(column: ProfiledColumn) -> ProfiledColumn:
    """Note what is not known of a column whose row has no format version."""
    return column._replace(exact_name=False, exact_type=False)


def unadopted(relations: Iterable[Relation]) -> set[Relation]:
    """Return the stored tables whose schema is not known yet."""
    return {relation for relation in relations if not relation.schema}


def matching(catalog: Catalog, name: Name, relations: Iterable[Relation]) -> list[Relation]:
    """Return the unadopted tables that a name may mean, in whatever schema and letter case."""
    bare = {relation.name: relation for relation in sorted(unadopted(relations))}
    return [bare[found] for found in catalog.rules.pick(Part(name.table.text.lower(), True, name.table.wildcard), bare)]


def locate(catalog: Catalog, names: Sequence[Name]) -> list[Relation | None]:
    """Return for each name the only table that has it. One without a schema is looked for in all schemas."""
    anywhere = [name._replace(schema=name.schema or Part("*", wildcard=True)) for name in names]
    return [tables[0].relation if len(tables) == 1 else None for tables in catalog.listed(anywhere)]


def by_full_name(catalog: Catalog, stored: set[Relation]) -> dict[Relation, Relation]:
    """Return each stored table under its name in the catalog. One that cannot be located is left out."""
    bare = sorted(unadopted(stored))
    located = locate(catalog, [Name(each.name, None, None, Part(each.name)) for each in bare])
    found = {full: each for each, full in zip(bare, located, strict=True) if full}
    return found | {relation: relation for relation in stored.difference(bare)}


def profile_of(relation: Relation | None, namesakes: Mapping[Relation, TableProfile]) -> TableProfile | None:
    """Pick a table among those of one bare name. An unadopted one stands for that name in any schema."""
    return next((namesakes[each] for each in (relation, *unadopted(namesakes)) if each and each in namesakes), None)


def times_taken(tables: set[Relation], current: Mapping[Relation, IndexEntry]) -> dict[Relation, datetime | None]:
    """Return when each table was last looked for. An unadopted one that was not found then has no row to say so."""
    newest = max((entry.taken_at for entry in current.values() if entry.taken_at), default=None)
    return dict.fromkeys(unadopted(tables), newest) | {
        each: current[each].taken_at for each in tables if each in current
    }


def full_names(
    catalog: Catalog, profile_table: str, stored: Iterable[Relation], found: Iterable[Relation], not_found: list[Name]
) -> dict[Relation, Relation]:
    """Pair unadopted tables with those that a snapshot found, or with the names for which it found nothing."""
    waiting = unadopted(stored)
    fitting: dict[str, set[Relation]] = defaultdict(set)
    for relation in found if waiting else ():
        fitting[relation.name.lower()].add(relation)
    # A dropped table can be adopted only where the user says what it was called.
    for name in not_found:
        if not name.wildcard and Relation("", "", name.table.text.lower()) in waiting:
            fitting[name.table.text.lower()].add(catalog.new_relation(name))
    for bare in sorted(waiting):
        if len(fitting[bare.name]) > 1:
            labels = listing(sorted(map(catalog.label, fitting[bare.name])))
            raise InputError(
                f"The rows that dbt_schema_drift keeps for {bare.name!r} in {profile_table} are "
                f"ambiguous: they fit several tables ({labels}). First profile only the one that they describe."
            )
    return {bare: relation for bare in waiting for relation in fitting[bare.name]}


def require_schemas(profile_table: str, stored: Iterable[Relation]) -> None:
    """Refuse to look all stored tables up in the catalog while some are unadopted."""
    if unadopted(stored):
        raise InputError(
            f"dbt_schema_drift's rows in {profile_table} do not tell each table's schema. With live, give tables, "
            "or take a schema profile first."
        )


def warn_not_found(
    catalog: Catalog, names: Iterable[Name], exclude: Iterable[Name], unmoved: Iterable[Relation]
) -> Iterator[str]:
    """Yield a warning if a snapshot's patterns cover unadopted tables that it did not find."""
    waiting = unadopted(unmoved)
    covered = {each for name in names if name.wildcard for each in matching(catalog, name, waiting)}
    if tables := covered.difference(*(matching(catalog, name, covered) for name in exclude)):
        yield (
            f"dbt_schema_drift profiled {_names(tables)}, which no table here fits. If it was dropped, name it "
            "once in tables, as schema.table, and it will be reported as missing."
        )


def warn_not_located(stale: Iterable[Relation]) -> Iterator[str]:
    """Yield a warning if any of the stale tables that the catalog did not tell of is unadopted."""
    if tables := unadopted(stale):
        yield (
            f"How {_names(tables)} looks now is not known: dbt_schema_drift's rows are over a day old, and "
            "no single table has that name. Take a schema profile that names it as schema.table."
        )


def _names(tables: Iterable[Relation]) -> str:
    return listing(sorted(table.name for table in tables))

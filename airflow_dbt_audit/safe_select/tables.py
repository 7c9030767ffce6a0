"""Find a table's base and current profile. The macros in profiles.sql follow the same rules."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import as_timedelta
from airflow_dbt_audit.arguments.safe_select import SafeSelectArguments
from airflow_dbt_audit.core.names import Name, nearest
from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.warehouse.catalog import Catalog

#: No catalog lists the column that tells a row's shard.
_SUFFIX = ProfiledColumn("_TABLE_SUFFIX", "STRING")


class ProfiledTable(NamedTuple):
    #: It is None if no profile tells the schema, unless the catalog has exactly one table of that name.
    relation: Relation | None
    label: str
    base: tuple[ProfiledColumn, ...]
    current: TableProfile


def read_table(store: ProfileStore, name: Name, arguments: SafeSelectArguments) -> ProfiledTable:
    """Read one table's two profiles. A current one that is absent or too old is an error."""
    wanted, rules = [arguments.base_profile, arguments.current_profile], store.catalog.rules
    profiles = store.read(wanted, rules.cut(name.table.text))
    # A pattern profiles shards only as the one table that they make.
    if not profiles and rules.has_shards and (sharded := sharded_name(Relation("", "", name.table.text))):
        profiles = store.read(wanted, sharded.name)
        for profile, tables in profiles.items():
            profiles[profile] = {relation._replace(name=name.table.text): table for relation, table in tables.items()}
    base, current = profiles[arguments.base_profile], profiles[arguments.current_profile]
    relation = _choose(store.catalog, name, {*base, *current})
    latest, accepted = adoption.profile_of(relation, current), adoption.profile_of(relation, base)
    if latest is None:
        hint = nearest(name.text, map(store.label, store.tables()[arguments.current_profile]))
        raise InputError(
            f"There is no current profile of {name.text!r}: {store.table.label} has no rows for it under "
            f"{arguments.current_profile!r}. Check the name, or take a schema profile first.{hint}"
        )
    _check_age(latest, name, arguments)
    relation = relation or adoption.locate(store.catalog, [name])[0]
    label = store.label(relation) if relation else name.text
    suffix = (_SUFFIX,) if rules.has_shards and relation and relation.name.endswith("*") else ()
    latest = latest if latest.missing else latest._replace(columns=latest.columns + suffix)
    return ProfiledTable(relation, label, (accepted.columns if accepted else ()) + suffix, latest)


def _choose(catalog: Catalog, name: Name, relations: Iterable[Relation]) -> Relation | None:
    """Return the profiled table that a name means. No search path is followed, since dbt's might be another."""
    fitting = [relation for relation in relations if relation.schema]
    for position, part in enumerate((name.database, name.schema, name.table)):
        if part:
            picked = catalog.rules.pick(part, {relation[position] for relation in fitting})
            fitting = [relation for relation in fitting if relation[position] in picked]
    if name.schema and len(fitting) > 1:
        fitting = [relation for relation in fitting if relation.database == catalog.namespace.database] or fitting
    if len(fitting) > 1:
        candidates = " or ".join(sorted(map(catalog.label, fitting)))
        raise InputError(f"{name.text!r} is ambiguous: it could mean {candidates}. Write which.")
    return next(iter(fitting), None)


def _check_age(current: TableProfile, name: Name, arguments: SafeSelectArguments) -> None:
    if (max_age := as_timedelta(arguments.max_profile_age)) is None:
        return
    if current.taken_at is None:
        raise InputError(f"The schema profile of {name.text!r} has no time, so max_profile_age cannot be checked.")
    if datetime.now(UTC) - current.taken_at > max_age:
        raise InputError(
            f"The schema profile {arguments.current_profile!r} of {name.text!r}, taken at "
            f"{current.taken_at.isoformat(timespec='seconds')}, is older than max_profile_age. Take a new one."
        )

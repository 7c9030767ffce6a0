"""These statements change a profile table. Their number does not grow with the number of tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.arguments.drift import MISSING_SUFFIX
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, PROFILES, rows_about
from airflow_dbt_audit.warehouse.writes import Insert, Step

# A missing table's row has empty texts, since an adopted table may forbid NULL.
_NO_COLUMN = ProfiledColumn(name="", data_type="")
_described = attrgetter("name", "data_type", "category")
_facts = attrgetter("nullable", "parent", "retired", "row_count", "null_count", "values_seen_at")
_MOVE = """
UPDATE {table} SET {database_name} = {database}, {schema_name} = {schema}, {exact_table_name} = {name} WHERE {moved}
"""
_RENAME = "UPDATE {table} SET {table_name} = {lowered} WHERE {moved}"


def replace(store: ProfileStore, profile: str, tables: Sequence[TableProfile]) -> list[Step]:
    """Make these the profile's rows for their tables."""
    rows = [row for table in tables for row in _rows(profile, table)]
    return [*remove(store, [profile], [table.relation for table in tables]), Insert(store.table, rows)]


def restamp(store: ProfileStore, profile: str, relations: Collection[Relation], taken_at: datetime) -> list[Step]:
    """Note that tables were seen again as they are stored."""
    if not relations:
        return []
    update = "UPDATE {table} SET {profile_timestamp} = {now} WHERE {profile_name} = {profile} AND {tables}"
    now = store.dialect.storage.moment(taken_at, store.table.kind("profile_timestamp"))
    return [store.table.sql(update, now=now, profile=profile, tables=store.among(relations))]


def remove(store: ProfileStore, profiles: Sequence[str], relations: Collection[Relation]) -> list[Step]:
    """Take tables out of profiles."""
    if not relations:
        return []
    delete = "DELETE FROM {table} WHERE {profiles} AND {tables}"
    return [store.table.sql(delete, profiles=store.within(profiles), tables=store.among(relations))]


def copy(store: ProfileStore, source: str, target: str, relations: Collection[Relation]) -> list[Step]:
    """Enter tables of one profile in another, without sending their rows again."""
    if not relations:
        return []
    names = [store.table.stored_name(name) for name in PROFILES.columns]
    query = store.table.template(
        "SELECT {target} AS copied, {others} FROM {table} WHERE {profile_name} = {source} AND {tables}",
        target=target,
        others=[store.dialect.column(name) for name in names[1:]],
        source=source,
        tables=store.among(relations),
    )
    return [*remove(store, [target], relations), store.dialect.storage.insert(store.table.relation, names, query)]


def move(store: ProfileStore, moves: Mapping[Relation, Relation]) -> list[Step]:
    """Give stored tables their full and present names, in every profile and in the history."""
    by_schema: dict[tuple[str, str], dict[Relation, str]] = defaultdict(dict)
    for old, new in moves.items():
        by_schema[new.database, new.schema][old] = new.name
    steps: list[Step] = []
    for (database, schema), moved in by_schema.items():
        literal = store.dialect.literal
        names = [exp.If(this=literal(old.name), true=literal(new)) for old, new in moved.items()]
        for table, old_name, wanted in (
            (store.table, "COALESCE({exact_table_name}, LOWER({table_name}))", store.among(moved)),
            (store.history.table, "{exact_table_name}", rows_about(store.history.table, moved)),
        ):
            name = exp.Case(this=table.template(old_name), ifs=[each.copy() for each in names])
            steps.append(table.sql(_MOVE, database=database, schema=schema, name=name, moved=wanted))
    # Readers find a table by its lower-cased name, which changes only where a shard becomes the name of its family.
    for new in sorted({new for old, new in moves.items() if old.name.lower() != new.name.lower()}):
        steps.append(store.table.sql(_RENAME, lowered=new.name.lower(), moved=store.among([new])))
    return steps


def _rows(profile: str, table: TableProfile) -> Iterator[tuple[Any, ...]]:
    """Yield the table's rows, with the values in the order of ``PROFILES``."""
    names = table.relation if table.relation.schema else (None, None, None)
    owner = (profile + MISSING_SUFFIX if table.missing else profile, table.relation.name.lower())
    shared = (table.taken_at, *names, table.kind)
    for position, column in enumerate(table.columns or [_NO_COLUMN], start=1):
        version = FORMAT_VERSION if column.exact_type else None
        yield (
            *owner,
            *_described(column),
            *shared,
            position,
            *_facts(column),
            version,
            column.details,
            column.renamed_to,
            table.contents.text if table.contents and position == 1 else None,
        )

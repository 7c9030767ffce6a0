"""The history beside a profile table has a row for each snapshot, and one for each schema that a table has had."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, HISTORY, rows_about
from airflow_dbt_audit.warehouse.stored_table import StoredTable
from airflow_dbt_audit.warehouse.writes import Insert

#: A stored column starts with these fields. Counts change every night, and so are not stored.
_first_fields = attrgetter("name", "data_type", "category", "nullable", "parent", "retired")
_LATEST = """
SELECT profile_name, database_name, schema_name, table_name, revision, digest FROM (
  SELECT {profile_name} AS profile_name, {database_name} AS database_name, {schema_name} AS schema_name,
    {exact_table_name} AS table_name, {revision} AS revision, {digest} AS digest,
    ROW_NUMBER() OVER (
      PARTITION BY {profile_name}, {database_name}, {schema_name}, {exact_table_name} ORDER BY {revision} DESC
    ) AS recency
  FROM {table} WHERE {revision} IS NOT NULL
) AS ranked WHERE recency = 1
"""
_VERSIONS = """
SELECT {profile_name}, {event}, {recorded_at}, {database_name}, {schema_name}, {exact_table_name}, {table_kind},
  {column_list}, {format_version}
FROM {table} WHERE {revision} IS NOT NULL AND {profile_name} IN ({profiles}) AND {wanted}
ORDER BY {revision}
"""
_BASES = """
SELECT {database_name}, {schema_name}, {exact_table_name} FROM {table}
WHERE {profile_name} = {profile} AND {revision} IS NOT NULL GROUP BY 1, 2, 3
HAVING MAX({revision}) = MAX(CASE WHEN {column_list} IS NOT NULL THEN {revision} END)
"""
_IS_BASE = "SELECT 1 AS found FROM {table} WHERE {profile_name} = {profile} AND {event} IN ({events}) LIMIT 1"
_HAS_PROFILED = "SELECT 1 AS found FROM {table} WHERE {event} = 'snapshot' AND {digest} = {connection} LIMIT 1"
_SNAPSHOTS = """
SELECT {recorded_at}, {profile_name}, {table_count} FROM {table}
WHERE {event} = 'snapshot' AND {profile_name} IN ({profiles}) ORDER BY {recorded_at}
"""


class TableVersion(NamedTuple):
    """A version is a table as a profile had it from some time on."""

    profile: str
    #: It was ``profiled``, ``baselined``, ``accepted`` or ``adopted``.
    event: str
    at: datetime
    table: TableProfile

    @classmethod
    def adopted(cls, profile: str, table: TableProfile, now: datetime) -> "TableVersion":
        """Start a table's history with rows that are older than it. Their time may be local, or absent."""
        return cls(profile, "adopted", min(table.taken_at or now, now), table)


class ProfileHistory:
    """This is the history of one profile table. Rows are only ever added to it."""

    def __init__(self, profiles: StoredTable) -> None:
        self.table = profiles.companion("history", HISTORY)
        self._connection = hashlib.sha256(profiles.warehouse.conn_id.encode()).hexdigest()[:32]

    def latest(self) -> dict[tuple[str, Relation], tuple[int, str]]:
        """Return the last revision and digest of each profile's tables."""
        rows = self.table.fetch(_LATEST)
        return {(profile, Relation(*names)): (revision, digest) for profile, *names, revision, digest in rows}

    def versions(self, profiles: Sequence[str], relations: Collection[Relation] | None = None) -> list[TableVersion]:
        """Return the versions of the tables, with the oldest of each first."""
        wanted = exp.true() if relations is None else rows_about(self.table, relations)
        rows, versions = self.table.fetch(_VERSIONS, profiles=profiles, wanted=wanted), []
        for profile, event, at, *names, kind, column_list, format_version in rows:
            self.table.check_version(format_version, FORMAT_VERSION)
            columns = tuple(map(_read_column, json.loads(column_list or "[]")))
            table = TableProfile(Relation(*names), kind, columns, as_utc(at))
            versions.append(TableVersion(profile, event, as_utc(at), table))
        return versions

    def lost_bases(self, profile: str, stored: Collection[Relation]) -> dict[Relation, TableProfile]:
        """Return the last base of each table that the profile table has lost, although nobody accepted its end."""
        bare_names = {relation.name for relation in adoption.unadopted(stored)}
        known = set(map(Relation._make, self.table.fetch(_BASES, profile=profile)))
        lost = [relation for relation in known.difference(stored) if relation.name.lower() not in bare_names]
        return {each.table.relation: each.table for each in self.versions([profile], lost)} if lost else {}

    def is_base(self, profile: str) -> bool:
        """Tell whether a profile has ever served as a base."""
        return bool(self.table.fetch(_IS_BASE, profile=profile, events=["baselined", "accepted"]))

    def has_profiled(self) -> bool:
        """Tell whether this connection has ever taken a snapshot."""
        return bool(self.table.fetch(_HAS_PROFILED, connection=self._connection))

    def snapshots(self, profiles: Sequence[str]) -> list[tuple[datetime, str, int]]:
        """Return the time, profile and number of tables of each snapshot."""
        return [(as_utc(at), name, count) for at, name, count in self.table.fetch(_SNAPSHOTS, profiles=profiles)]

    def append(self, versions: Sequence[TableVersion], moves: Mapping[Relation, Relation]) -> Insert:
        """Record the versions that differ from their table's last. The same write gives ``moves`` their new names."""
        stored = self.latest() if versions else {}
        latest = {(profile, moves.get(old, old)): last for (profile, old), last in stored.items()}
        # A new table is the same object in two profiles.
        distinct = {id(version.table): version.table for version in versions}
        texts = {key: (_digest(table), _column_list(table)) for key, table in distinct.items()}
        rows = []
        for profile, event, at, table in versions:
            digest, column_list = texts[id(table)]
            revision, last_digest = latest.get((profile, table.relation), (0, None))
            # What was there before our first write is history only if nothing else is.
            if digest != last_digest and not (event == "adopted" and revision):
                latest[profile, table.relation] = revision + 1, digest
                schema = (revision + 1, table.kind, column_list, digest)
                rows.append((at, profile, event, *table.relation, *schema, None, FORMAT_VERSION))
        return Insert(self.table, rows)

    def note_snapshot(self, profile: str, at: datetime, tables: int) -> Insert:
        """Record that a snapshot was taken."""
        row = {"recorded_at": at, "profile_name": profile, "event": "snapshot", "table_count": tables}
        row |= {"digest": self._connection, "format_version": FORMAT_VERSION}
        return Insert(self.table, [[row.get(name) for name in HISTORY.columns]])


def _stored_column(column: ProfiledColumn) -> tuple[Any, ...]:
    return (*_first_fields(column), not column.exact_type, column.details, column.renamed_to)


def _read_column(fields: list[Any]) -> ProfiledColumn:
    # The first release stored neither of the last two fields.
    *first_fields, is_adopted, details, renamed_to = [*fields, None, None][:9]
    column = ProfiledColumn(*first_fields)._replace(details=details, renamed_to=renamed_to)
    return adoption.adopted_column(column) if is_adopted else column


def _column_list(table: TableProfile) -> str | None:
    return None if table.missing else _json(list(map(_stored_column, table.columns)))


def _digest(table: TableProfile) -> str:
    """Empty details are left out, so that a table has the digest that it had before details were stored."""
    columns = [_stored_column(each)[: None if each.details or each.renamed_to else -2] for each in table.columns]
    return hashlib.sha256(f"{table.kind} {_json(columns) if columns else None}".encode()).hexdigest()[:32]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

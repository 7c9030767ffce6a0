"""The history beside a profile table: a row for each snapshot, and one for each shape that a table has had."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.profiles.store import ProfileStore, about
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile, is_unadopted
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, HISTORY
from airflow_dbt_audit.warehouse.writes import Insert

#: A column's leading fields. After them come counts, which change every night and so are no part of its shape.
_SHAPE_FIELDS = ProfiledColumn._fields.index("row_count")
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


class Version(NamedTuple):
    """A table as a profile had it from some time on."""

    profile: str
    #: ``profiled``, ``baselined``, ``accepted`` or ``adopted``.
    event: str
    at: datetime
    table: TableProfile


class History:
    """Only ever appended to."""

    def __init__(self, store: ProfileStore) -> None:
        self.table = store.table.companion("history", HISTORY)

    def latest(self) -> dict[tuple[str, Relation], tuple[int, str]]:
        """The revision and digest of each profile's tables."""
        rows = self.table.fetch(_LATEST)
        return {(profile, Relation(*names)): (revision, digest) for profile, *names, revision, digest in rows}

    def versions(self, profiles: Sequence[str], relations: Collection[Relation] | None = None) -> list[Version]:
        """The oldest of each table first."""
        wanted = exp.true() if relations is None else about(self.table, relations)
        versions = []
        for profile, event, at, *names, kind, listed, version in self.table.fetch(
            _VERSIONS, profiles=profiles, wanted=wanted
        ):
            self.table.check_version(version, FORMAT_VERSION)
            columns = tuple(map(_column, json.loads(listed or "[]")))
            table = TableProfile(Relation(*names), kind, columns, as_utc(at))
            versions.append(Version(profile, event, as_utc(at), table))
        return versions

    def lost_bases(self, profile: str, stored: Collection[Relation]) -> dict[Relation, TableProfile]:
        """The last base of each table that the profile table has lost, although nobody accepted the table's end."""
        legacy = {relation.name for relation in stored if is_unadopted(relation)}
        known = {Relation(*names) for names in self.table.fetch(_BASES, profile=profile)}
        lost = [relation for relation in known.difference(stored) if relation.name.lower() not in legacy]
        return {each.table.relation: each.table for each in self.versions([profile], lost)} if lost else {}

    def is_base(self, profile: str) -> bool:
        """Whether a profile has ever served as a base."""
        return bool(self.table.fetch(_IS_BASE, profile=profile, events=["baselined", "accepted"]))

    def has_profiled(self) -> bool:
        """Whether this connection has ever taken a snapshot."""
        return bool(self.table.fetch(_HAS_PROFILED, connection=self._connection))

    @property
    def _connection(self) -> str:
        return hashlib.sha256(self.table.warehouse.conn_id.encode()).hexdigest()[:32]

    def snapshots(self, profiles: Sequence[str]) -> list[tuple[datetime, str, int]]:
        """The time, profile and number of tables of each."""
        return [(as_utc(at), name, count) for at, name, count in self.table.fetch(_SNAPSHOTS, profiles=profiles)]

    def append(self, versions: Sequence[Version], homes: Mapping[Relation, Relation]) -> Insert:
        """Record the versions that differ from the last of their table, within ``rewrite``.

        :param homes: the tables that the same write renames.
        """
        stored = self.latest() if versions else {}
        latest = {(profile, homes.get(old, old)): last for (profile, old), last in stored.items()}
        # A new table is the same object in two profiles.
        distinct = {id(version.table): version.table for version in versions}
        texts = {key: (_digest(table), _column_list(table)) for key, table in distinct.items()}
        rows = []
        for profile, event, at, table in versions:
            digest, listed = texts[id(table)]
            revision, last_digest = latest.get((profile, table.relation), (0, None))
            # What was there before our first write is history only if nothing else is.
            if digest != last_digest and not (event == "adopted" and revision):
                latest[profile, table.relation] = revision + 1, digest
                shape = (revision + 1, table.kind, listed, digest)
                rows.append((at, profile, event, *table.relation, *shape, None, FORMAT_VERSION))
        return Insert(self.table, rows)

    def note_snapshot(self, profile: str, at: datetime, tables: int) -> Insert:
        """Record that a snapshot was taken."""
        row = {"recorded_at": at, "profile_name": profile, "event": "snapshot", "table_count": tables}
        row |= {"digest": self._connection, "format_version": FORMAT_VERSION}
        return Insert(self.table, [[row.get(name) for name in HISTORY.columns]])


def inherited(profile: str, table: TableProfile, now: datetime) -> Version:
    """Rows that dbt_schema_drift wrote, as the start of a table's history. Their time may be local, or absent."""
    return Version(profile, "adopted", min(table.taken_at or now, now), table)


def _column_list(table: TableProfile) -> str | None:
    return None if table.missing else _json(list(map(_shape, table.columns)))


def _shape(column: ProfiledColumn) -> tuple[Any, ...]:
    return (*column[:_SHAPE_FIELDS], column.details, column.renamed_to)


def _column(fields: list[Any]) -> ProfiledColumn:
    later = dict(zip(("details", "renamed_to"), fields[_SHAPE_FIELDS:], strict=False))
    return ProfiledColumn(*fields[:_SHAPE_FIELDS], **later)


def _digest(table: TableProfile) -> str:
    """Empty details are left out, so that a table has the digest that it had before details were stored."""
    shapes = [_shape(each) if each.details or each.renamed_to else each[:_SHAPE_FIELDS] for each in table.columns]
    return hashlib.sha256(f"{table.kind} {_json(shapes) if shapes else None}".encode()).hexdigest()[:32]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

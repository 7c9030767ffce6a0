"""Read the profile table."""

from collections import defaultdict, namedtuple
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.arguments.drift import MISSING_SUFFIX
from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.profiles import adoption
from airflow_dbt_audit.profiles.contents import TableContents
from airflow_dbt_audit.profiles.history import ProfileHistory, TableVersion
from airflow_dbt_audit.profiles.schema_signature import IndexEntry, signature_sql
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, PROFILES, require_profiles, rows_about
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable

# All columns get plain names, and those that an older table lacks are NULL.
_ROWS = """
SELECT {profile_name} AS profile_name, {database_name} AS database_name, {schema_name} AS schema_name,
  COALESCE({exact_table_name}, LOWER({table_name})) AS table_name, {table_kind} AS table_kind,
  {profile_timestamp} AS taken_at, {format_version} AS format_version, {column_name} AS column_name,
  {data_type} AS data_type, {data_type_category} AS category, {is_nullable} AS is_nullable,
  {parent_column} AS parent_column, {is_retired} AS is_retired, {row_count} AS row_count, {null_count} AS null_count,
  {values_seen_at} AS values_seen_at, {column_details} AS column_details, {renamed_to} AS renamed_to,
  {ordinal_position} AS ordinal_position, {table_contents} AS table_contents
FROM {table}
WHERE {wanted} AND {profile_name} IS NOT NULL AND {table_name} IS NOT NULL AND {column_name} IS NOT NULL
"""
_ProfileRow = namedtuple(
    "_ProfileRow",
    "profile_name database_name schema_name table_name table_kind taken_at format_version column_name data_type "
    "category is_nullable parent_column is_retired row_count null_count values_seen_at column_details renamed_to "
    "ordinal_position table_contents",
)
_READ = "SELECT * FROM {rows} AS r ORDER BY ordinal_position, taken_at, column_name"
_INDEX = """
SELECT profile_name, database_name, schema_name, table_name, MAX(taken_at) AS newest, MAX(format_version) AS highest,
  COUNT(*) - COUNT(format_version) AS unversioned, COUNT(row_count) + COUNT(values_seen_at) AS counts,
  MAX(CASE WHEN null_count = row_count THEN row_count END) AS all_null, MAX(table_kind) AS kind,
  {signature} AS signature, COUNT(table_contents) AS contents
FROM {rows} AS r GROUP BY table_name, profile_name, schema_name, database_name
"""
_TABLES = "SELECT DISTINCT profile_name, database_name, schema_name, table_name FROM {rows} AS r"


class ProfileStore:
    """A store reads one profile table. Each read is one statement, so that it never sees half of a write."""

    def __init__(self, catalog: Catalog, profile_table: str, *, must_exist: bool = False) -> None:
        self.catalog = catalog
        self.table = StoredTable.open(catalog, profile_table, PROFILES)
        self.dialect = self.table.dialect
        if must_exist:
            require_profiles(self.table)

    @cached_property
    def history(self) -> ProfileHistory:
        return ProfileHistory(self.table)

    def create(self) -> None:
        """Create the table and its history, or add the columns that they lack."""
        self.table.create()
        self.history.table.create()

    def label(self, relation: Relation) -> str:
        """Write a stored table's name as people read and type it."""
        return self.catalog.label(relation) if relation.schema else relation.name

    def listing(self, relations: Iterable[Relation]) -> str:
        """List the first few tables for a message."""
        return listing(sorted(map(self.label, relations)))

    def tables(self, *, but: str | None = None) -> dict[str, set[Relation]]:
        """Return the tables under each stored profile name. Those of missing tables end in ``MISSING_SUFFIX``."""
        tables: dict[str, set[Relation]] = defaultdict(set)
        wanted = exp.not_(self.within([but])) if but else None
        for profile, *names in self.table.fetch(_TABLES, rows=self._rows(None, wanted)):
            tables[profile].add(adoption.stored_relation(*names))
        return tables

    def index(self, profiles: Sequence[str]) -> dict[str, dict[Relation, IndexEntry]]:
        """Return what each of the profiles says of each table."""
        index: dict[str, dict[Relation, IndexEntry]] = defaultdict(dict)
        rows = self.table.fetch(_INDEX, rows=self._rows(profiles), signature=signature_sql(self.dialect))
        for profile, *names, taken_at, format_version, unversioned, counts, all_null, kind, signature, contents in rows:
            self.table.check_version(format_version, FORMAT_VERSION)
            index[profile.removesuffix(MISSING_SUFFIX)][adoption.stored_relation(*names)] = IndexEntry(
                taken_at=_utc(taken_at),
                missing=profile.endswith(MISSING_SUFFIX),
                exact=not unversioned,
                counted=bool(counts),
                has_empty_column=bool(all_null),
                kind=kind,
                signature=signature,
                has_contents=bool(contents),
            )
        return index

    def read(
        self, profiles: Sequence[str], relations: Collection[Relation] | str
    ) -> dict[str, dict[Relation, TableProfile]]:
        """Read the given tables, or those with a bare name in any letter case. No ``profiles`` means all."""
        found: dict[str, dict[Relation, TableProfile]] = defaultdict(dict)
        if not relations:
            return found
        wanted = self._named(relations) if isinstance(relations, str) else self.among(relations)
        grouped = defaultdict(list)
        for row in map(_ProfileRow._make, self.table.fetch(_READ, rows=self._rows(profiles, wanted))):
            grouped[row.profile_name, row.database_name, row.schema_name, row.table_name].append(row)
        for (profile, *names), rows in grouped.items():
            table = self._table_profile(adoption.stored_relation(*names), rows, profile.endswith(MISSING_SUFFIX))
            found[profile.removesuffix(MISSING_SUFFIX)][table.relation] = table
        return found

    def adopted_versions(
        self, profiles: Sequence[str], moves: Mapping[Relation, Relation], now: datetime
    ) -> list[TableVersion]:
        """Return what the history has to learn of the tables that get their full name by these moves."""
        return [
            TableVersion.adopted(profile, table._replace(relation=moves[relation]), now)
            for profile, tables in self.read(profiles, adoption.unadopted(moves)).items()
            for relation, table in tables.items()
        ]

    def _table_profile(self, relation: Relation, rows: list[_ProfileRow], missing: bool) -> TableProfile:
        self.table.check_version(max(row.format_version or 0 for row in rows), FORMAT_VERSION)
        taken_at = _utc(max((row.taken_at for row in rows if row.taken_at), default=None))
        # An adopted table has no constraint against a column that is listed twice.
        columns = {(column.parent, column.name): column for column in map(_column, rows)}
        text = rows[0].table_contents
        contents = TableContents.read(text, self.label(relation)) if text else None
        return TableProfile(
            relation, rows[0].table_kind, () if missing else tuple(columns.values()), taken_at, contents
        )

    def _rows(self, profiles: Sequence[str] | None, wanted: exp.Expr | None = None) -> exp.Expr:
        conditions = [self.within(profiles) if profiles else exp.true(), wanted or exp.true()]
        return self.table.template(_ROWS, wanted=exp.and_(*conditions, copy=False))

    def _named(self, name: str) -> exp.Expr:
        condition = "LOWER({table_name}) IN (LOWER({name}), LOWER({lowered}))"
        return self.table.template(condition, name=name, lowered=name.lower())

    def within(self, profiles: Sequence[str]) -> exp.Expr:
        """Build the condition that a row belongs to one of the profiles."""
        names = [name + suffix for name in profiles for suffix in ("", MISSING_SUFFIX)]
        return self.table.template("{profile_name} IN ({names})", names=names)

    def among(self, relations: Collection[Relation]) -> exp.Expr:
        """Build the condition that a row is about one of the tables."""
        bare = adoption.unadopted(relations)
        condition = rows_about(self.table, set(relations) - bare)
        if not bare:
            return condition
        either = "{others} OR ({schema_name} IS NULL AND LOWER({table_name}) IN ({names}))"
        return self.table.template(either, others=condition, names=sorted(relation.name for relation in bare))

    def is_own(self, relation: Relation) -> bool:
        """Tell whether a table is the profile table or one of its companions, which a pattern should not catch."""
        own = self.table.relation
        return relation[:2] == own[:2] and relation.name.lower().split("__staging_")[0] in self._own_names

    @cached_property
    def _own_names(self) -> set[str]:
        companions = map(self.table.companion_relation, ("history", "alerts", "revision"))
        return {relation.name.lower() for relation in (self.table.relation, *companions)}


def _column(row: _ProfileRow) -> ProfiledColumn:
    column = ProfiledColumn(
        name=row.column_name,
        data_type=row.data_type or "",
        category=(row.category or "other").lower(),
        nullable=row.is_nullable,
        parent=row.parent_column,
        retired=bool(row.is_retired),
        row_count=row.row_count,
        null_count=row.null_count,
        values_seen_at=_utc(row.values_seen_at),
        details=row.column_details,
        renamed_to=row.renamed_to,
    )
    return adoption.adopted_column(column) if row.format_version is None else column


def _utc(moment: Any) -> datetime | None:
    return moment and as_utc(moment)

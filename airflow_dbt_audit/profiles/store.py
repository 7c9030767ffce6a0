"""Read the profile table, whether we or dbt_schema_drift wrote its rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.profiles.table_profile import (
    MISSING_SUFFIX,
    ProfiledColumn,
    TableProfile,
    is_unadopted,
    unadopted,
)
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, PROFILES
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Row
from airflow_dbt_audit.warehouse.stored_table import StoredTable

# Plain names for all columns, with NULL for those that an older table lacks.
_ROWS = """
SELECT {profile_name} AS profile_name, {database_name} AS database_name, {schema_name} AS schema_name,
  COALESCE({exact_table_name}, LOWER({table_name})) AS table_name, {table_kind} AS table_kind,
  {profile_timestamp} AS taken_at, {format_version} AS format_version, {column_name} AS column_name,
  {data_type} AS data_type, {data_type_category} AS category, {is_nullable} AS is_nullable,
  {parent_column} AS parent_column, {is_retired} AS is_retired, {row_count} AS row_count, {null_count} AS null_count,
  {values_seen_at} AS values_seen_at, {column_details} AS column_details, {renamed_to} AS renamed_to,
  {ordinal_position} AS ordinal_position
FROM {table}
WHERE {wanted} AND {profile_name} IS NOT NULL AND {table_name} IS NOT NULL AND {column_name} IS NOT NULL
"""
_READ = "SELECT * FROM {rows} AS r ORDER BY ordinal_position, taken_at, column_name"
# One text a table stands for its rows, so that a night without change moves no row per column.
_INDEX = """
SELECT profile_name, database_name, schema_name, table_name, MAX(taken_at) AS newest, MAX(format_version) AS highest,
  COUNT(*) - COUNT(format_version) AS legacy_rows, COUNT(row_count) + COUNT(values_seen_at) AS counts,
  MAX(CASE WHEN null_count = row_count THEN row_count END) AS all_null, MAX(table_kind) AS kind, {outline} AS outline
FROM {rows} AS r GROUP BY table_name, profile_name, schema_name, database_name
"""
_COLUMN_OUTLINE = """
{position}
  || CASE WHEN is_retired THEN 'r' WHEN parent_column IS NOT NULL THEN 'f' WHEN is_nullable THEN 'n' ELSE 'v' END
  || column_name || {between_fields} || data_type || COALESCE(column_details, '?')
"""
_TABLES = "SELECT DISTINCT profile_name, database_name, schema_name, table_name FROM {rows} AS r"
_BETWEEN_FIELDS, _BETWEEN_COLUMNS = "\t", "\n"


class Entry(NamedTuple):
    """A table's place in a profile, without its columns."""

    taken_at: datetime | None
    missing: bool
    legacy: bool
    #: Whether it holds counts of NULLs, or memories of them.
    counted: bool
    has_empty_column: bool
    kind: str | None
    #: Its columns' positions, names, types and flags, in no fixed order.
    outline: str | None

    @property
    def may_be_unread(self) -> bool:
        """Whether it may be a view or the like that could not be read."""
        return self.kind != "table" and any(key in (self.outline or "") for key in ('"broken":', '"denied":'))

    @property
    def has_details(self) -> bool:
        """True only if no column was stored by a release that kept no details."""
        return "?" not in (self.outline or "?")

    def is_like(self, kind: str | None, outline: str | None) -> bool:
        """True only if the table has that very shape; where that is not plain to see, False."""
        if self.legacy or self.kind != kind or not (self.outline and outline):
            return False
        return self.outline == outline or _lines(self.outline) == _lines(outline)


def outline_of(table: TableProfile) -> str:
    """What the index would say of a table once it is stored."""
    return _BETWEEN_COLUMNS.join(
        [
            f"{position}{'f' if column.parent else 'n' if column.nullable else 'v'}"
            f"{column.name}{_BETWEEN_FIELDS}{column.data_type}{'?' if column.details is None else column.details}"
            for position, column in enumerate(table.columns, start=1)
        ]
    )


def _lines(outline: str) -> list[str]:
    return sorted(outline.split(_BETWEEN_COLUMNS))


Index = dict[str, dict[Relation, Entry]]
Profiles = dict[str, dict[Relation, TableProfile]]


class ProfileStore:
    """A profile table. Each read is one statement, so that it never sees half of a write."""

    def __init__(self, catalog: Catalog, profile_table: str) -> None:
        self.catalog = catalog
        self.table = StoredTable.open(catalog, profile_table, PROFILES)
        self.dialect = self.table.dialect

    def label(self, relation: Relation) -> str:
        """A stored table as people read and type it."""
        return relation.name if is_unadopted(relation) else self.catalog.label(relation)

    def tables(self, *, but: str | None = None) -> dict[str, set[Relation]]:
        """The tables under each stored profile name, the names of missing tables' rows included."""
        tables: dict[str, set[Relation]] = defaultdict(set)
        wanted = exp.not_(self.within([but])) if but else None
        for profile, *names in self.table.fetch(_TABLES, rows=self._rows(None, wanted)):
            tables[profile].add(_relation(*names))
        return tables

    def index(self, profiles: Sequence[str]) -> Index:
        """What some profiles say of each table."""
        position = self.dialect.cast(exp.column("ordinal_position"), Kind.TEXT)
        column = self.dialect.template(_COLUMN_OUTLINE, position=position, between_fields=_BETWEEN_FIELDS)
        outlines = exp.GroupConcat(this=column, separator=self.dialect.literal(_BETWEEN_COLUMNS))
        index: Index = defaultdict(dict)
        for row in self.table.fetch(_INDEX, rows=self._rows(profiles), outline=outlines):
            profile, *names, taken_at, version, legacy_rows, counts, all_null, kind, outline = row
            self.table.check_version(version, FORMAT_VERSION)
            entry = Entry(
                taken_at=_utc(taken_at),
                missing=profile.endswith(MISSING_SUFFIX),
                legacy=bool(legacy_rows),
                counted=bool(counts),
                has_empty_column=bool(all_null),
                kind=kind,
                outline=outline,
            )
            index[profile.removesuffix(MISSING_SUFFIX)][_relation(*names)] = entry
        return index

    def read(
        self, profiles: Sequence[str], relations: Collection[Relation] | None = None, *, table_name: str | None = None
    ) -> Profiles:
        """The profiles of all tables, of the given ones, or of those with a bare name in any letter case."""
        found: Profiles = defaultdict(dict)
        if relations is not None and not relations:
            return found
        wanted = exp.true() if relations is None else self.among(relations)
        if table_name is not None:
            named = "LOWER({table_name}) IN (LOWER({name}), LOWER({lowered})) AND {wanted}"
            wanted = self.table.template(named, name=table_name, lowered=table_name.lower(), wanted=wanted)
        grouped: dict[Row, list[Row]] = defaultdict(list)
        for row in self.table.fetch(_READ, rows=self._rows(profiles, wanted)):
            grouped[row[:4]].append(row)
        for (profile, *names), rows in grouped.items():
            table = self._table_profile(_relation(*names), rows, missing=profile.endswith(MISSING_SUFFIX))
            found[profile.removesuffix(MISSING_SUFFIX)][table.relation] = table
        return found

    def _table_profile(self, relation: Relation, rows: list[Row], *, missing: bool) -> TableProfile:
        self.table.check_version(max(row[6] or 0 for row in rows), FORMAT_VERSION)
        taken_at = _utc(max((row[5] for row in rows if row[5]), default=None))
        # dbt_schema_drift has no constraint against a column that is listed twice.
        columns = {(column.parent, column.name): column for column in map(_column, rows)}
        return TableProfile(relation, rows[0][4], () if missing else tuple(columns.values()), taken_at)

    def _rows(self, profiles: Sequence[str] | None, wanted: exp.Expr | None = None) -> exp.Expr:
        conditions = [self.within(profiles) if profiles else exp.true(), wanted or exp.true()]
        return self.table.template(_ROWS, wanted=exp.and_(*conditions, copy=False))

    def within(self, profiles: Sequence[str]) -> exp.Expr:
        """The condition that a row belongs to one of the profiles."""
        names = [name + suffix for name in profiles for suffix in ("", MISSING_SUFFIX)]
        return self.table.template("{profile_name} IN ({names})", names=names)

    def among(self, relations: Collection[Relation]) -> exp.Expr:
        """The condition that a row is about one of the tables."""
        condition = about(self.table, (relation for relation in relations if not is_unadopted(relation)))
        if bare := sorted(relation.name for relation in relations if is_unadopted(relation)):
            legacy = "{adopted} OR ({schema_name} IS NULL AND LOWER({table_name}) IN ({names}))"
            return self.table.template(legacy, adopted=condition, names=bare)
        return condition

    def is_own(self, relation: Relation) -> bool:
        """Whether a table is the profile table or one of its companions, which a pattern should not catch."""
        own = self.table.relation
        return relation[:2] == own[:2] and relation.name.lower().split("__staging_")[0] in self._own_names

    @cached_property
    def _own_names(self) -> set[str]:
        companions = map(self.table.companion_relation, ("history", "alerts", "revision"))
        return {relation.name.lower() for relation in (self.table.relation, *companions)}


def about(table: StoredTable, relations: Iterable[Relation]) -> exp.Expr:
    """The condition that a row's three name columns hold one of the relations."""
    by_schema = defaultdict(list)
    for database, schema, name in sorted(relations):
        by_schema[database, schema].append(name)
    template = "{database_name} = {database} AND {schema_name} = {schema} AND {exact_table_name} IN ({names})"
    conditions = [
        table.template(template, database=database, schema=schema, names=names)
        for (database, schema), names in by_schema.items()
    ]
    return exp.or_(*conditions, copy=False) if conditions else exp.false()


def _relation(database: str | None, schema: str | None, name: str) -> Relation:
    return Relation(database, schema, name) if database and schema else unadopted(name)


def _column(row: Row) -> ProfiledColumn:
    version, name, data_type, category, nullable, parent, retired, rows, nulls, seen_at, details, renamed_to = row[6:18]
    return ProfiledColumn(
        name,
        data_type or "",
        (category or "other").lower(),
        nullable,
        parent,
        bool(retired),
        version is None,
        rows,
        nulls,
        _utc(seen_at),
        details,
        renamed_to,
    )


def _utc(moment: Any) -> datetime | None:
    return moment and as_utc(moment)

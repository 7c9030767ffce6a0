"""Find what Postgres's list of columns leaves out: users' types, collations, grants, partitions and broken views."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation, Table, Unreadable
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader
from airflow_dbt_audit.warehouses.postgres.dialect.types import TYPES

# Only the exceptions come back, so that a plain schema costs no row per column. Collation 100 is the default.
_EXCEPTIONS = """
WITH wanted AS (
  SELECT c.oid, n.nspname, c.relname, c.relkind, c.relispartition, c.relispopulated
  FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname IN ({schemas}) AND {named}
), denied AS MATERIALIZED (
  SELECT * FROM wanted WHERE NOT has_table_privilege(oid, 'SELECT')
)
SELECT w.nspname, w.relname, 'collation', a.attname, CAST(a.attcollation AS TEXT)
FROM wanted AS w JOIN pg_catalog.pg_attribute AS a ON a.attrelid = w.oid
WHERE a.attcollation NOT IN (0, 100) AND a.attnum > 0 AND NOT a.attisdropped
UNION ALL
SELECT d.nspname, d.relname, 'denied', a.attname, NULL
FROM denied AS d JOIN pg_catalog.pg_attribute AS a ON a.attrelid = d.oid
WHERE a.attnum > 0 AND NOT a.attisdropped AND NOT has_column_privilege(d.oid, a.attnum, 'SELECT')
UNION ALL
SELECT w.nspname, w.relname, 'root', n.nspname, CAST(c.relname AS TEXT)
FROM wanted AS w JOIN pg_catalog.pg_class AS c ON c.oid = pg_partition_root(w.oid)
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE w.relispartition OR w.relkind = 'p'
UNION ALL
SELECT nspname, relname, 'unpopulated', NULL, NULL FROM wanted WHERE NOT relispopulated
"""
_MAX_FILTERED_NAMES = 200
# The locale's column has had three names: https://www.postgresql.org/docs/current/catalog-pg-collation.html
_COLLATIONS = """
SELECT CAST(co.oid AS TEXT), co.collname, co.collisdeterministic, COALESCE(
  JSONB_EXTRACT_PATH_TEXT(TO_JSONB(co), 'colllocale'), JSONB_EXTRACT_PATH_TEXT(TO_JSONB(co), 'colliculocale'),
  CAST(co.collcollate AS TEXT)
)
FROM pg_catalog.pg_collation AS co WHERE CAST(co.oid AS TEXT) IN ({oids})
"""
# This gives a row for each field of a row type, each label of an enum, and the type under a domain or range.
_MEMBERS = """
WITH wanted AS MATERIALIZED (
  SELECT t.oid, format_type(t.oid, NULL) AS spelling, t.typtype, t.typrelid, t.typbasetype, t.typtypmod
  FROM pg_catalog.pg_type AS t WHERE t.typtype IN ('c', 'd', 'e', 'r') AND format_type(t.oid, NULL) IN ({names})
)
SELECT w.spelling, 'row', a.attname, format_type(a.atttypid, a.atttypmod), CAST(a.attcollation AS TEXT),
  CAST(a.attnum AS REAL) AS place
FROM wanted AS w JOIN pg_catalog.pg_attribute AS a ON a.attrelid = w.typrelid AND a.attnum > 0 AND NOT a.attisdropped
UNION ALL
SELECT w.spelling, 'enum', e.enumlabel, NULL, NULL, e.enumsortorder
FROM wanted AS w JOIN pg_catalog.pg_enum AS e ON e.enumtypid = w.oid
UNION ALL
SELECT spelling, 'domain', NULL, format_type(typbasetype, typtypmod), NULL, 0 FROM wanted WHERE typtype = 'd'
UNION ALL
SELECT w.spelling, 'range', NULL, format_type(r.rngsubtype, NULL), NULL, 0
FROM wanted AS w JOIN pg_catalog.pg_range AS r ON r.rngtypid = w.oid
ORDER BY place
"""
_NO_COLLATION = (None, "0", "100")
_FOREIGN_TABLES_UNDER_VIEWS = """
WITH RECURSIVE above AS (
  SELECT ftrelid AS reader, ftrelid AS source FROM pg_catalog.pg_foreign_table
  UNION
  SELECT r.ev_class, above.source
  FROM above JOIN pg_catalog.pg_depend AS d
    ON d.refobjid = above.reader AND d.refclassid = CAST('pg_catalog.pg_class' AS REGCLASS)
    AND d.classid = CAST('pg_catalog.pg_rewrite' AS REGCLASS)
  JOIN pg_catalog.pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_catalog.pg_class AS v ON v.oid = r.ev_class AND v.relkind = 'v'
)
SELECT vn.nspname, v.relname, fn.nspname, f.relname
FROM above JOIN pg_catalog.pg_class AS v ON v.oid = above.reader AND v.relkind = 'v'
JOIN pg_catalog.pg_namespace AS vn ON vn.oid = v.relnamespace
JOIN pg_catalog.pg_class AS f ON f.oid = above.source JOIN pg_catalog.pg_namespace AS fn ON fn.oid = f.relnamespace
WHERE has_table_privilege(f.oid, 'SELECT') AND has_schema_privilege(fn.oid, 'USAGE')
"""
# Postgres checks grants and materialized views before the first row, but asks a foreign server only for a row.
_PROBE = "SELECT COUNT(q.*) FROM (SELECT {columns} FROM {table} AS t LIMIT {rows}) AS q"
_NOT_POPULATED = Unreadable("the materialized view has not been populated")


class _Member(NamedTuple):
    sort: str
    name: str
    type: str
    collation: str | None


def detailed(builder: SqlBuilder, tables: Sequence[Table], reader: CatalogReader) -> list[Table]:
    """Return the tables of one database, with each user's type resolved and each exception noted."""
    names = sorted({table.relation.name for table in tables})
    few = len(names) <= _MAX_FILTERED_NAMES
    query = builder.sql(
        _EXCEPTIONS,
        schemas=sorted({table.relation.schema for table in tables}),
        named=builder.template("c.relname IN ({names})", names=names) if few else True,
    )
    exceptions: dict[tuple[str, ...], dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for schema, table, sort, key, value in reader.fetch(query):
        exceptions[schema, table][sort][key] = value
    spellings = {column.type.sql for table in tables for column in table.columns}
    types = _UserTypes(builder, reader, spellings, (each["collation"].values() for each in exceptions.values()))
    return [
        _detailed(table, exceptions[table.relation[1:]], types)
        if table.relation[1:] in exceptions or (types.members and types.occur_in(table))
        else table
        for table in tables
    ]


class _UserTypes:
    """This looks up the types and collations that some columns refer to by name, to any depth."""

    def __init__(
        self, builder: SqlBuilder, reader: CatalogReader, spellings: Iterable[str], collations: Iterable[Iterable[str]]
    ) -> None:
        self.members: dict[str, list[_Member]] = {}
        asked: set[str] = set()
        while names := _named(spellings) - asked:
            asked |= names
            rows = reader.fetch(builder.sql(_MEMBERS, names=sorted(names)))
            for spelling, *member, _ in rows:
                self.members.setdefault(spelling, []).append(_Member(*member))
            spellings = [row[3] for row in rows if row[3]]
        oids = {member.collation for own in self.members.values() for member in own}.union(*collations)
        wanted = [oid for oid in oids if oid not in _NO_COLLATION]
        rows = reader.fetch(builder.sql(_COLLATIONS, oids=wanted)) if wanted else []
        self._collations = {oid: _collation(*facts) for oid, *facts in rows}

    def occur_in(self, table: Table) -> bool:
        return any(column.type.innermost.sql in self.members for column in table.columns)

    def resolved(self, spelling: str, collation: str | None = None) -> ColumnType:
        found = self._resolved(TYPES(spelling))
        return replace(
            found,
            collation=self._collations.get(collation, found.collation),
            listed_as=None if found.sql == spelling else spelling,
        )

    def _resolved(self, listed: ColumnType) -> ColumnType:
        if listed.element:
            element = self._resolved(listed.element)
            return replace(listed, element=element, sql=f"{element.sql}[]")
        if listed.kind is not Kind.OTHER or not (members := self.members.get(listed.sql)):
            return listed
        match members[0].sort:
            case "domain":
                return self._resolved(TYPES(members[0].type))
            case "range":
                return replace(listed, definition=f"range({members[0].type})")
            case "enum":
                labels = (member.name.replace("'", "''") for member in members)
                return replace(listed, definition="enum('" + "', '".join(labels) + "')")
        fields = tuple((member.name, self.resolved(member.type, member.collation)) for member in members)
        return replace(listed, kind=Kind.STRUCT, fields=fields)


def _named(spellings: Iterable[str]) -> set[str]:
    innermost = (TYPES(spelling).innermost for spelling in spellings)
    return {each.sql for each in innermost if each.kind is Kind.OTHER}


def _collation(name: str, deterministic: bool, locale: str | None) -> str:
    """Spell a collation with its rules, since its name may stay while it is created anew with other rules."""
    rules = [rule for rule in (locale, None if deterministic else "nondeterministic") if rule and rule != name]
    return f"{name} ({', '.join(rules)})" if rules else name


def _detailed(table: Table, exceptions: dict[str, dict[str, str]], types: _UserTypes) -> Table:
    root = next((Relation(table.relation.database, *names) for names in exceptions["root"].items()), None)
    collations = exceptions["collation"]
    return replace(
        table,
        columns=tuple(
            column._replace(type=types.resolved(column.type.sql, collations.get(column.name)))
            if column.name in collations or column.type.innermost.sql in types.members
            else column
            for column in table.columns
        ),
        denied_columns=frozenset(exceptions["denied"]),
        partitioned=root == table.relation,
        partition_of=None if root == table.relation else root,
        unreadable=_NOT_POPULATED if exceptions["unpopulated"] else None,
    )


def probes(builder: SqlBuilder, tables: Sequence[Table], reader: CatalogReader) -> dict[Relation, list[str]]:
    """A view is read for no rows, and a foreign table, also one under a view, for one."""
    queries: dict[Relation, list[str]] = {}
    for table in (table for table in tables if table.kind in ("view", "external table")):
        if granted := [column.name for column in table.columns if column.name not in table.denied_columns]:
            columns = [builder.column(name, "t") for name in granted] if table.denied_columns else builder.template("*")
            rows = int(table.kind != "view")
            queries[table.relation] = [builder.sql(_PROBE, columns=columns, table=table.relation, rows=rows)]
    database = next((relation.database for relation in queries), "")
    for row in reader.fetch(_FOREIGN_TABLES_UNDER_VIEWS) if queries else ():
        if (view := Relation(database, *row[:2])) in queries:
            queries[view].append(builder.sql(_PROBE, columns=1, table=Relation(database, *row[2:]), rows=1))
    return queries

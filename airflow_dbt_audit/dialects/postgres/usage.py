"""Postgres keeps no query log, only the counters of pg_stat_statements, and its catalog has no ages."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.dialects.builder import SqlBuilder
from airflow_dbt_audit.dialects.usage import CountersSql, Look, UsageSql

_VIEWS = """
SELECT CAST(current_database() AS TEXT), n.nspname, c.relname, pg_get_viewdef(c.oid)
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
_RELATIVES = """
WITH RECURSIVE links AS (
  SELECT inhrelid AS near, inhparent AS far, TRUE AS is_up FROM pg_catalog.pg_inherits
  UNION ALL SELECT inhparent, inhrelid, FALSE FROM pg_catalog.pg_inherits
), line AS (
  SELECT links.far, links.is_up, quote_ident(n.nspname) || '.' || quote_ident(c.relname) AS model
  FROM links JOIN pg_catalog.pg_class AS c ON c.oid = links.near
  JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
  WHERE n.nspname IN ({schemas}) AND c.relname IN ({names})
  UNION SELECT links.far, links.is_up, line.model
  FROM line JOIN links ON links.near = line.far AND links.is_up = line.is_up
)
SELECT CAST(current_database() AS TEXT), n.nspname, c.relname,
  string_agg('SELECT ' || COALESCE(a.names, '1') || ' FROM ' || line.model, ' UNION ALL ')
FROM line JOIN pg_catalog.pg_class AS c ON c.oid = line.far
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
CROSS JOIN LATERAL (
  SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS names FROM pg_catalog.pg_attribute
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
) AS a
GROUP BY 2, 3
"""
_FUNCTIONS = """
SELECT CAST(current_database() AS TEXT), n.nspname, p.proname, COALESCE(pg_get_function_sqlbody(p.oid), p.prosrc)
FROM pg_catalog.pg_proc AS p JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace
JOIN pg_catalog.pg_language AS l ON l.oid = p.prolang AND l.lanname NOT IN ('c', 'internal')
WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT EXISTS (
  SELECT 1 FROM pg_catalog.pg_depend AS d WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
)
"""
_POLICIES = """
SELECT CAST(current_database() AS TEXT), schemaname, tablename, qual FROM pg_catalog.pg_policies WHERE qual IS NOT NULL
"""
_SIZES = """
SELECT n.nspname, c.relname, pg_total_relation_size(c.oid)
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm') AND n.nspname IN ({schemas})
"""
# From version 18 a statement's id follows the table's bare name, so dev.orders and mart.orders share an entry.
_STATE = """
SELECT clock_timestamp(), i.stats_reset, i.dealloc,
  current_setting('pg_stat_statements.track') <> 'none' AND current_setting('compute_query_id') <> 'off',
  CAST(current_setting('server_version_num') AS INT) >= 180000
FROM {schema}.pg_stat_statements_info AS i
"""
# Statements that set up roles and servers keep their passwords in the text, and read no table.
_COUNTS = """
SELECT COALESCE(CAST(r.rolname AS TEXT), CAST(s.userid AS TEXT)), CAST(d.datname AS TEXT), CAST(s.queryid AS TEXT),
  MIN(s.query), SUM(s.calls)
FROM {schema}.pg_stat_statements AS s
JOIN pg_catalog.pg_database AS d ON d.oid = s.dbid AND d.datname = current_database()
LEFT JOIN pg_catalog.pg_roles AS r ON r.oid = s.userid
WHERE COALESCE(s.query, '') !~* {secret}
GROUP BY 1, 2, 3
"""
_SECRET = r"^(\s|/\*[^*]*\*/|--[^\n]*\n)*(create|alter)\s+(role|user|group|server|subscription)\s"
_UNCOUNTED_USERS = """
SELECT CAST(r.rolname AS TEXT)
FROM pg_catalog.pg_db_role_setting AS s JOIN pg_catalog.pg_roles AS r ON r.oid = s.setrole
WHERE s.setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
  AND LOWER(array_to_string(s.setconfig, ',')) ~ 'pg_stat_statements[.]track=none|compute_query_id=off'
"""


class StatStatementsSql(CountersSql):
    """The extension pg_stat_statements, on Postgres 14 or later."""

    name = "pg_stat_statements"
    set_up = (
        "On Postgres 14 or later, add pg_stat_statements to shared_preload_libraries, restart the server, and run "
        "CREATE EXTENSION pg_stat_statements (or ALTER EXTENSION pg_stat_statements UPDATE) in this database."
    )
    grant = "Run GRANT pg_read_all_stats TO the connection's role."
    location = """
    SELECT n.nspname FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_extension AS e ON e.extnamespace = n.oid AND e.extname = 'pg_stat_statements'
    WHERE c.relname = 'pg_stat_statements_info' AND current_setting('pg_stat_statements.max', true) IS NOT NULL
    """

    def state(self, schema: str) -> str:
        return self.builder.sql(_STATE, schema=self.builder.identifier(schema))

    def counts(self, schema: str) -> str:
        return self.builder.sql(_COUNTS, schema=self.builder.identifier(schema), secret=_SECRET)

    def uncounted_users(self) -> str:
        return _UNCOUNTED_USERS


class PostgresUsageSql(UsageSql):
    """Reads a log table, or the snapshots of pg_stat_statements."""

    views_follow_search_path = True
    # Its regular expressions slow down with each alternative, to a millisecond a row at a few hundred.
    max_keywords = 10

    def __init__(self, builder: SqlBuilder) -> None:
        super().__init__(builder)
        self.counters = StatStatementsSql(builder)

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        # EXTRACT, which sqlglot would write, computes in slow decimals. A double keeps the microsecond until 2106.
        seconds = exp.Anonymous(this="DATE_PART", expressions=[self.builder.literal("epoch"), column])
        return self.builder.template("CAST({seconds} * 1000000 AS BIGINT)", seconds=seconds)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("{text} ~ {pattern}", text=text, pattern=pattern)

    def views(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        return [_VIEWS]

    def relatives(self, tables: Mapping[str, Sequence[str]]) -> list[str]:
        names = sorted({name for each in tables.values() for name in each})
        return [self.builder.sql(_RELATIVES, schemas=list(tables), names=names)]

    def functions(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        return [_FUNCTIONS]

    def policies(self) -> list[str]:
        return [_POLICIES]

    def sizes(self, database: str, tables: Mapping[str, Sequence[str]], look: Look) -> list[str]:
        return [self.builder.sql(_SIZES, schemas=list(tables))]

"""The counters of pg_stat_statements and of table scans, and the settings that decide what the server logs."""

from datetime import datetime

from airflow_dbt_audit.warehouse.dialect.usage_server import CountersSql, ServerLogSql

# From version 18 a statement's id follows each table's alias or bare name, and no longer the table itself:
# https://www.postgresql.org/docs/18/release-18.html
_STATE = """
SELECT clock_timestamp(), i.stats_reset, i.dealloc,
  current_setting('pg_stat_statements.track') <> 'none'
    AND COALESCE(current_setting('compute_query_id', TRUE), 'on') <> 'off',
  CAST(current_setting('server_version_num') AS INT) >= 180000
FROM {info} AS i
"""
# Version 13 has no pg_stat_statements_info. It evicts a twentieth of the entries, and only once it has no room.
_INFO_BEFORE_14 = """
SELECT CAST(NULL AS TIMESTAMPTZ) AS stats_reset,
  CASE WHEN COUNT(*) < 0.85 * CAST(current_setting('pg_stat_statements.max') AS INT) THEN 0 END AS dealloc
FROM {schema}.pg_stat_statements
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
# A role's setting for this database goes before its general one, and that before the database's.
_ROLE_SETTINGS = """
SELECT DISTINCT ON (s.setrole, 2) s.setrole, LOWER(split_part(item, '=', 1)) AS name,
  LOWER(split_part(item, '=', 2)) AS setting
FROM pg_catalog.pg_db_role_setting AS s, unnest(s.setconfig) AS item
WHERE s.setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
ORDER BY s.setrole, 2, s.setdatabase DESC
"""
_TURNED_OFF = f"""
SELECT CAST(r.rolname AS TEXT), s.name, s.setting
FROM ({_ROLE_SETTINGS}) AS s LEFT JOIN pg_catalog.pg_roles AS r ON r.oid = s.setrole
WHERE s.name IN ('pg_stat_statements.track', 'pg_stat_statements.track_utility', 'compute_query_id', 'track_counts')
  AND s.setting IN ('none', 'off', 'of', 'false', 'f', 'no', 'n', '0')
UNION
SELECT NULL, name, setting FROM pg_catalog.pg_settings
WHERE name IN ('pg_stat_statements.track_utility', 'track_counts') AND setting = 'off'
  AND source NOT IN ('user', 'database user')
ORDER BY 1, 2
"""
_IS_USERS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
# A scan by ctid or of a sample is not counted as a scan, but its rows are.
# https://www.postgresql.org/docs/current/monitoring-stats.html#MONITORING-PG-STAT-ALL-TABLES-VIEW
_SCANS = f"""
SELECT CAST(c.oid AS BIGINT), n.nspname, c.relname,
  CASE WHEN c.relkind IN ('r', 'm')
    THEN s.seq_scan + s.seq_tup_read + COALESCE(s.idx_scan, 0) + pg_stat_get_tuples_fetched(c.oid) END
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_stat_all_tables AS s ON s.relid = c.oid
WHERE c.relkind IN ('r', 'm', 'p', 'v', 'f') AND {_IS_USERS}
"""
_LINKS = """
SELECT CAST(r.ev_class AS BIGINT), CAST(d.refobjid AS BIGINT)
FROM pg_catalog.pg_rewrite AS r JOIN pg_catalog.pg_depend AS d ON d.classid = r.tableoid AND d.objid = r.oid
WHERE d.refclassid = CAST('pg_catalog.pg_class' AS regclass) AND d.refobjid <> r.ev_class
UNION SELECT CAST(inhparent AS BIGINT), CAST(inhrelid AS BIGINT) FROM pg_catalog.pg_inherits
"""
# A session that falls idle reports its scans within ten seconds. Other roles' times may be hidden.
_SECONDS_TO_REPORT = """
SELECT MAX({most} - GREATEST(0, date_part('epoch', clock_timestamp() - LEAST(state_change, {moment}))))
FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
  AND COALESCE(backend_start < {moment}, TRUE)
"""
_REPORTS_WITHIN = 11
# Where our own role has a setting, the server's cannot be seen, and is taken to be the default.
_LOGGED_ROLES = f"""
WITH own AS ({_ROLE_SETTINGS}), effective AS (
  SELECT r.rolname, p.name, COALESCE(
    (SELECT setting FROM own WHERE own.name = p.name AND setrole IN (0, r.oid) ORDER BY setrole DESC LIMIT 1),
    CASE WHEN p.source IN ('user', 'database user', 'client', 'session') THEN p.boot_val ELSE p.setting END
  ) AS setting
  FROM pg_catalog.pg_roles AS r, pg_catalog.pg_settings AS p
  WHERE r.rolcanlogin AND has_database_privilege(r.oid, current_database(), 'CONNECT') AND p.name ~ '^log_'
)
SELECT CAST(rolname AS TEXT),
  bool_or(name = 'log_statement' AND setting = 'all' OR name = 'log_min_duration_statement' AND setting ~ '^0 *[a-z]*$')
    AND NOT bool_or(name = 'log_min_messages' AND setting IN ('fatal', 'panic')),
  bool_or(name = 'log_min_duration_sample' AND setting !~ '^-'
    OR name = 'log_transaction_sample_rate' AND setting <> '0')
FROM effective GROUP BY 1 ORDER BY 1
"""


class StatStatementsSql(CountersSql):
    """The extension pg_stat_statements: https://www.postgresql.org/docs/current/pgstatstatements.html"""

    name = "pg_stat_statements"
    set_up = (
        "Add pg_stat_statements to shared_preload_libraries, restart the server, and run "
        "CREATE EXTENSION pg_stat_statements in this database."
    )
    grant = "Run GRANT pg_read_all_stats TO the connection's role."
    location = """
    SELECT n.nspname, EXISTS (
      SELECT 1 FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relname = 'pg_stat_statements_info'
    )
    FROM pg_catalog.pg_extension AS e JOIN pg_catalog.pg_namespace AS n ON n.oid = e.extnamespace
    WHERE e.extname = 'pg_stat_statements' AND current_setting('pg_stat_statements.max', true) IS NOT NULL
    """
    turned_off = _TURNED_OFF
    scans = _SCANS
    links = _LINKS
    scans_reset = """
    SELECT COALESCE(CAST(date_part('epoch', stats_reset) AS TEXT), '')
    FROM pg_catalog.pg_stat_database WHERE datname = current_database()
    """

    def state(self, schema: str, tells_resets: bool) -> str:
        info = "SELECT * FROM {schema}.pg_stat_statements_info" if tells_resets else _INFO_BEFORE_14
        return self.builder.sql(_STATE, info=self.builder.template(info, schema=self.builder.identifier(schema)))

    def counts(self, schema: str) -> str:
        return self.builder.sql(_COUNTS, schema=self.builder.identifier(schema), secret=_SECRET)

    def seconds_to_report(self, moment: datetime) -> str:
        return self.builder.sql(_SECONDS_TO_REPORT, most=_REPORTS_WITHIN, moment=moment)


class PostgresServerLogSql(ServerLogSql):
    """https://www.postgresql.org/docs/current/runtime-config-logging.html"""

    roles = _LOGGED_ROLES
    zones = "SELECT abbrev, date_part('epoch', utc_offset) FROM pg_catalog.pg_timezone_abbrevs"
    log_zone = "SELECT current_setting('log_timezone')"

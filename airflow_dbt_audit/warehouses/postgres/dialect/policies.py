"""Find Postgres's masks and row-level security: https://www.postgresql.org/docs/current/ddl-rowsecurity.html"""

from airflow_dbt_audit.warehouse.dialect.builder import DialectPart

#: This tells whether any table has row-level security or is foreign, and whether PostgreSQL Anonymizer masks the role.
#: https://access.crunchydata.com/documentation/postgresql-anonymizer/latest/dynamic_masking
ANY_POLICIES = """
SELECT EXISTS (SELECT 1 FROM pg_catalog.pg_class WHERE relrowsecurity OR relkind = 'f'), EXISTS (
  SELECT 1 FROM pg_catalog.pg_shseclabel AS l JOIN pg_catalog.pg_roles AS r ON r.oid = l.objoid
  WHERE r.rolname = current_user AND l.label ~* '^ *MASKED *$'
)
"""
#: This gives the schema, table and column of each masking rule on what this transaction has read.
MASKED_AND_READ = """
SELECT DISTINCT n.nspname, c.relname, a.attname FROM pg_catalog.pg_seclabel AS l
JOIN pg_catalog.pg_class AS c ON c.oid = l.objoid AND l.classoid = c.tableoid
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum = l.objsubid
WHERE l.label ~* '^ *MASKED' AND c.oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid())
ORDER BY 1, 2, 3
"""
#: With this, the server refuses every statement to which it would apply a policy.
REFUSE_POLICIES = "SET LOCAL row_security = off"

# What these read shows only when they run. A plan writes an operator without its function's name.
_CALLS_FUNCTIONS = r"""
SELECT 1 FROM pg_catalog.pg_proc AS p
JOIN pg_catalog.pg_language AS l ON l.oid = p.prolang
JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace
LEFT JOIN pg_catalog.pg_operator AS o ON o.oprcode = p.oid
WHERE (
    l.lanname NOT IN ('c', 'internal') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    OR p.proname ~ '^(crosstab\d?|connectby|(query|table|schema|database)_to_xml)$'
  )
  AND (POSITION(quote_ident(p.proname) || '(' IN {plan}) > 0 OR POSITION(' ' || o.oprname || ' ' IN {plan}) > 0)
LIMIT 1
"""
# The transaction's locks tell which tables a statement reached, through whatever views and functions. A table is read
# as the session's role, or as the owner of a view or of a SECURITY DEFINER function. It is in full view of a role that
# is exempt, or that has a permissive policy USING (true) and no restrictive one.
_SECURED_AND_READ = """
WITH locked AS (
  SELECT c.* FROM pg_catalog.pg_class AS c
  WHERE c.oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid())
), readers AS (
  SELECT r.oid, r.rolsuper OR r.rolbypassrls AS is_exempt FROM pg_catalog.pg_roles AS r
  WHERE r.rolname = current_user OR r.oid IN (SELECT relowner FROM locked WHERE relkind = 'v')
    OR {calls_functions} AND r.oid IN (SELECT proowner FROM pg_catalog.pg_proc WHERE prosecdef)
), applying AS (
  SELECT p.polrelid, r.oid AS reader, p.polname, p.polpermissive, pg_get_expr(p.polqual, p.polrelid) = 'true' AS is_open
  FROM pg_catalog.pg_policy AS p CROSS JOIN readers AS r
  WHERE p.polcmd IN ('r', '*') AND p.polqual IS NOT NULL AND EXISTS (
    SELECT 1 FROM UNNEST(p.polroles) AS named (role_id)
    WHERE CASE WHEN role_id = 0 THEN TRUE ELSE pg_has_role(r.oid, role_id, 'USAGE') END
  )
), limited AS (
  SELECT c.relnamespace, c.relname, c.oid AS table_id, r.oid AS reader
  FROM locked AS c CROSS JOIN readers AS r
  WHERE c.relrowsecurity AND NOT r.is_exempt AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE'))
    AND NOT (
      SELECT COALESCE(BOOL_OR(a.polpermissive AND a.is_open) AND BOOL_AND(a.polpermissive OR a.is_open), FALSE)
      FROM applying AS a WHERE a.polrelid = c.oid AND a.reader = r.oid
    )
)
SELECT DISTINCT n.nspname, t.relname, a.polname
FROM limited AS t JOIN pg_catalog.pg_namespace AS n ON n.oid = t.relnamespace
LEFT JOIN applying AS a ON a.polrelid = t.table_id AND a.reader = t.reader
ORDER BY 1, 2, 3
"""


class PostgresPoliciesSql(DialectPart):
    """The planner applies policies, so a plan shows them without a row being read."""

    def explain(self, query: str, *, run: bool = False) -> str:
        """Plan a query, or also run it and drop its rows."""
        return f"EXPLAIN ({'ANALYZE, TIMING OFF' if run else 'VERBOSE'}, COSTS OFF) {query}"

    def calls_functions(self, plan: str) -> str:
        """Build a query that has a row if a plan calls a function that may read tables."""
        return self.builder.sql(_CALLS_FUNCTIONS, plan=plan)

    def secured_and_read(self, *, calls_functions: bool) -> str:
        """Select the schema, table and policy of whatever this transaction has read, and perhaps not in full."""
        return self.builder.sql(_SECURED_AND_READ, calls_functions=calls_functions)

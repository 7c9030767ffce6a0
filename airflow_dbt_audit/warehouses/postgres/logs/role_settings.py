"""A role or a database may override the server's settings.

https://www.postgresql.org/docs/current/catalog-pg-db-role-setting.html
"""

# A role's setting for this database goes before its general one, and that before the database's.
ROLE_SETTINGS = """
SELECT DISTINCT ON (s.setrole, 2) s.setrole, LOWER(split_part(item, '=', 1)) AS name,
  LOWER(split_part(item, '=', 2)) AS setting
FROM pg_catalog.pg_db_role_setting AS s, unnest(s.setconfig) AS item
WHERE s.setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
ORDER BY s.setrole, 2, s.setdatabase DESC
"""

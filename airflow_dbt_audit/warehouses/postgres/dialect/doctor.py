"""Postgres tells every right from its catalog: https://www.postgresql.org/docs/current/functions-info.html"""

from collections.abc import Sequence

from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.doctor import DoctorSql, Probe, Right, Role, materialized_views

_ON_SCHEMA = "SELECT has_schema_privilege(CAST({schema} AS TEXT), {privilege})"
_ON_DATABASE = "SELECT has_database_privilege(current_database(), 'CREATE')"
_FOR_EVERY_TABLE = """
SELECT COALESCE(BOOL_AND({condition}), TRUE) FROM pg_catalog.pg_class AS c
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = {schema} AND c.relkind IN ({kinds})
"""
_MAY_SELECT = "has_table_privilege(c.oid, 'SELECT')"
_MAY_CHANGE = f"{_MAY_SELECT} AND " + " AND ".join(
    f"has_table_privilege(c.oid, '{privilege}')" for privilege in ("INSERT", "UPDATE", "DELETE")
)
_IS_WRITABLE = "SELECT current_setting('transaction_read_only') = 'off'"
_HAS_COUNTERS = "SELECT COUNT(*) > 0 FROM pg_catalog.pg_extension WHERE extname = 'pg_stat_statements'"
_SEES_OTHERS = "SELECT pg_has_role('pg_read_all_stats', 'USAGE')"
_IS_COUNTING = """
SELECT COUNT(*) > 0 FROM pg_catalog.pg_settings WHERE name = 'pg_stat_statements.track' AND setting <> 'none'
"""
_MATERIALIZED_VIEWS = """
SELECT COUNT(*), COUNT(CASE WHEN pg_get_viewdef(oid) IS NULL THEN 1 END) FROM pg_catalog.pg_class WHERE relkind = 'm'
"""


class PostgresDoctorSql(DoctorSql):
    """One query checks a right on all tables of a schema."""

    who = "SELECT current_setting('server_version'), CAST(current_user AS TEXT)"
    most_schemas = 200
    literals = {  # noqa: RUF012
        Kind.BINARY: "DECODE({value}, 'hex')",
        Kind.INTERVAL: "CAST({value} || ' hours' AS INTERVAL)",
        Kind.UUID: "CAST({value} AS UUID)",
        Kind.ARRAY: "ARRAY[1, CAST({value} AS BIGINT)]",
        # A row type would have to be created.
        Kind.STRUCT: None,
    }

    def to_list(self, role: Role, schema: str) -> list[Right]:
        return [self._on_schema(role, schema, "USAGE", f"use the schema {schema}")]

    def to_read(self, role: Role, schema: str, tables: Sequence[Table]) -> list[Right]:
        return [
            *self.to_list(role, schema),
            Right(f"read every table in {schema}", self._every(schema, _MAY_SELECT), self.read_grant(role, schema)),
            Right(
                f"read past the row policies in {schema}",
                self._every(schema, "NOT row_security_active(c.oid)"),
                f"ALTER ROLE {self.quoted(role.name)} BYPASSRLS;",
                is_optional=True,
            ),
        ]

    def read_grant(self, role: Role, schema: str) -> str:
        return f"GRANT SELECT ON ALL TABLES IN SCHEMA {self.quoted(schema)} TO {self.quoted(role.name)};"

    def to_write(self, role: Role, schema: str, *, exists: bool) -> list[Right]:
        name = self.quoted(role.name)
        writable = Right(
            "write on this server", _IS_WRITABLE, "Connect to the primary, with default_transaction_read_only off."
        )
        if not exists:
            grant = f"GRANT CREATE ON DATABASE {self.quoted(role.database)} TO {name};"
            return [writable, Right(f"create the schema {schema}", _ON_DATABASE, grant)]
        return [
            writable,
            *self.to_list(role, schema),
            self._on_schema(role, schema, "CREATE", f"create tables in {schema}"),
            Right(
                f"change every table that is already in {schema}",
                self._every(schema, _MAY_CHANGE, kinds="rp"),
                f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {self.quoted(schema)} TO {name};",
                is_optional=True,
            ),
        ]

    def to_read_log(self, role: Role, region: str | None) -> list[Right]:
        preload = "Add pg_stat_statements to shared_preload_libraries, with pg_stat_statements.track on, and restart."
        return [
            Right("rely on the server to count statements", _IS_COUNTING, preload),
            Right("read pg_stat_statements", _HAS_COUNTERS, "CREATE EXTENSION pg_stat_statements;"),
            Right("see other roles' statements", _SEES_OTHERS, f"GRANT pg_read_all_stats TO {self.quoted(role.name)};"),
        ]

    def probes(self, role: Role, region: str | None) -> list[Probe]:
        return [materialized_views(_MATERIALIZED_VIEWS, "Run this again when none is being dropped.")]

    def _on_schema(self, role: Role, schema: str, privilege: str, what: str) -> Right:
        grant = f"GRANT {privilege} ON SCHEMA {self.quoted(schema)} TO {self.quoted(role.name)};"
        return Right(what, self.builder.sql(_ON_SCHEMA, schema=schema, privilege=privilege), grant)

    def _every(self, schema: str, condition: str, kinds: str = "rpvmf") -> str:
        met = self.builder.template(condition)
        return self.builder.sql(_FOR_EVERY_TABLE, condition=met, schema=schema, kinds=list(kinds))

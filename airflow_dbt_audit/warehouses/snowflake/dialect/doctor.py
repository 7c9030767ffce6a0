"""Check Snowflake's rights: https://docs.snowflake.com/en/user-guide/security-access-control-privileges"""

from sqlglot import exp

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.doctor import (
    DoctorSql,
    Probe,
    Right,
    Role,
    background_jobs,
    materialized_views,
)

# https://docs.snowflake.com/en/sql-reference/sql/show-grants
# https://docs.snowflake.com/en/sql-reference/operators-flow
_HOLDS = """
SELECT COUNT(*) > 0 FROM $1 WHERE "privilege" IN ('OWNERSHIP', {privilege}) AND IS_ROLE_IN_SESSION("grantee_name")
"""
#: Each view of ACCOUNT_USAGE has here the database role that shows it, and whether usage works without it.
#: https://docs.snowflake.com/en/sql-reference/account-usage
_ACCOUNT_USAGE = {
    "QUERY_HISTORY": ("GOVERNANCE_VIEWER", False),
    "ACCESS_HISTORY": ("GOVERNANCE_VIEWER", True),
    "VIEWS": ("OBJECT_VIEWER", True),
}
# https://docs.snowflake.com/en/sql-reference/sql/show-materialized-views
_MATERIALIZED_VIEWS = """
SHOW MATERIALIZED VIEWS IN ACCOUNT ->>
SELECT COUNT(*) AS found, COUNT(CASE WHEN COALESCE("text", '') = '' THEN 1 END) AS flagged FROM $1
"""
_BACKGROUND_JOBS = """
SELECT COUNT(*) AS found, COUNT(CASE WHEN query_type = 'SELECT' THEN 1 END) AS flagged
FROM SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY
WHERE start_time > DATEADD(DAY, -7, CURRENT_TIMESTAMP()) AND user_name = 'SYSTEM'
"""


class SnowflakeDoctorSql(DoctorSql):
    """SHOW GRANTS tells the rights to write, and the rights to read are tried."""

    who = "SELECT CURRENT_VERSION() AS server_version, CURRENT_ROLE() AS role_name"
    literals = {  # noqa: RUF012
        Kind.BINARY: "HEX_DECODE_BINARY({value})",
        Kind.JSON: "PARSE_JSON({value})",
        Kind.ARRAY: "CAST(PARSE_JSON('[1, ' || {value} || ']') AS ARRAY)",
        Kind.STRUCT: """CAST(PARSE_JSON('{"n": ' || {value} || '}') AS OBJECT)""",
        Kind.INTERVAL: None,
        Kind.UUID: None,
    }

    def read_grant(self, role: Role, schema: str) -> str:
        where, to = f"SCHEMA {self.quoted(role.database, schema)}", f"TO ROLE {self.quoted(role.name)};"
        objects = (f"{when} {kind}" for when in ("ALL", "FUTURE") for kind in ("TABLES", "VIEWS", "DYNAMIC TABLES"))
        usable = (f"GRANT USAGE ON {each} {to}" for each in (f"DATABASE {self.quoted(role.database)}", where))
        return " ".join([*usable, *(f"GRANT SELECT ON {each} IN {where} {to}" for each in objects)])

    def to_write(self, role: Role, schema: str, *, exists: bool) -> list[Right]:
        if exists:
            where = f"SCHEMA {self.quoted(role.database, schema)}"
            return [self._holds(role, "CREATE TABLE", where, f"create tables in {schema}")]
        return [
            self._holds(role, "CREATE SCHEMA", f"DATABASE {self.quoted(role.database)}", f"create the schema {schema}")
        ]

    def _holds(self, role: Role, privilege: str, where: str, what: str) -> Right:
        query = f"SHOW GRANTS ON {where} ->> {self.builder.sql(_HOLDS, privilege=privilege)}"
        return Right(what, query, f"GRANT {privilege} ON {where} TO ROLE {self.quoted(role.name)};")

    def to_read_log(self, role: Role, region: str | None) -> list[Right]:
        return [
            Right(
                f"read ACCOUNT_USAGE.{view}",
                self.builder.sql("SELECT * FROM {view}", view=exp.table_(view, "ACCOUNT_USAGE", "SNOWFLAKE")),
                f"GRANT DATABASE ROLE SNOWFLAKE.{viewer} TO ROLE {self.quoted(role.name)};",
                is_compiled=True,
                is_optional=is_optional,
            )
            for view, (viewer, is_optional) in _ACCOUNT_USAGE.items()
        ]

    def probes(self, role: Role, region: str | None) -> list[Probe]:
        return [
            materialized_views(_MATERIALIZED_VIEWS, "Only its owner is shown that of a secure one."),
            background_jobs(_BACKGROUND_JOBS, "SYSTEM"),
        ]

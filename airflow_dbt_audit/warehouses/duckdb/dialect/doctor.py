"""DuckDB has no roles: whoever can open the file can read it."""

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.doctor import DoctorSql, Right, Role

_IS_WRITABLE = "SELECT NOT readonly FROM duckdb_databases() WHERE database_name = {database}"


class DuckDBDoctorSql(DoctorSql):
    """The only right that can be missing is to write to the file."""

    who = "SELECT version(), NULL"
    most_schemas = 200
    literals = {  # noqa: RUF012
        Kind.BINARY: "UNHEX({value})",
        Kind.INTERVAL: "TO_HOURS(CAST({value} AS BIGINT))",
        Kind.UUID: "CAST({value} AS UUID)",
        Kind.ARRAY: "[1, CAST({value} AS BIGINT)]",
        Kind.STRUCT: "STRUCT_PACK(n := CAST({value} AS BIGINT))",
    }

    def read_grant(self, role: Role, schema: str) -> str:
        return "Let the worker open the files that the view reads."

    def to_write(self, role: Role, schema: str, *, exists: bool) -> list[Right]:
        query = self.builder.sql(_IS_WRITABLE, database=role.database)
        return [Right("write to the file", query, "Remove read_only from the connection's extras.")]

"""BigQuery checks rights in a dry run, which is free: https://cloud.google.com/bigquery/docs/running-queries#dry-run"""

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.doctor import (
    DoctorSql,
    Probe,
    Right,
    Role,
    background_jobs,
    materialized_views,
)
from airflow_dbt_audit.warehouses.bigquery.dialect.catalog import information_schema

# https://cloud.google.com/bigquery/docs/information-schema-tables
_MATERIALIZED_VIEWS = """
SELECT COUNT(*) AS found, COUNT(CASE WHEN ddl IS NULL THEN 1 END) AS flagged FROM {tables}
WHERE table_type = 'MATERIALIZED VIEW'
"""
# An automatic refresh is known by its job's id: https://cloud.google.com/bigquery/docs/materialized-views-monitor
_BACKGROUND_JOBS = """
SELECT COUNT(*) AS found, COUNT(CASE WHEN statement_type = 'SELECT' THEN 1 END) AS flagged FROM {jobs}
WHERE creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 7 DAY) AND job_id LIKE '%materialized_view_refresh_%'
"""


class BigQueryDoctorSql(DoctorSql):
    """Each right is tried with a statement that needs it."""

    who = "SELECT NULL AS server_version, SESSION_USER() AS role_name"
    literals = {  # noqa: RUF012
        Kind.BINARY: "FROM_HEX({value})",
        Kind.JSON: "PARSE_JSON({value})",
        Kind.INTERVAL: "INTERVAL CAST({value} AS INT64) HOUR",
        Kind.ARRAY: "[1, COALESCE(CAST({value} AS INT64), 0)]",
        Kind.STRUCT: "STRUCT(CAST({value} AS INT64) AS n)",
        Kind.UUID: None,
    }

    def read_grant(self, role: Role, schema: str) -> str:
        return self._on_dataset(role, "dataViewer", schema)

    def to_write(self, role: Role, schema: str, *, exists: bool) -> list[Right]:
        if not exists:
            create = f"CREATE SCHEMA {self.quoted(role.database, schema)}"
            return [Right(f"create the dataset {schema}", create, self._on_project(role, "user"), is_compiled=True)]
        table = self.builder.render(self.builder.table(Relation(role.database, schema, "airflow_dbt_audit_doctor")))
        grant = self._on_dataset(role, "dataEditor", schema)
        return [Right(f"create tables in {schema}", f"CREATE TABLE {table} (id INT64)", grant, is_compiled=True)]

    def to_read_log(self, role: Role, region: str | None) -> list[Right]:
        views = (("JOBS", "the project's", False), ("JOBS_BY_ORGANIZATION", "other projects'", True))
        return [
            Right(
                f"list {whose} jobs in the region {region or 'us'}",
                self.builder.sql("SELECT job_id FROM {jobs}", jobs=self._regional(role, region, view)),
                self._on_project(role, "resourceViewer", "the organization" if is_optional else None),
                is_compiled=True,
                is_optional=is_optional,
            )
            for view, whose, is_optional in views
        ]

    def probes(self, role: Role, region: str | None) -> list[Probe]:
        views = self.builder.sql(_MATERIALIZED_VIEWS, tables=self._regional(role, region, "TABLES"))
        jobs = self.builder.sql(_BACKGROUND_JOBS, jobs=self._regional(role, region, "JOBS"))
        return [
            materialized_views(views, self._on_project(role, "metadataViewer")),
            background_jobs(jobs, "the account that runs them"),
        ]

    def _regional(self, role: Role, region: str | None, view: str) -> exp.Table:
        return information_schema(self.builder, role.database, f"region-{region or 'us'}", view)

    def _on_dataset(self, role: Role, name: str, schema: str) -> str:
        """Write a GRANT: https://cloud.google.com/bigquery/docs/reference/standard-sql/data-control-language"""
        kind = "serviceAccount" if role.name.endswith(".gserviceaccount.com") else "user"
        member = self.builder.render(self.builder.literal(f"{kind}:{role.name}"))
        return f"GRANT `roles/bigquery.{name}` ON SCHEMA {self.quoted(role.database, schema)} TO {member};"

    def _on_project(self, role: Role, name: str, scope: str | None = None) -> str:
        return f"Grant roles/bigquery.{name} on {scope or f'the project {role.database}'} to {role.name}."

"""BigQuery keeps a query log for each project and region.

https://docs.cloud.google.com/bigquery/docs/information-schema-jobs
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from airflow_dbt_audit.usage.logs.query_log import LogTable, QueryLog
from airflow_dbt_audit.usage.logs.sources import LogSources
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogScope
from airflow_dbt_audit.warehouses.bigquery.dialect.catalog import information_schema
from airflow_dbt_audit.warehouses.bigquery.dialect.usage import OtherProjectsSql

_OTHER_PROJECTS = (
    "Other projects may read it, and their jobs cannot be seen. Grant roles/bigquery.resourceViewer on the "
    "organization, or name every reading project in projects and set projects_complete=True."
)


class BigQueryLogSources(LogSources):
    """JOBS is read in each project and region, and JOBS_BY_ORGANIZATION for the other projects."""

    retention = timedelta(days=180)
    grant = (
        "the permissions bigquery.jobs.listAll and bigquery.jobs.create on that project (the roles "
        "roles/bigquery.resourceViewer and roles/bigquery.jobUser)"
    )
    has_projects = True
    blind_spots = (
        "The Storage Read API, table previews, copy and extract jobs of projects that were not searched, and other "
        "organizations' jobs are not seen.",
    )

    def open_history(self, scopes: Sequence[CatalogScope]) -> QueryLog:
        arguments, usage = self.arguments, self.dialect.usage
        databases = sorted({scope.database for scope in scopes})
        projects = tuple(arguments.projects or sorted({*databases, self.catalog.namespace.database or databases[0]}))
        regions = {scope.region for scope in scopes} | {
            each.removeprefix("region-") for each in arguments.regions or ()
        }
        tables, omissions = [], []
        for region in sorted(regions, key=str):
            for project in projects:
                name, view = self._view(project, region, "JOBS")
                tables.append(LogTable(name, usage.log(view, self.history_columns(name, view, region)), region))
            if arguments.projects_complete:
                continue
            name, view = self._view(databases[0], region, "JOBS_BY_ORGANIZATION")
            with self.warehouse.in_region(region):
                columns = scopes[0].columns_of(view)
            if columns.keys() >= {"project_id", "creation_time", "referenced_tables"}:
                tables.append(LogTable(name, OtherProjectsSql(usage, view, columns, databases, projects), region))
            else:
                omissions = [_OTHER_PROJECTS]
        return replace(self.read_history(tables), projects=projects, omissions=omissions)

    def _view(self, project: str, region: str | None, view: str) -> tuple[str, exp.Table]:
        name = f"{project}.region-{region}.INFORMATION_SCHEMA.{view}"
        return name, information_schema(self.dialect, project, f"region-{region}", view)

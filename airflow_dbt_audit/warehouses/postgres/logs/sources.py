"""Choose among the logs that Postgres offers."""

from contextlib import AbstractContextManager, nullcontext

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.logs.sources import LogSources, holds_snapshots
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.usage import Columns, LogSql
from airflow_dbt_audit.warehouses.postgres.logs.server_log import open_server_log
from airflow_dbt_audit.warehouses.postgres.logs.server_log_lines import LogFiles, holds_csvlog, lines_of_table
from airflow_dbt_audit.warehouses.postgres.logs.snapshot_job import take_snapshot
from airflow_dbt_audit.warehouses.postgres.logs.snapshot_log import read_snapshots


class PostgresLogSources(LogSources):
    """A log table may also hold our snapshots, or a copy of the server's csvlog."""

    has_files = True
    has_counters = True
    alternatives = (
        f"{LogSources.alternatives}, or one that QueryLogSnapshotOperator fills; or log_files, the server's own log"
    )
    blind_spots = ("Queries on replicas are not seen, since each server has its own counters and log.",)

    @classmethod
    def take_snapshot(cls, warehouse: Warehouse, log_table: str) -> SnapshotResult:
        return take_snapshot(warehouse, log_table)

    def open_table(self, relation: Relation, columns: Columns) -> AbstractContextManager[QueryLog]:
        name = self.catalog.label(relation)
        if holds_snapshots(columns):
            return nullcontext(read_snapshots(self.catalog, self.arguments, name, columns))
        if holds_csvlog(columns):
            table = LogSql(self.dialect.usage, self.dialect.table(relation), columns)
            return open_server_log(self.catalog, self.arguments, name, lines_of_table(self.warehouse, name, table))
        return super().open_table(relation, columns)

    def open_files(self) -> AbstractContextManager[QueryLog]:
        files = LogFiles(self.arguments.log_files, self.warehouse)
        return open_server_log(self.catalog, self.arguments, files.name, files.lines(), files.warnings)

"""Snowflake keeps its query log in ACCOUNT_USAGE: https://docs.snowflake.com/en/sql-reference/account-usage"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.usage.logs.query_log import LogTable, QueryLog
from airflow_dbt_audit.usage.logs.sources import LogSources
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogScope
from airflow_dbt_audit.warehouse.dialect.usage import LogSql
from airflow_dbt_audit.warehouses.snowflake.dialect.usage import OtherEnginesSql, QueryHistorySql, account_usage

_ACCESS_COLUMNS = {"query_id", "query_start_time", "direct_objects_accessed", "base_objects_accessed"}
_UNLOGGED = (
    "SELECT table_schema, table_name FROM {tables} WHERE table_schema IN ({schemas}) AND {flag} = 'YES' AND {applies}"
)
# Standard Edition has ACCESS_HISTORY too, but never a row in it.
_NO_ACCESSES = "NOT EXISTS (SELECT 1 FROM {history})"
# https://docs.snowflake.com/en/sql-reference/account-usage/aggregate_access_history
_HYBRID = "It is a hybrid table, whose short queries are not in QUERY_HISTORY. Look in AGGREGATE_ACCESS_HISTORY."
_ICEBERG = (
    "It is an Iceberg table, and only ACCESS_HISTORY has other engines' reads. That takes Enterprise Edition and the "
    "database role SNOWFLAKE.GOVERNANCE_VIEWER."
)


class SnowflakeLogSources(LogSources):
    """QUERY_HISTORY is always read, and ACCESS_HISTORY where the role and the edition have it."""

    retention = timedelta(days=365)
    grant = (
        "the database role SNOWFLAKE.GOVERNANCE_VIEWER (GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER TO ROLE ...), "
        "or IMPORTED PRIVILEGES on the database SNOWFLAKE"
    )
    blind_spots = (
        "Readers in other accounts, through shares or replication, are not seen, nor engines that read an Iceberg "
        "table's files without Snowflake's catalog.",
    )

    def open_history(self, scopes: Sequence[CatalogScope]) -> QueryLog:
        usage, name = self.dialect.usage, "SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY"
        queries, accesses = account_usage("QUERY_HISTORY"), account_usage("ACCESS_HISTORY")
        columns, found = self.history_columns(name, queries), scopes[0].columns_of(accesses)
        access = LogSql(usage, accesses, found) if "query_id" in columns and found.keys() >= _ACCESS_COLUMNS else None
        tables = [LogTable(name, QueryHistorySql(usage, queries, columns, access, scopes[0].columns_of))]
        iceberg_is_unseen: exp.Expr = exp.true()
        if found.keys() >= _ACCESS_COLUMNS | {"event_source"}:
            tables.append(LogTable("SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY", OtherEnginesSql(usage, accesses, found)))
            iceberg_is_unseen = self.dialect.template(_NO_ACCESSES, history=accesses)
        query_log = self.read_history(tables)
        unlogged = {
            relation: reason
            for flag, applies, reason in (
                ("is_hybrid", exp.true(), _HYBRID),
                ("is_iceberg", iceberg_is_unseen, _ICEBERG),
            )
            for scope in scopes
            for relation in self._flagged(scope, flag, applies)
        }
        return replace(query_log, delay=timedelta(minutes=45), table_omissions=unlogged)

    def _flagged(self, scope: CatalogScope, flag: str, applies: exp.Expr) -> list[Relation]:
        tables = _live_tables(self.dialect.identifier(scope.database))
        if flag not in scope.columns_of(tables):
            return []
        query = self.dialect.sql(
            _UNLOGGED, tables=tables, schemas=list(scope.tables), flag=exp.column(flag), applies=applies
        )
        return [Relation(scope.database, schema, name) for schema, name in self.warehouse.fetch(query)]


def _live_tables(database: exp.Identifier) -> exp.Table:
    return exp.table_("TABLES", db="INFORMATION_SCHEMA", catalog=database)

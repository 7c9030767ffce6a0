"""Postgres keeps no query log, only the counters of pg_stat_statements."""

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql
from airflow_dbt_audit.warehouses.postgres.dialect.usage_server import PostgresServerLogSql, StatStatementsSql


class PostgresUsageSql(UsageSql):
    """Reads a log table, or the snapshots of pg_stat_statements."""

    # Its regular expressions slow down with each alternative, to a millisecond a row at a few hundred.
    max_keywords = 10
    unseen_reads = "Queries on replicas are not seen, since each server has its own counters and log."
    server_log = PostgresServerLogSql()

    def __init__(self, builder: SqlBuilder) -> None:
        super().__init__(builder)
        self.counters = StatStatementsSql(builder)

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        # EXTRACT, which sqlglot would write, computes in slow decimals. A double keeps the microsecond until 2106.
        seconds = exp.Anonymous(this="DATE_PART", expressions=[self.builder.literal("epoch"), column])
        return self.builder.template("CAST({seconds} * 1000000 AS BIGINT)", seconds=seconds)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("{text} ~ {pattern}", text=text, pattern=pattern)

"""Postgres keeps no query log, only the counters of pg_stat_statements."""

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql


class PostgresUsageSql(UsageSql):
    """This SQL reads a log table, or the snapshots of pg_stat_statements."""

    log_sources = "airflow_dbt_audit.warehouses.postgres.logs.sources:PostgresLogSources"
    # Its regular expressions slow down with each alternative, to a millisecond a row at a few hundred.
    max_words = 10
    id_hash = "HASHTEXTEXTENDED({id}, 0)"
    # pg_dump uses a cursor under its option --inserts.
    dump_statements = (*UsageSql.dump_statements, "DECLARE _pg_dump_cursor CURSOR FOR SELECT .* FROM ONLY {table}")

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        # EXTRACT, which sqlglot would write, computes in slow decimals. A double keeps the microsecond until 2106.
        seconds = exp.Anonymous(this="DATE_PART", expressions=[self.builder.literal("epoch"), column])
        return self.builder.template("CAST({seconds} * 1000000 AS BIGINT)", seconds=seconds)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("{text} ~ {pattern}", text=text, pattern=pattern)

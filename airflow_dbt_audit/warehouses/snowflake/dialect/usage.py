"""Snowflake's ACCOUNT_USAGE: QUERY_HISTORY always, and the other views where the role and the edition have them."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.usage import Look, UsageSql
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, LogSql, Period, Referenced

_ACCESS_COLUMNS = {"query_id", "query_start_time", "direct_objects_accessed", "base_objects_accessed"}
_ACCESSES = """
SELECT l.query_id AS accessed_by, MAX({lists}) AS accessed FROM {table} AS l WHERE {within} GROUP BY l.query_id
"""
_LISTS = (
    "'[' || COALESCE(TO_JSON(l.direct_objects_accessed), '[]') || ',' "
    "|| COALESCE(TO_JSON(l.base_objects_accessed), '[]') || ']'"
)
_UNLOGGED = """
SELECT table_schema, table_name, {reason} AS reason FROM {tables}
WHERE table_schema IN ({schemas}) AND {flag} = 'YES' AND {applies}
"""
# Standard Edition has ACCESS_HISTORY too, but never a row in it.
_NO_ACCESSES = "NOT EXISTS (SELECT 1 FROM {history})"
# https://docs.snowflake.com/en/sql-reference/account-usage/aggregate_access_history
_HYBRID = "It is a hybrid table, whose short queries are not in QUERY_HISTORY. Look in AGGREGATE_ACCESS_HISTORY."
_ICEBERG = (
    "It is an Iceberg table, and only ACCESS_HISTORY has other engines' reads. That takes Enterprise Edition and the "
    "database role SNOWFLAKE.GOVERNANCE_VIEWER."
)
_CLOCK_MARGIN = timedelta(days=1)


def _account_usage(view: str) -> exp.Table:
    return exp.table_(view, db="ACCOUNT_USAGE", catalog="SNOWFLAKE")


class QueryHistorySql(LogSql):
    """QUERY_HISTORY or a copy of it, joined to ACCESS_HISTORY if that is given."""

    def __init__(self, usage: UsageSql, table: exp.Table, columns: Columns, access: LogSql | None) -> None:
        super().__init__(usage, table, columns)
        self.access = access

    def texts(self) -> LogSql:
        # Turning a year of ACCESS_HISTORY into JSON is dear, and ages and last reads can do without it:
        # https://docs.snowflake.com/en/sql-reference/account-usage/access_history
        return QueryHistorySql(self.usage, self.table, self.columns, None)

    def rows(self, period: Period) -> exp.Select:
        if self.access is None:
            return super().rows(period)
        wider = Period(period.start and period.start - _CLOCK_MARGIN, period.end + _CLOCK_MARGIN)
        within = self.access.within(wider, "query_start_time")
        lists = self.builder.template(_LISTS)
        accesses = self.builder.template(_ACCESSES, table=self.access.table, within=within, lists=lists).subquery("a")
        same_query = exp.column("accessed_by", "a").eq(self.column("query_id"))
        return super().rows(period).join(accesses, on=same_query, join_type="left")

    def fields(self) -> dict[str, exp.Expr]:
        return super().fields() | {
            "shape_hash": self.text("query_parameterized_hash"),
            "statement_kind": self.text("query_type"),
            "referenced": exp.column("accessed", "a") if self.access else self.no_text(),
        }


class OtherEnginesSql(LogSql):
    """Other engines' reads of Iceberg tables, which are in ACCESS_HISTORY and have no row in QUERY_HISTORY.

    https://docs.snowflake.com/en/sql-reference/account-usage/access_history
    https://docs.snowflake.com/user-guide/tables-iceberg-access-using-external-query-engine-snowflake-horizon-access-history
    """

    time_column = "query_start_time"

    def texts(self) -> None:
        return None

    def rows(self, period: Period) -> exp.Select:
        return super().rows(period).where(self.text("event_source").eq(self.builder.literal("horizon_irc")))

    def fields(self) -> dict[str, exp.Expr]:
        return super().fields() | {
            "statement_kind": self.builder.literal("SELECT"),
            "referenced": self.builder.template(_LISTS),
        }


class SnowflakeUsageSql(UsageSql):
    """Snowflake's part in a usage check."""

    retention = timedelta(days=365)
    delay = timedelta(minutes=45)
    grant = (
        "the database role SNOWFLAKE.GOVERNANCE_VIEWER (GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER TO ROLE ...), "
        "or IMPORTED PRIVILEGES on the database SNOWFLAKE"
    )
    unseen_reads = (
        "Readers in other accounts, through shares or replication, are not seen, nor engines that read an Iceberg "
        "table's files without Snowflake's catalog."
    )

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        # The function takes no plain date.
        time = exp.cast(column, "TIMESTAMP_NTZ", dialect="snowflake") if described.type.kind is Kind.DATE else column
        return self.builder.template("DATE_PART(EPOCH_MICROSECOND, {time})", time=time)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        # Snowflake anchors a pattern at both ends.
        return self.builder.template("REGEXP_LIKE({text}, {pattern}, 's')", text=text, pattern=f".*({pattern}).*")

    def own_logs(self, projects: Sequence[str], region: str | None) -> dict[str, exp.Table]:
        return {"SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY": _account_usage("QUERY_HISTORY")}

    def outside_logs(
        self, databases: Sequence[str], projects: Sequence[str], region: str | None, look: Look
    ) -> dict[str, LogSql]:
        history = _account_usage("ACCESS_HISTORY")
        if not _has_other_engines(look):
            return {}
        return {"SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY": OtherEnginesSql(self, history, look(history))}

    def unlogged_tables(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        tables = _live_tables(self.builder.identifier(database))
        is_empty = self.builder.template(_NO_ACCESSES, history=_account_usage("ACCESS_HISTORY"))
        is_unseen = is_empty if _has_other_engines(look) else exp.true()
        slots = {"tables": tables, "schemas": schemas}
        cases = {"is_hybrid": (_HYBRID, exp.true()), "is_iceberg": (_ICEBERG, is_unseen)}
        return [
            self.builder.sql(_UNLOGGED, flag=exp.column(flag), reason=reason, applies=applies, **slots)
            for flag, (reason, applies) in cases.items()
            if flag in look(tables)
        ]

    def is_whole(self, recorded: str) -> bool:
        # This also holds where a Native App's text is redacted:
        # https://docs.snowflake.com/en/developer-guide/native-apps/redacted-content
        lists = [listed or [] for listed in json.loads(recorded)]
        items = [item for listed in lists for item in (listed if isinstance(listed, list) else [listed])]
        return all(isinstance(item, dict) and item.get("objectName") != "TRUNCATED" for item in items)

    def log(self, table: exp.Table, columns: Columns, look: Look | None = None) -> LogSql:
        history = _account_usage("ACCESS_HISTORY")
        found = look(history) if look and "query_id" in columns else {}
        access = LogSql(self, history, found) if found.keys() >= _ACCESS_COLUMNS else None
        return QueryHistorySql(self, table, columns, access)

    def referenced(self, recorded: str) -> list[Referenced]:
        direct, base = json.loads(recorded)
        return [*_objects(direct, direct=True), *_objects(base, direct=False)]


def _live_tables(database: exp.Identifier) -> exp.Table:
    return exp.table_("TABLES", db="INFORMATION_SCHEMA", catalog=database)


def _has_other_engines(look: Look) -> bool:
    return look(_account_usage("ACCESS_HISTORY")).keys() >= _ACCESS_COLUMNS | {"event_source"}


def _objects(listed: Any, *, direct: bool) -> list[Referenced]:
    return [
        Referenced(found["objectName"].replace('"', ""), direct, _column_names(found.get("columns")))
        for found in _records(listed, "objectName")
    ]


def _column_names(listed: Any) -> tuple[str, ...] | None:
    names = tuple(column["columnName"].replace('"', "") for column in _records(listed, "columnName"))
    # Some statements and views leave a name empty.
    is_whole = isinstance(listed, list) and len(names) == len(listed) and {"", "TRUNCATED"}.isdisjoint(names)
    return names if is_whole else None


def _records(listed: Any, key: str) -> list[dict[str, Any]]:
    """In a record that was too large, any part may have been replaced by TRUNCATED or -1."""
    items = listed if isinstance(listed, list) else []
    return [item for item in items if isinstance(item, dict) and isinstance(item.get(key), str)]

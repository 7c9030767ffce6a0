"""Read Snowflake's QUERY_HISTORY, and ACCESS_HISTORY where the role and the edition have it."""

import json
from datetime import timedelta
from functools import cached_property
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.usage import Columns, ColumnsOf, LogSql, Period, Referenced, UsageSql

_ACCESSES = """
SELECT l.query_id AS accessed_by, MAX({lists}) AS accessed FROM {table} AS l WHERE {within} GROUP BY l.query_id
"""
_LISTS = (
    "'[' || COALESCE(TO_JSON(l.direct_objects_accessed), '[]') || ',' "
    "|| COALESCE(TO_JSON(l.base_objects_accessed), '[]') || ']'"
)
# https://docs.snowflake.com/en/sql-reference/account-usage/query_attribution_history
_CREDITS = """
SELECT l.query_id AS attributed_to, SUM(COALESCE({compute}, 0) + COALESCE({acceleration}, 0)) AS attributed
FROM {table} AS l WHERE {within} GROUP BY l.query_id
"""
_CLOCK_MARGIN = timedelta(days=1)


def account_usage(view: str) -> exp.Table:
    return exp.table_(view, db="ACCOUNT_USAGE", catalog="SNOWFLAKE")


class QueryHistorySql(LogSql):
    """This class reads QUERY_HISTORY or a copy of it, joined to ACCESS_HISTORY if that is given."""

    def __init__(
        self,
        usage: UsageSql,
        table: exp.Table,
        columns: Columns,
        access: LogSql | None = None,
        columns_of: ColumnsOf | None = None,
    ) -> None:
        """:param columns_of: lets the credits be looked up in the account's QUERY_ATTRIBUTION_HISTORY."""
        super().__init__(usage, table, columns)
        self.access, self._columns_of = access, columns_of

    def texts(self) -> LogSql:
        # Turning a year of ACCESS_HISTORY into JSON is dear, and ages and last reads can do without it:
        # https://docs.snowflake.com/en/sql-reference/account-usage/access_history
        return QueryHistorySql(self.usage, self.table, self.columns, None, self._columns_of)

    def rows(self, period: Period) -> exp.Select:
        if self.access is None:
            return super().rows(period)
        within = self.access.between(_widened(period), "query_start_time")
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

    def with_costs(self, window: Period) -> exp.Select:
        if (history := self._attribution) is None:
            return super().with_costs(window)
        credits = self.builder.template(
            _CREDITS,
            table=history.table,
            within=history.between(_widened(window)),
            compute=history.number("credits_attributed_compute"),
            acceleration=history.number("credits_used_query_acceleration"),
        )
        same_query = exp.column("attributed_to", "c").eq(self.column("query_id"))
        return super().with_costs(window).join(credits.subquery("c"), on=same_query, join_type="left")

    def costs(self) -> tuple[exp.Expr, exp.Expr, exp.Expr]:
        _, bytes_billed, credits = super().costs()
        credits = exp.column("attributed", "c") if self._attribution else credits
        return self.seconds("total_elapsed_time"), bytes_billed, credits

    @cached_property
    def _attribution(self) -> LogSql | None:
        table = account_usage("QUERY_ATTRIBUTION_HISTORY")
        found = self._columns_of(table) if self._columns_of and "query_id" in self.columns else {}
        is_whole = found.keys() >= {"query_id", "start_time", "credits_attributed_compute"}
        return LogSql(self.usage, table, found) if is_whole else None


def _widened(period: Period) -> Period:
    """Two views need not give one query the same time."""
    return Period(period.start and period.start - _CLOCK_MARGIN, period.end + _CLOCK_MARGIN)


class OtherEnginesSql(LogSql):
    """Other engines' reads of Iceberg tables are in ACCESS_HISTORY, and have no row in QUERY_HISTORY.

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
    """A log table may also be a copy of QUERY_HISTORY."""

    log_sources = "airflow_dbt_audit.warehouses.snowflake.logs:SnowflakeLogSources"
    literals_matter = "immediate|[*][[:space:]]+ilike|(identifier|table|query|reference)[[:space:]]*[(]"

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        # The function takes no plain date.
        time = exp.cast(column, "TIMESTAMP_NTZ", dialect="snowflake") if described.type.kind is Kind.DATE else column
        return self.builder.template("DATE_PART(EPOCH_MICROSECOND, {time})", time=time)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        # Snowflake anchors a pattern at both ends: https://docs.snowflake.com/en/sql-reference/functions/regexp_like
        return self.builder.template("REGEXP_LIKE({text}, {pattern}, 's')", text=text, pattern=f".*({pattern}).*")

    def is_whole(self, recorded: str) -> bool:
        # This also holds where a Native App's text is redacted:
        # https://docs.snowflake.com/en/developer-guide/native-apps/redacted-content
        lists = [listed or [] for listed in json.loads(recorded)]
        items = [item for listed in lists for item in (listed if isinstance(listed, list) else [listed])]
        return all(isinstance(item, dict) and item.get("objectName") != "TRUNCATED" for item in items)

    def log(self, table: exp.Table, columns: Columns) -> LogSql:
        return QueryHistorySql(self, table, columns)

    def referenced(self, recorded: str) -> list[Referenced]:
        direct, base = json.loads(recorded)
        return [*_objects(direct, direct=True), *_objects(base, direct=False)]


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

"""This package builds Snowflake's SQL."""

from datetime import date, datetime
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouses.snowflake.dialect.catalog import SnowflakeCatalogSql
from airflow_dbt_audit.warehouses.snowflake.dialect.comparison import SnowflakeComparisonSql
from airflow_dbt_audit.warehouses.snowflake.dialect.defaults import SnowflakeDefaultsSql
from airflow_dbt_audit.warehouses.snowflake.dialect.dependencies import SnowflakeDependenciesSql
from airflow_dbt_audit.warehouses.snowflake.dialect.doctor import SnowflakeDoctorSql
from airflow_dbt_audit.warehouses.snowflake.dialect.reading import READING
from airflow_dbt_audit.warehouses.snowflake.dialect.storage import SnowflakeStorageSql
from airflow_dbt_audit.warehouses.snowflake.dialect.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.warehouses.snowflake.dialect.usage import SnowflakeUsageSql
from airflow_dbt_audit.warehouses.snowflake.dialect.values import SnowflakeValueSql


class SnowflakeDialect(Dialect):
    """Snowflake folds bare names to upper case."""

    name = "snowflake"
    title = "Snowflake"
    # A setting makes it fold quoted names too: https://docs.snowflake.com/en/sql-reference/identifiers-syntax
    names = NameRules(fold=str.upper, may_fold_quoted=True)
    reading = READING
    parse_type = TYPES
    type_names = TYPE_NAMES

    catalog: SnowflakeCatalogSql

    def __init__(self) -> None:
        self.catalog = SnowflakeCatalogSql(self)
        self.values = SnowflakeValueSql(self)
        self.comparison = SnowflakeComparisonSql(self.values)
        self.defaults = SnowflakeDefaultsSql(self)
        self.doctor = SnowflakeDoctorSql(self)
        self.dependencies = SnowflakeDependenciesSql(self)
        self.storage = SnowflakeStorageSql(self)
        self.usage = SnowflakeUsageSql(self)

    def literal(self, value: Any) -> exp.Expr:
        # A plain cast reads text by the account's input formats: https://docs.snowflake.com/en/sql-reference/parameters
        if isinstance(value, datetime):
            return self.values.constant(as_utc(value).isoformat(sep=" "), self.parse_type("TIMESTAMP_TZ"))
        if isinstance(value, date):
            return self.values.constant(value.isoformat(), self.parse_type("DATE"))
        return super().literal(value)

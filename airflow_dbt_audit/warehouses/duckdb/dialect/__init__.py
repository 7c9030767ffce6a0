"""This package builds DuckDB's SQL."""

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql
from airflow_dbt_audit.warehouses.duckdb.dialect.catalog import DuckDBCatalogSql
from airflow_dbt_audit.warehouses.duckdb.dialect.comparison import DuckDBComparisonSql
from airflow_dbt_audit.warehouses.duckdb.dialect.dependencies import DuckDBDependenciesSql
from airflow_dbt_audit.warehouses.duckdb.dialect.doctor import DuckDBDoctorSql
from airflow_dbt_audit.warehouses.duckdb.dialect.reading import READING
from airflow_dbt_audit.warehouses.duckdb.dialect.storage import DuckDBStorageSql
from airflow_dbt_audit.warehouses.duckdb.dialect.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.warehouses.duckdb.dialect.usage import DuckDBUsageSql
from airflow_dbt_audit.warehouses.duckdb.dialect.values import DuckDBValueSql


class DuckDBDialect(Dialect):
    """DuckDB keeps a name's letter case, but ignores it, even in quotes."""

    name = "duckdb"
    title = "DuckDB"
    names = NameRules(tables_case_sensitive=False, columns_case_sensitive=False, max_bytes=1024)
    reading = READING
    parse_type = TYPES
    type_names = TYPE_NAMES

    def __init__(self) -> None:
        self.catalog = DuckDBCatalogSql(self)
        self.values = DuckDBValueSql(self)
        self.comparison = DuckDBComparisonSql(self.values)
        self.defaults = DefaultsSql(self)
        self.doctor = DuckDBDoctorSql(self)
        self.dependencies = DuckDBDependenciesSql(self)
        self.storage = DuckDBStorageSql(self)
        self.usage = DuckDBUsageSql(self)

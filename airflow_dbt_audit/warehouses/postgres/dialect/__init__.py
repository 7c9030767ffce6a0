"""This package builds Postgres's SQL."""

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouses.postgres.dialect.catalog import PostgresCatalogSql
from airflow_dbt_audit.warehouses.postgres.dialect.comparison import PostgresComparisonSql
from airflow_dbt_audit.warehouses.postgres.dialect.defaults import PostgresDefaultsSql
from airflow_dbt_audit.warehouses.postgres.dialect.dependencies import PostgresDependenciesSql
from airflow_dbt_audit.warehouses.postgres.dialect.doctor import PostgresDoctorSql
from airflow_dbt_audit.warehouses.postgres.dialect.reading import READING
from airflow_dbt_audit.warehouses.postgres.dialect.storage import PostgresStorageSql
from airflow_dbt_audit.warehouses.postgres.dialect.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.warehouses.postgres.dialect.usage import PostgresUsageSql
from airflow_dbt_audit.warehouses.postgres.dialect.values import PostgresValueSql


class PostgresDialect(Dialect):
    """Postgres folds bare names to lower case, and cuts long ones without an error."""

    name = "postgres"
    title = "Postgres"
    names = NameRules(fold=str.lower, max_bytes=63, cuts_names=True)
    reading = READING
    parse_type = TYPES
    type_names = TYPE_NAMES

    def __init__(self) -> None:
        self.catalog = PostgresCatalogSql(self)
        self.values = PostgresValueSql(self)
        self.comparison = PostgresComparisonSql(self.values)
        self.defaults = PostgresDefaultsSql(self)
        self.doctor = PostgresDoctorSql(self)
        self.dependencies = PostgresDependenciesSql(self)
        self.storage = PostgresStorageSql(self)
        self.usage = PostgresUsageSql(self)

"""What the jobs may ask of a dialect."""

from typing import ClassVar

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogSql
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql
from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql
from airflow_dbt_audit.warehouse.dialect.dependencies import DependenciesSql
from airflow_dbt_audit.warehouse.dialect.doctor import DoctorSql
from airflow_dbt_audit.warehouse.dialect.export import ExportSql
from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules
from airflow_dbt_audit.warehouse.dialect.storage import StorageSql
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql


class Dialect(SqlBuilder):
    """One warehouse's names and types, and its SQL for each job."""

    #: The warehouse's name as people write it.
    title: ClassVar[str]
    names: ClassVar[NameRules]
    reading: ClassVar[ReadingRules] = ReadingRules()
    parse_type: ClassVar[TypeParser]

    catalog: CatalogSql
    comparison: ComparisonSql
    defaults: DefaultsSql
    doctor: DoctorSql
    export: ExportSql
    dependencies: DependenciesSql
    storage: StorageSql
    usage: UsageSql

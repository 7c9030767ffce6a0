"""The base dialect has all the SQL that a job may ask for."""

from typing import Any, ClassVar

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogSql
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql
from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql
from airflow_dbt_audit.warehouse.dialect.dependencies import DependenciesSql
from airflow_dbt_audit.warehouse.dialect.doctor import DoctorSql
from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules
from airflow_dbt_audit.warehouse.dialect.storage import StorageSql
from airflow_dbt_audit.warehouse.dialect.type_parser import TypeParser
from airflow_dbt_audit.warehouse.dialect.usage import UsageSql
from airflow_dbt_audit.warehouse.dialect.values import ValueSql


class _MissingPart:
    """A plug-in that leaves out a part of its dialect gives this error in the jobs that need the part."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose

    def __get__(self, dialect: "Dialect | None", owner: type) -> Any:
        if dialect is None:
            return self
        raise InputError(f"The {dialect.title} plug-in does not support {self._purpose}.")


def _needed_for(purpose: str) -> Any:
    return _MissingPart(purpose)


class Dialect(SqlBuilder):
    """A dialect has one warehouse's names and types. Its ``__init__`` sets a part for each job that it supports."""

    #: People write the warehouse's name like this.
    title: ClassVar[str]
    names: ClassVar[NameRules] = NameRules()
    reading: ClassVar[ReadingRules] = ReadingRules()
    parse_type: ClassVar[TypeParser]

    catalog: CatalogSql
    storage: StorageSql
    values: ValueSql = _needed_for("comparisons")
    comparison: ComparisonSql = _needed_for("comparisons")
    defaults: DefaultsSql = _needed_for("safe selects")
    doctor: DoctorSql = _needed_for("the doctor command")
    dependencies: DependenciesSql = _needed_for("usage checks")
    usage: UsageSql = _needed_for("usage checks")

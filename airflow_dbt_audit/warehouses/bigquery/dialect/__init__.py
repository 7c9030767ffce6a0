"""This package builds BigQuery's SQL."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.shards import DATE_DIGITS
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql
from airflow_dbt_audit.warehouses.bigquery.dialect.catalog import BigQueryCatalogSql
from airflow_dbt_audit.warehouses.bigquery.dialect.comparison import BigQueryComparisonSql
from airflow_dbt_audit.warehouses.bigquery.dialect.dependencies import BigQueryDependenciesSql
from airflow_dbt_audit.warehouses.bigquery.dialect.doctor import BigQueryDoctorSql
from airflow_dbt_audit.warehouses.bigquery.dialect.reading import READING
from airflow_dbt_audit.warehouses.bigquery.dialect.storage import BigQueryStorageSql
from airflow_dbt_audit.warehouses.bigquery.dialect.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.warehouses.bigquery.dialect.usage import BigQueryUsageSql
from airflow_dbt_audit.warehouses.bigquery.dialect.values import BigQueryValueSql

_ESCAPES = str.maketrans({"\\": r"\\", "`": r"\x60", "\n": r"\n", "\r": r"\r"})
#: This matches a field's quoted name, or else what a column's type may have and a cast's may not.
_ONLY_IN_COLUMNS = re.compile(r"(`[^`]*`)|\([\d\s,]+\)|\s+NOT NULL|\s+COLLATE\s+'[^']*'")
# The pseudo-column keeps the value that it has under the name that the user gave, for the user's filter.
_SHARDS = """
SELECT *, CONCAT({century}, _TABLE_SUFFIX) AS _TABLE_SUFFIX FROM {table} WHERE REGEXP_CONTAINS(_TABLE_SUFFIX, {date})
"""


class BigQueryDialect(Dialect):
    """BigQuery minds letter case in tables' names, but not in columns'."""

    name = "bigquery"
    title = "BigQuery"
    names = NameRules(quote="`", columns_case_sensitive=False, quotes_hold_paths=True, max_bytes=1024, has_shards=True)
    reading = READING
    parse_type = TYPES
    type_names = TYPE_NAMES

    catalog: BigQueryCatalogSql
    storage: BigQueryStorageSql

    def __init__(self) -> None:
        self.catalog = BigQueryCatalogSql(self)
        self.values = BigQueryValueSql(self)
        self.comparison = BigQueryComparisonSql(self.values)
        self.defaults = DefaultsSql(self)
        self.doctor = BigQueryDoctorSql(self)
        self.dependencies = BigQueryDependenciesSql(self)
        self.storage = BigQueryStorageSql(self)
        self.usage = BigQueryUsageSql(self)

    def identifier(self, stored_name: str) -> exp.Identifier:
        # Inside backticks BigQuery reads backslash escapes, and no doubled quotes, which is what sqlglot writes:
        # https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/lexical
        return super().identifier(stored_name.translate(_ESCAPES))

    def cast(self, value: exp.Expr, to: Kind | ColumnType) -> exp.Expr:
        return super().cast(value, to if isinstance(to, Kind) else replace(to, sql=_ONLY_IN_COLUMNS.sub(r"\1", to.sql)))

    def source(self, relation: Relation, shards: Sequence[str] = ()) -> exp.Expr:
        if not relation.name.endswith("*"):
            return self.table(relation)
        # A wildcard also matches events_intraday_*, takes the schema of the newest match whatever the filter says,
        # and fails if it matches a view. The date's first digit in the prefix keeps those out.
        # https://docs.cloud.google.com/bigquery/docs/querying-wildcard-tables
        prefix = relation.name[:-1]
        given = len(prefix) - len(prefix.rstrip("0123456789"))
        century = "" if given or any(shard[len(prefix)] != "2" for shard in shards) else "2"
        table = relation._replace(name=f"{prefix}{century}*")
        date = f"^[0-9]{{{DATE_DIGITS - given - len(century)}}}$"
        return self.template(_SHARDS, century=century, table=table, date=date)

    def table(self, relation: Relation) -> exp.Table:
        # A table that we created there would never be found again.
        if relation.schema.startswith("_"):
            raise InputError(
                f"BigQuery leaves the dataset {relation.schema!r} out of its catalog, since the name starts with an "
                "underscore. Use another dataset."
            )
        return super().table(relation)

"""The BigQuery dialect."""

from sqlglot import exp

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.dialects.base import Dialect
from airflow_dbt_audit.dialects.bigquery.catalog import BigQueryCatalogSql
from airflow_dbt_audit.dialects.bigquery.comparison import BigQueryComparisonSql
from airflow_dbt_audit.dialects.bigquery.export import BigQueryExportSql
from airflow_dbt_audit.dialects.bigquery.storage import BigQueryStorageSql
from airflow_dbt_audit.dialects.bigquery.types import TYPE_NAMES, TYPES
from airflow_dbt_audit.dialects.bigquery.usage import BigQueryUsageSql

_ESCAPES = str.maketrans({"\\": r"\\", "`": r"\x60", "\n": r"\n", "\r": r"\r"})


class BigQueryDialect(Dialect):
    """BigQuery's names, types and SQL."""

    name = "bigquery"
    title = "BigQuery"
    names = NameRules(quote="`", columns_case_sensitive=False, quotes_hold_paths=True, max_bytes=1024)
    parse_type = TYPES
    type_names = TYPE_NAMES

    def __init__(self) -> None:
        self.catalog = BigQueryCatalogSql(self)
        self.comparison = BigQueryComparisonSql(self)
        self.export = BigQueryExportSql(self)
        self.storage = BigQueryStorageSql(self)
        self.usage = BigQueryUsageSql(self)

    def identifier(self, stored_name: str) -> exp.Identifier:
        # Inside backticks BigQuery reads backslash escapes, and no doubled quotes, which is what sqlglot writes.
        return super().identifier(stored_name.translate(_ESCAPES))

"""How BigQuery writes values out."""

from typing import ClassVar

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.export import ExportSql


class BigQueryExportSql(ExportSql):
    """How BigQuery writes values out."""

    texts: ClassVar = {
        Kind.BINARY: "TO_HEX({value})",
        Kind.GEOGRAPHY: "UPPER(TO_HEX(ST_ASBINARY({value})))",
    }
    # TO_JSON_STRING gives the text "null" for NULL.
    json = "CASE WHEN {value} IS NOT NULL THEN TO_JSON_STRING({value}) END"

"""How BigQuery writes values out."""

from typing import ClassVar

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.dialects.export import ExportSql


class BigQueryExportSql(ExportSql):
    """How BigQuery writes values out."""

    texts: ClassVar = {
        Kind.BINARY: "TO_HEX({value})",
        Kind.INTERVAL: """
            CAST(EXTRACT(YEAR FROM {value}) * 12 + EXTRACT(MONTH FROM {value}) AS STRING) || ' months '
            || CAST(EXTRACT(DAY FROM {value}) AS STRING) || ' days '
            || CAST(
                ((EXTRACT(HOUR FROM {value}) * 60 + EXTRACT(MINUTE FROM {value})) * 60 + EXTRACT(SECOND FROM {value}))
                * 1000000 + MOD(EXTRACT(MICROSECOND FROM {value}), 1000000) AS STRING
            ) || ' microseconds'
        """,
        Kind.GEOGRAPHY: "UPPER(TO_HEX(ST_ASBINARY({value})))",
    }
    # TO_JSON_STRING gives the text "null" for NULL.
    json = "CASE WHEN {value} IS NOT NULL THEN TO_JSON_STRING({value}) END"

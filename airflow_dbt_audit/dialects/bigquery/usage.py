"""How BigQuery reads the query log."""

from airflow_dbt_audit.dialects.usage import UsageSql


class BigQueryUsageSql(UsageSql):
    """How BigQuery reads the query log."""

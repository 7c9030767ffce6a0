"""This package is the BigQuery plug-in."""

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin

PLUGIN = WarehousePlugin(
    sqlglot_dialect="bigquery",
    client=f"{__name__}.client:BigQueryClient",
    airflow_login=f"{__name__}.hook:BigQueryLogin",
    requirement="airflow-provider-dbt-audit[google]",
    dbt_adapter="bigquery",
    dbt_login=f"{__name__}.dbt_login:BigQueryDbtLogin",
)

"""This package is the Postgres plug-in."""

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin

PLUGIN = WarehousePlugin(
    sqlglot_dialect="postgres",
    client=f"{__name__}.client:PostgresClient",
    airflow_login=f"{__name__}.hook:PostgresLogin",
    requirement="airflow-provider-dbt-audit[postgres]",
    dbt_adapter="postgres",
    dbt_login=f"{__name__}.dbt_login:PostgresDbtLogin",
)

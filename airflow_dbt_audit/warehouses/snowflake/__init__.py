"""This package is the Snowflake plug-in."""

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin

PLUGIN = WarehousePlugin(
    sqlglot_dialect="snowflake",
    client=f"{__name__}.client:SnowflakeClient",
    airflow_login=f"{__name__}.hook:SnowflakeLogin",
    requirement="airflow-provider-dbt-audit[snowflake]",
    dbt_adapter="snowflake",
    dbt_login=f"{__name__}.dbt_login:SnowflakeDbtLogin",
)

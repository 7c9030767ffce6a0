"""This package is the DuckDB plug-in."""

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin

PLUGIN = WarehousePlugin(
    sqlglot_dialect="duckdb",
    client=f"{__name__}.client:DuckDBClient",
    airflow_login=f"{__name__}.hook:DuckDBLogin",
    requirement="airflow-provider-dbt-audit",
    dbt_adapter="duckdb",
    dbt_login=f"{__name__}.dbt_login:DuckDBDbtLogin",
)

"""This toy plug-in compares and watches SQLite tables of integers and text. Copy it to add a real warehouse."""

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin

PLUGIN = WarehousePlugin(
    sqlglot_dialect="sqlite",
    client="audit_sqlite.client:SQLiteClient",
    airflow_login="audit_sqlite.hook:SQLiteLogin",
    requirement="audit-sqlite",
    dbt_adapter="sqlite",
    dbt_login="audit_sqlite.dbt_login:SQLiteDbtLogin",
)

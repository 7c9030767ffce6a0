name: airflow_dbt_audit
config-version: 2
require-dbt-version: ">=1.7.0"

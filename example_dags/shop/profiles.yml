# The DAGs fill these variables from the Airflow connection, so dbt and the audit see the same warehouse.
shop:
  target: "{{ env_var('SHOP_TYPE') }}"
  outputs:
    duckdb:
      type: duckdb
      path: "{{ env_var('SHOP_HOST') }}"
      schema: "{{ env_var('SHOP_SCHEMA') }}"
    postgres:
      type: postgres
      host: "{{ env_var('SHOP_HOST') }}"
      port: "{{ env_var('SHOP_PORT') | int }}"
      user: "{{ env_var('SHOP_USER') }}"
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      dbname: "{{ env_var('SHOP_DATABASE') }}"
      schema: "{{ env_var('SHOP_SCHEMA') }}"

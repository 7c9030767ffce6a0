{# When a source loses a column, each model that selects from it gets a typed NULL in its place. #}
{% macro source(source_name, table_name) %}
  {{ return(airflow_dbt_audit.protected_source(source_name, table_name)) }}
{% endmacro %}

{# A test that names the lost column then warns, so that dbt build goes on to the models. #}
{% macro get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
  {{ return(airflow_dbt_audit.source_test_sql(main_sql, fail_calc, warn_if, error_if, limit)) }}
{% endmacro %}

{% macro should_store_failures() %}
  {{ return(dbt.should_store_failures() and not airflow_dbt_audit.lost_columns_of_test()) }}
{% endmacro %}

{#
  These are the public macros. Those whose names begin with an underscore may change in any release.

  All three also take required_columns, renames, defaults, column_defaults and max_profile_age, by keyword.
  They follow the same rules as safe_select in Python, and write the same SQL.
#}

{# Write a select list in which each column that has gone from the table is a typed default. #}
{% macro safe_select_list_from_profiles(
    table_name, alias, used_columns,
    profile_src=('profiles', 'sfdc_schema_audit'), base_profile='base', current_profile='current'
) %}
  {% set plan = airflow_dbt_audit._plan(
      table_name, alias, used_columns, profile_src, base_profile, current_profile, false, **kwargs
  ) %}
  {{ return(plan.select_list) }}
{% endmacro %}


{# Return a dictionary from each used column that has gone to the SQL of its default. #}
{% macro missing_defaults_map(
    table_name, used_columns,
    profile_src=('profiles', 'sfdc_schema_audit'), base_profile='base', current_profile='current'
) %}
  {% set plan = airflow_dbt_audit._plan(
      table_name, none, used_columns, profile_src, base_profile, current_profile, false, **kwargs
  ) %}
  {{ return(plan.missing_defaults) }}
{% endmacro %}


{# Write a subquery to use in place of source() or ref(), so that filters and joins see the defaults too. #}
{% macro safe_source(
    relation, used_columns,
    profile_src=('profiles', 'sfdc_schema_audit'), base_profile='base', current_profile='current',
    allow_missing_table=false
) %}
  {% if relation is string %}
    {% do airflow_dbt_audit._fail(
        "safe_source takes source(...) or ref(...), so that dbt knows what the model reads, not the text {shown}.",
        relation
    ) %}
  {% endif %}
  {% set plan = airflow_dbt_audit._plan(
      relation, 'src', used_columns, profile_src, base_profile, current_profile,
      allow_missing_table | string | lower in ('true', 'yes', '1'), **kwargs
  ) %}
  {% if plan.table_missing %}
    {{ return('(SELECT ' ~ plan.select_list ~ ' LIMIT 0)') }}
  {% endif %}
  {% set shards = plan.get('sharded') and adapter.dispatch('audit_shards', 'airflow_dbt_audit')(plan.sharded) %}
  {% set read = relation | string | replace(relation.render(), shards) if shards else relation | string %}
  {# Under --empty, --sample and microbatch, dbt writes a subquery that may already have an alias. #}
  {% set rows = '(SELECT * FROM ' ~ read ~ ')' if (relation | string).startswith('(') else read %}
  {{ return('(SELECT ' ~ plan.select_list ~ ' FROM ' ~ rows ~ ' AS src)') }}
{% endmacro %}

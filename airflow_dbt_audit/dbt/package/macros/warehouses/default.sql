{#
  These macros hold all that differs between warehouses. dbt picks each by the adapter, so that a plug-in can bring
  its own: https://docs.getdbt.com/reference/dbt-jinja-functions/dispatch
  A plug-in must bring audit_names and audit_types, which are generated from its dialect (see generated.sql).
#}

{% macro default__audit_names() %}
  {{ return({'quote': '"', 'tables_case_sensitive': true}) }}
{% endmacro %}


{% macro default__audit_types() %}
  {% do airflow_dbt_audit._fail('Defaults are not made for {}. Install the macros of its plug-in.', target.type) %}
{% endmacro %}


{% macro default__audit_identifier(name) %}
  {{ return('"' ~ name | replace('"', '""') ~ '"') }}
{% endmacro %}


{% macro default__audit_literal(text) %}
  {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{% endmacro %}


{% macro default__audit_field(struct, name) %}
  {{ return('(' ~ struct ~ ').' ~ airflow_dbt_audit._identifier(name)) }}
{% endmacro %}


{# Cast a literal or NULL. A time comes as ISO 8601 text. #}
{% macro default__audit_constant(literal, spelling, kind) %}
  {{ return('CAST(' ~ literal ~ ' AS ' ~ spelling ~ ')') }}
{% endmacro %}


{# Return those of the types that no longer exist. #}
{% macro default__audit_dropped_types(spellings) %}
  {{ return([]) }}
{% endmacro %}


{# Select the rows of some profiles for one table. The star suits a profile table of five columns too. #}
{% macro default__audit_profile_rows(profile_table, profiles, names) %}
  SELECT * FROM {{ profile_table }} WHERE profile_name IN ({{ profiles }}) AND LOWER(table_name) IN ({{ names }})
{% endmacro %}


{# Select the rows of a (table, schema, database) that is made of shards. #}
{% macro default__audit_shards(relation) %}
  {% do airflow_dbt_audit._fail('The macros for {} cannot read sharded tables.', target.type) %}
{% endmacro %}

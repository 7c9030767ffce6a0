{# Postgres knows enums, row types and extensions' types by a name alone, which may be dropped with the column. #}
{% macro postgres__audit_dropped_types(spellings) %}
  {% set built_in = '(?:boolean|smallint|integer|bigint|numeric|real|double precision|text|character(?: varying)?|date'
      ~ '|uuid|jsonb?|bytea|time(?:stamp)?(?:\\([0-9]\\))? with(?:out)? time zone)(?:\\([-0-9, ]+\\))?(?:\\[\\])*' %}
  {% set rows = [] %}
  {% for spelling in spellings if not airflow_dbt_audit._match(built_in, spelling | lower) %}
    {% do rows.append('(' ~ airflow_dbt_audit._literal(spelling) ~ ')') %}
  {% endfor %}
  {% set query %}
    SELECT spelling FROM (VALUES {{ rows | join(', ') }}) AS types (spelling) WHERE TO_REGTYPE(spelling) IS NULL
  {% endset %}
  {{ return(run_query(query).rows | map('first') | list if rows else []) }}
{% endmacro %}


{#
  A table that was loaded from a file may have quoted upper-case column names. A name that the table lacks is looked
  for in the outer query, so one query serves both spellings.
#}
{% macro postgres__audit_profile_rows(profile_table, profiles, names) %}
  SELECT found.*
  FROM (SELECT NULL, NULL, NULL, NULL) AS absent (profile_name, "PROFILE_NAME", table_name, "TABLE_NAME"), LATERAL (
    SELECT * FROM {{ profile_table }}
    WHERE COALESCE(profile_name, "PROFILE_NAME") IN ({{ profiles }})
      AND LOWER(COALESCE(table_name, "TABLE_NAME")) IN ({{ names }})
  ) AS found
{% endmacro %}

{% macro snowflake__audit_literal(text) %}
  {{ return("'" ~ airflow_dbt_audit._escaped(text) | replace("'", "\\'") ~ "'") }}
{% endmacro %}


{% macro snowflake__audit_field(struct, name) %}
  {{ return(struct ~ '[' ~ airflow_dbt_audit._literal(name) ~ ']') }}
{% endmacro %}


{#
  Snowflake casts nothing to its geospatial types, and older profiles lack the parameters of VECTOR and MAP.
  A cast reads a time by the account's input formats: https://docs.snowflake.com/en/sql-reference/parameters
#}
{% macro snowflake__audit_constant(literal, spelling, kind) %}
  {% set nulls = {'GEOGRAPHY': 'TO_GEOGRAPHY(NULL)', 'GEOMETRY': 'TO_GEOMETRY(NULL)', 'VECTOR': 'NULL', 'MAP': 'NULL'} %}
  {% set reader = {
      'date': ('TO_DATE', 'YYYY-MM-DD'),
      'time': ('TO_TIME', 'HH24:MI:SS.FF'),
      'timestamp': ('TO_TIMESTAMP_NTZ', 'YYYY-MM-DD HH24:MI:SS.FF'),
      'timestamptz': ('TO_TIMESTAMP_TZ', 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM'),
  }.get(kind) %}
  {% if literal == 'NULL' or not reader %}
    {{ return(nulls.get(spelling | upper) or airflow_dbt_audit.default__audit_constant(literal, spelling, kind)) }}
  {% endif %}
  {% set end = 9 if kind == 'time' else 20 %}
  {% set text = literal if kind == 'date' or '.' in literal else literal[:end] ~ '.0' ~ literal[end:] %}
  {{ return('CAST(' ~ reader[0] ~ '(' ~ text ~ ", '" ~ reader[1] ~ "') AS " ~ spelling ~ ')') }}
{% endmacro %}

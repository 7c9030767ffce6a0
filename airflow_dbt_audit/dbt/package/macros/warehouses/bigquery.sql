{% macro bigquery__audit_identifier(name) %}
  {{ return('`' ~ airflow_dbt_audit._escaped(name) | replace('`', '\\x60') ~ '`') }}
{% endmacro %}


{% macro bigquery__audit_literal(text) %}
  {{ return("'" ~ airflow_dbt_audit._escaped(text) | replace("'", "\\'") ~ "'") }}
{% endmacro %}


{# BigQuery takes lengths, collations and NOT NULL in a column's type, but not in a cast. #}
{% macro bigquery__audit_constant(literal, spelling, kind) %}
  {% set column_only = '(`[^`]*`)|\\([\\d\\s,]+\\)|\\s+NOT NULL|\\s+COLLATE\\s+\'[^\']*\'' %}
  {{ return('CAST(' ~ literal ~ ' AS ' ~ modules.re.sub(column_only, '\\1', spelling) ~ ')') }}
{% endmacro %}


{#
  Select the rows of a sharded (table, schema, database). The wildcard alone would also match events_intraday_*, and
  take its columns from the newest of all matches, which is not what was profiled.
  https://docs.cloud.google.com/bigquery/docs/querying-wildcard-tables
#}
{% macro bigquery__audit_shards(relation) %}
  {% set prefix = relation[0][:-1] %}
  {% set given = prefix | length - prefix.rstrip('0123456789') | length %}
  {% set century = '' if given else '2' %}
  {% set table = airflow_dbt_audit._identifier(relation[2]) ~ '.' ~ airflow_dbt_audit._identifier(relation[1])
      ~ '.' ~ airflow_dbt_audit._identifier(prefix ~ century ~ '*') %}
  {{ return(
      "(SELECT *, CONCAT('" ~ century ~ "', _TABLE_SUFFIX) AS _TABLE_SUFFIX FROM " ~ table
      ~ " WHERE REGEXP_CONTAINS(_TABLE_SUFFIX, '^[0-9]{" ~ (8 - given - century | length) ~ "}$'))"
  ) }}
{% endmacro %}

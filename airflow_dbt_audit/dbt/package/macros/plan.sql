{# Decide for each used column whether it is read or gets a default. #}
{% macro _plan(
    table_name, alias, used_columns, profile_src, base_profile, current_profile, allow_missing_table,
    required_columns=none, renames=none, defaults=none, column_defaults=none, max_profile_age=none
) %}
  {% set table_name = table_name.render() if table_name.render is defined else table_name %}
  {% set call = {
      'table': airflow_dbt_audit._text('table_name', table_name),
      'columns': airflow_dbt_audit._names('used_columns', used_columns),
      'required': airflow_dbt_audit._names('required_columns', required_columns),
      'renames': airflow_dbt_audit._mapping('renames', renames),
      'allow_missing_table': allow_missing_table,
  } %}
  {% if not call.columns %}
    {% do airflow_dbt_audit._fail('used_columns must name at least one column.') %}
  {% endif %}
  {% set prefix = airflow_dbt_audit._alias(alias) ~ '.' if alias else '' %}

  {# A unit test gives the model its own rows, which no profile describes. #}
  {% set is_unit_test = model is mapping and model.get('resource_type') == 'unit_test' %}
  {# This runs while dbt parses too, since that is when dbt learns that the model depends on the profile table. #}
  {% set profile_table = none if is_unit_test else airflow_dbt_audit._profile_table(profile_src) %}
  {% if is_unit_test or not execute %}
    {{ return({'select_list': airflow_dbt_audit._plain_list(prefix, call.columns), 'missing_defaults': {}}) }}
  {% endif %}

  {% set table = airflow_dbt_audit._read_profiles(profile_table, call.table, base_profile, current_profile) %}
  {% do airflow_dbt_audit._check_age(table, current_profile, max_profile_age) %}
  {% if table.missing and not allow_missing_table %}
    {% do airflow_dbt_audit._fail(
        'The table {shown} is missing. For a default with no rows, use safe_source with allow_missing_table=true.',
        call.table
    ) %}
  {% endif %}
  {% set column_defaults = airflow_dbt_audit._mapping('column_defaults', column_defaults) %}
  {% set columns = airflow_dbt_audit._columns(table, call, column_defaults) %}
  {% set defaults = airflow_dbt_audit._category_defaults(defaults) %}
  {% set plan = airflow_dbt_audit._select(table, columns, prefix, defaults) %}
  {% set facts = dict(call, outputs=plan.outputs, defaults=defaults, column_defaults=column_defaults) %}
  {% set marked = airflow_dbt_audit._marked(plan.select_list, facts) %}
  {{ return(dict(plan, select_list=marked, table_missing=table.missing, sharded=table.sharded)) }}
{% endmacro %}


{% macro _plain_list(prefix, used_columns) %}
  {% set items = [] %}
  {% for typed in used_columns %}
    {% set name = airflow_dbt_audit._identifier(airflow_dbt_audit._unquoted(typed)) %}
    {% set name = typed | trim if airflow_dbt_audit._is_plain(typed | trim) else name %}
    {% do items.append(prefix ~ name ~ ' AS ' ~ name) %}
  {% endfor %}
  {{ return(items | join(',\n')) }}
{% endmacro %}


{% macro _select(table, columns, prefix, category_defaults) %}
  {% set items, outputs, missing_defaults = [], [], {} %}
  {% set lost = columns | map(attribute=1) | rejectattr('current') | selectattr('exact_type') | map(attribute='type') %}
  {% set dropped_types = adapter.dispatch('audit_dropped_types', 'airflow_dbt_audit')(lost | list) %}
  {% for typed, column in columns %}
    {% if column.current %}
      {% set sql = airflow_dbt_audit._path(table, column.current, typed, prefix) %}
      {% if column.renamed or (column.exact_name and column.current.exact_name and column.current.name != column.name) %}
        {% do airflow_dbt_audit._log(
            '{shown}: column {shown} is read from {shown}.', table.label, typed, column.current.name
        ) %}
      {% endif %}
    {% else %}
      {% set default = airflow_dbt_audit._default(column, category_defaults, dropped_types) %}
      {% set sql = default.sql %}
      {% do missing_defaults.update({typed: sql}) %}
      {% do airflow_dbt_audit._log(
          '{shown}: column {shown} is {}, so it is {shown}.{}',
          table.label, typed, 'retired' if column.retired else 'missing', sql,
          '' if default.fits else ' Its default does not fit the type.'
      ) %}
    {% endif %}
    {% do outputs.append(airflow_dbt_audit._identifier(column.output)) %}
    {% do items.append(sql ~ ' AS ' ~ outputs[-1]) %}
  {% endfor %}
  {{ return({'select_list': items | join(',\n'), 'outputs': outputs, 'missing_defaults': missing_defaults}) }}
{% endmacro %}


{#
  Comments around the list tell the drift check which columns are guarded, and by which defaults. No name can close
  the first, since it holds no star, and no text in the list can pass for the second, which holds its hash.
#}
{% macro _marked(select_list, call) %}
  {% set id = local_md5(select_list)[:8] %}
  {% set facts = airflow_dbt_audit._json(call)[:-1] ~ ', "version": 1}' %}
  {{ return('/* safe_select ' ~ id ~ ' ' ~ facts ~ ' */\n' ~ select_list ~ '\n/* end safe_select ' ~ id ~ ' */') }}
{% endmacro %}

{# Pair each used name with its column, whose `current` is the row to read it from, or none if it has gone. #}
{% macro _columns(table, call, column_defaults) %}
  {% set known = airflow_dbt_audit._pair_up(table) %}
  {% do airflow_dbt_audit._rename(table, known, call) %}
  {% for name, value in column_defaults.items() %}
    {% do airflow_dbt_audit._column(table, known, name).update(default=value) %}
  {% endfor %}

  {% set lacking = [] %}
  {% for name in call.required if not airflow_dbt_audit._column(table, known, name).current %}
    {% do lacking.append(airflow_dbt_audit._shown(name)) %}
  {% endfor %}
  {% if lacking %}
    {% do airflow_dbt_audit._fail(
        'Required columns are missing from {shown}: {}.', table.label, lacking | join(', ')
    ) %}
  {% endif %}

  {% set columns, outputs = [], {} %}
  {% for typed in call.columns %}
    {% set column = airflow_dbt_audit._column(table, known, typed) %}
    {% set spelling = column if column.exact_name or column.renamed else column.current or column %}
    {% set name = airflow_dbt_audit._stored_name(spelling, typed) %}
    {% set output = name | replace('.', '_') if column.parent else name %}
    {% if output in outputs %}
      {% do airflow_dbt_audit._fail('used_columns gives the column {shown} twice.', output) %}
    {% endif %}
    {% do outputs.update({output: true}) %}
    {% do columns.append((typed, dict(column, output=output))) %}
  {% endfor %}
  {{ return(columns) }}
{% endmacro %}


{# Index the columns of both profiles by name. One that only changed its letter case is still one column. #}
{% macro _pair_up(table) %}
  {% set known, unpaired = {}, {} %}
  {% for row in table.base %}
    {% do known.update({row.name: dict(row, current=none, lowered=row.name | lower)}) %}
  {% endfor %}
  {% for row in table.current %}
    {% if row.name in known %}
      {% do known[row.name].update(current=row) %}
    {% else %}
      {% do unpaired.setdefault(row.name | lower, {}).update({row.name: row}) %}
    {% endif %}
  {% endfor %}
  {% for lowered, gone in known.values() | rejectattr('current') | groupby('lowered') %}
    {% if gone | length == 1 and unpaired.get(lowered, {}) | length == 1 %}
      {% do gone[0].update(current=unpaired.pop(lowered).values() | first) %}
    {% endif %}
  {% endfor %}
  {% for rows in unpaired.values() %}
    {% for row in rows.values() %}
      {% do known.update({row.name: dict(row, current=row)}) %}
    {% endfor %}
  {% endfor %}
  {# Looking through all names for each used one would take seconds on a wide table. #}
  {% set alike = {} %}
  {% for name in known %}
    {% do alike.setdefault(airflow_dbt_audit._likeness(name), []).append(name) %}
  {% endfor %}
  {{ return({'by_name': known, 'alike': alike}) }}
{% endmacro %}


{% macro _likeness(name) %}
  {{ return(modules.re.sub('[\\s"`]', '', name) | lower) }}
{% endmacro %}


{% macro _known_name(known, typed) %}
  {% set name = airflow_dbt_audit._find(typed, known.alike.get(airflow_dbt_audit._likeness(typed), [])) %}
  {% if name is not none %}
    {{ return(name) }}
  {% endif %}
  {% set cut = airflow_dbt_audit._cut(airflow_dbt_audit._unquoted(typed)) %}
  {{ return(airflow_dbt_audit._find(cut, known.alike.get(airflow_dbt_audit._likeness(cut), []))) }}
{% endmacro %}


{% macro _column(table, known, typed) %}
  {% set name = airflow_dbt_audit._known_name(known, typed) %}
  {% if name is none %}
    {% do airflow_dbt_audit._fail(
        'There is no column {shown} in any schema profile of {shown}. Among its columns: {}.',
        typed, table.label, (known.by_name | list)[:20] | join(', ')
    ) %}
  {% endif %}
  {{ return(known.by_name[name]) }}
{% endmacro %}


{# Where the letter case is not known, a plain name is taken as unquoted, unless the caller confirms its case. #}
{% macro _stored_name(row, typed) %}
  {% if row.exact_name %}
    {{ return(row.name) }}
  {% endif %}
  {% set typed = typed | trim if airflow_dbt_audit._unquoted(typed) | lower == row.name | lower else row.name %}
  {% set is_mixed_case = typed == row.name and typed not in (typed | lower, typed | upper) %}
  {% set is_exact = is_mixed_case or not airflow_dbt_audit._is_plain(typed) %}
  {{ return(airflow_dbt_audit._unquoted(typed) if is_exact else airflow_dbt_audit._folded(typed)) }}
{% endmacro %}


{# Write the quoted name of a column, or the path to a struct's field. #}
{% macro _path(table, row, typed, prefix) %}
  {% if not row.parent %}
    {{ return(prefix ~ airflow_dbt_audit._identifier(airflow_dbt_audit._stored_name(row, typed))) }}
  {% endif %}
  {% set parent = table.current | selectattr('name', 'eq', row.parent) | first %}
  {% if parent.type[:6] | lower in ('array<', 'array(') or parent.type.endswith(']') %}
    {% do airflow_dbt_audit._fail(
        '{shown} lies inside the array {shown}. Use the array, and unnest it.', typed, parent.name
    ) %}
  {% endif %}
  {% set holder, field = airflow_dbt_audit._path(table, parent, typed, prefix), row.name[row.parent | length + 1:] %}
  {{ return(adapter.dispatch('audit_field', 'airflow_dbt_audit')(holder, field)) }}
{% endmacro %}

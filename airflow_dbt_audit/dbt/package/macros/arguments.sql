{# These macros read arguments, and tell the user what is wrong. #}

{% macro _fail(message) %}
  {% do exceptions.raise_compiler_error(airflow_dbt_audit._message(message, varargs)) %}
{% endmacro %}


{# This is not exceptions.warn, which under --warn-error would stop the very build that is to go on. #}
{% macro _log(message) %}
  {% do log(airflow_dbt_audit._message(message, varargs), info=true) %}
{% endmacro %}


{% macro _text(argument, value) %}
  {% if value is not string or not value.strip() %}
    {% do airflow_dbt_audit._fail('{} must be text that is not empty, not {shown}.', argument, value) %}
  {% endif %}
  {{ return(value) }}
{% endmacro %}


{% macro _names(argument, value) %}
  {% set names = [] if value is none else value | list if airflow_dbt_audit._is_list(value) else [value] %}
  {% for name in names if name is not string or not name.strip() %}
    {% do airflow_dbt_audit._fail('{} must be a name or a list of names, not {shown}.', argument, value) %}
  {% endfor %}
  {{ return(names) }}
{% endmacro %}


{% macro _mapping(argument, value) %}
  {% if value is not none and value is not mapping %}
    {% do airflow_dbt_audit._fail('{} must be a dictionary, not {shown}.', argument, value) %}
  {% endif %}
  {% do airflow_dbt_audit._names('Each key of ' ~ argument, (value or {}) | list) %}
  {{ return(value or {}) }}
{% endmacro %}


{% macro _profile_table(profile_src) %}
  {% if profile_src is not string and profile_src.identifier is defined %}
    {{ return(profile_src) }}
  {% elif profile_src is string or profile_src is not sequence or profile_src | length != 2 %}
    {% do airflow_dbt_audit._fail(
        "profile_src must be a pair, such as ('profiles', 'audit'), not {shown}.", profile_src
    ) %}
  {% endif %}
  {{ return(source(profile_src[0], profile_src[1])) }}
{% endmacro %}


{% macro _category_defaults(defaults) %}
  {% set values = {
      'default_varchar': var('default_varchar', '__MISSING__'),
      'default_numeric': var('default_numeric', 0),
      'default_date': var('default_date', '1900-01-01'),
      'default_boolean': var('default_boolean', false),
  } %}
  {% if defaults is string %}
    {% if defaults | trim | lower != 'null' %}
      {% do airflow_dbt_audit._fail("defaults must be a dictionary or the word 'null', not {shown}.", defaults) %}
    {% endif %}
    {{ return({'default_varchar': none, 'default_numeric': none, 'default_date': none, 'default_boolean': none}) }}
  {% endif %}
  {% for name, value in airflow_dbt_audit._mapping('defaults', defaults).items() %}
    {% if name | trim | lower not in values %}
      {% do airflow_dbt_audit._fail(
          'Each key of defaults must be one of {}, not {shown}.', values | list | join(', '), name
      ) %}
    {% endif %}
    {% do values.update({name | trim | lower: value}) %}
  {% endfor %}
  {{ return(values) }}
{% endmacro %}

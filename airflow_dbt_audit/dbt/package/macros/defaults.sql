{# Write a column's default, and tell whether the value fitted its type. If it did not, the SQL is a typed NULL. #}
{% macro _default(column, category_defaults, dropped_types=()) %}
  {% set types = adapter.dispatch('audit_types', 'airflow_dbt_audit')() %}
  {% set type = airflow_dbt_audit._castable_type(column, types) %}
  {% set category = {
      'text': 'varchar', 'boolean': 'boolean', 'date': 'date', 'timestamp': 'date', 'timestamptz': 'date',
      'integer': 'numeric', 'unsigned': 'numeric', 'decimal': 'numeric', 'float': 'numeric',
  }.get(type.kind, 'other') %}
  {% set value = column['default'] if 'default' in column else category_defaults.get('default_' ~ category) %}
  {% if airflow_dbt_audit._is_container(value) %}
    {% do airflow_dbt_audit._fail(
        'A default must be text, a number, a date, true, false or none, not {shown}.', value
    ) %}
  {% endif %}
  {% set text = airflow_dbt_audit._as_text(value) %}
  {% set literal = none if value is none else airflow_dbt_audit._typed_literal(text, type, category) %}
  {% set spelling = types.widest.varchar if literal and category == 'varchar' else type.sql %}
  {% if spelling in dropped_types %}
    {% set spelling = types.widest.varchar ~ ('[]' if spelling.endswith(']') else '') %}
  {% endif %}
  {% set sql = adapter.dispatch('audit_constant', 'airflow_dbt_audit')(literal or 'NULL', spelling, type.kind) %}
  {{ return({'sql': sql, 'fits': value is none or literal is not none}) }}
{% endmacro %}


{% macro _typed_literal(text, type, category) %}
  {% set formats = {
      'time': '([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\\.[0-9]{1,6})?',
      'uuid': '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}',
  } %}
  {% if category == 'varchar' %}
    {{ return(airflow_dbt_audit._literal(text)) }}
  {% elif category == 'numeric' %}
    {{ return(airflow_dbt_audit._number(text | trim, type)) }}
  {% elif category == 'date' %}
    {{ return(airflow_dbt_audit._moment(text | trim, type)) }}
  {% elif category == 'boolean' %}
    {% set flags = {'true': 'TRUE', 'yes': 'TRUE', '1': 'TRUE', 'false': 'FALSE', 'no': 'FALSE', '0': 'FALSE'} %}
    {{ return(flags.get(text | trim | lower)) }}
  {% elif type.kind in formats and airflow_dbt_audit._match(formats[type.kind], text | trim | lower) %}
    {{ return(airflow_dbt_audit._literal(text | trim)) }}
  {% endif %}
  {{ return(none) }}
{% endmacro %}


{# This works on digits, since Jinja has no exact decimals. #}
{% macro _number(text, type) %}
  {% set pattern = '([+-]?)(?=\\.?[0-9])([0-9]*)\\.?([0-9]*)(?:[eE]([+-]?[0-9]{1,3}))?' %}
  {% set found = airflow_dbt_audit._match(pattern, text, 4) %}
  {% if not found %}
    {{ return(none) }}
  {% endif %}
  {% set sign, before, after, exponent = found[1], found[2], found[3], found[4] or '0' %}
  {% set padding = '0' * exponent | int | abs %}
  {% set digits, point = padding ~ before ~ after ~ padding, padding | length + before | length + exponent | int %}
  {% set whole, fraction = digits[:point].lstrip('0'), digits[point:].rstrip('0') %}
  {% if not whole and not fraction %}
    {{ return('0') }}
  {% endif %}
  {% set number = sign | replace('+', '') ~ (whole or '0') ~ ('.' ~ fraction if fraction else '') %}
  {% if type.kind == 'decimal' %}
    {% set fits = not type.limits
        or (fraction | length <= type.limits[1] and whole | length <= type.limits[0] - type.limits[1]) %}
  {% elif type.kind == 'float' %}
    {% set fits = [whole | length, fraction | length] | max <= (38 if type.limits[0] == 32 else 308) %}
  {% else %}
    {% set fits = not fraction and (not type.limits or airflow_dbt_audit._is_in_range(sign, whole, type)) %}
  {% endif %}
  {{ return(number if fits else none) }}
{% endmacro %}


{% macro _is_in_range(sign, digits, type) %}
  {% set bits = type.limits[0] - (1 if type.kind == 'integer' else 0) %}
  {% set large = {127: '170141183460469231731687303715884105728', 128: '340282366920938463463374607431768211456'} %}
  {% set bound = large.get(bits) or (2 ** bits) | string %}
  {% set is_less = digits < bound if digits | length == bound | length else digits | length < bound | length %}
  {{ return(is_less if sign != '-' else type.kind == 'integer' and (is_less or digits == bound)) }}
{% endmacro %}


{% macro _moment(text, type) %}
  {% set found = airflow_dbt_audit._match(
      '(?!0000)([0-9]{4})-(0[1-9]|1[0-2])-([0-9][0-9])'
      ~ '(?:[T ]((?:[01][0-9]|2[0-3]):[0-5][0-9])(:[0-5][0-9](?:\\.[0-9]{1,6})?)?'
      ~ ' ?(?:Z|([+-](?:0[0-9]|1[0-4]):[0-5][0-9]))?)?', text, 6
  ) %}
  {% if not found %}
    {{ return(none) }}
  {% endif %}
  {% set year, month, day = found[1] | int, found[2] | int, found[3] | int %}
  {% set date, zone = text[:10], found[6] or '+00:00' %}
  {% set time = (found[4] or '00:00') ~ (found[5] or ':00') %}
  {% set is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0) %}
  {% set days = (31, 29 if is_leap else 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[month - 1] %}
  {# A count of nanoseconds in 64 bits reaches only so far. #}
  {% if day < 1 or day > days or (type.sql.lower().endswith('_ns') and (year < 1678 or year > 2261)) %}
    {{ return(none) }}
  {% elif type.kind == 'timestamptz' %}
    {{ return(airflow_dbt_audit._literal(date ~ ' ' ~ time ~ zone)) }}
  {% elif zone != '+00:00' or (type.kind == 'date' and time.strip('0:.')) %}
    {{ return(none) }}
  {% endif %}
  {{ return(airflow_dbt_audit._literal(date if type.kind == 'date' else date ~ ' ' ~ time)) }}
{% endmacro %}

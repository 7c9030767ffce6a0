{#
  These macros treat text alike on dbt 1.x and 2.0, whose Jinja is another program. There, these differ or are
  absent: re.fullmatch, re.findall, inline flags, groups(), formatting with repr, chained comparisons, whole numbers
  past 127 bits, the max of nothing, a default for the float filter, get() of a key that holds none, and what tojson
  makes of order and accents.
#}

{# Fill the slots of a message: {} takes a value as it is, and {shown} as it would be typed. #}
{% macro _message(message, values) %}
  {% set pieces = message.split('{') %}
  {% set filled = ['airflow_dbt_audit: ', pieces[0]] %}
  {% for piece in pieces[1:] %}
    {% set style, rest = piece.split('}') %}
    {% do filled.extend([airflow_dbt_audit._shown(values[loop.index0]) if style else values[loop.index0], rest]) %}
  {% endfor %}
  {{ return(filled | join) }}
{% endmacro %}


{% macro _shown(value) %}
  {% if value is not string %}
    {{ return(value | string) }}
  {% endif %}
  {% set text = airflow_dbt_audit._escaped(value) | replace('\x00', '\\x00') %}
  {{ return('"' ~ text ~ '"' if "'" in text else "'" ~ text ~ "'") }}
{% endmacro %}


{# Return the text and then its groups, with '' for an unmatched one, or none unless all of the text matches. #}
{% macro _match(pattern, text, group_count=0) %}
  {% set found = modules.re.search('^(?:' ~ pattern ~ ')(?![\\s\\S])', text) %}
  {% if not found %}
    {{ return(none) }}
  {% endif %}
  {% set groups = [text] %}
  {% for number in range(1, group_count + 1) %}
    {% do groups.append(found.group(number) or '') %}
  {% endfor %}
  {{ return(groups) }}
{% endmacro %}


{# Write a value as Python does, but for true and false. dbt 2.0 writes no float with an exponent. #}
{% macro _as_text(value) %}
  {% set text = value | string %}
  {% set long = value is float and airflow_dbt_audit._match('(-?)(?:([0-9]{17,})\\.0|0\\.(0{4,}[0-9]+))', text, 3) %}
  {% if not long %}
    {{ return(text | lower if value is boolean else text) }}
  {% endif %}
  {% set digits = (long[2] or long[3]).strip('0') %}
  {% set power = (long[2] | length - 1 if long[2] else long[3] | length - digits | length + 1) | string %}
  {% set mantissa = digits[0] ~ ('.' ~ digits[1:] if digits[1:] else '') %}
  {{ return(long[1] ~ mantissa ~ ('e+' if long[2] else 'e-') ~ ('0' if power | length == 1 else '') ~ power) }}
{% endmacro %}


{# Write JSON that can stand in a SQL comment, since it has no star, apostrophe or line break. Numbers become text. #}
{% macro _json(value) %}
  {% set items = [] %}
  {% if value is none or value is boolean %}
    {{ return('null' if value is none else value | string | lower) }}
  {% elif value is mapping and airflow_dbt_audit._is_container(value) %}
    {% for key, item in value.items() %}
      {% do items.append(airflow_dbt_audit._json(key) ~ ': ' ~ airflow_dbt_audit._json(item)) %}
    {% endfor %}
    {{ return('{' ~ items | join(', ') ~ '}') }}
  {% elif airflow_dbt_audit._is_list(value) %}
    {% for item in value %}
      {% do items.append(airflow_dbt_audit._json(item)) %}
    {% endfor %}
    {{ return('[' ~ items | join(', ') ~ ']') }}
  {% endif %}
  {% set text = airflow_dbt_audit._escaped(airflow_dbt_audit._as_text(value)) | replace('"', '\\"') %}
  {{ return('"' ~ text | replace('*', '\\u002a') | replace("'", '\\u0027') ~ '"') }}
{% endmacro %}


{% macro _is_list(value) %}
  {{ return(airflow_dbt_audit._is_container(value) and value is not mapping) }}
{% endmacro %}


{# dbt 2.0 takes a date or time for a mapping too, but only those begin with a digit as text. #}
{% macro _is_container(value) %}
  {{ return(value is iterable and value is not string and (value | string)[:1] not in '0123456789' | list) }}
{% endmacro %}

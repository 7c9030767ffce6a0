{# Tell a type's kind and its limits, which for a number are its bits, or its digits and scale. #}
{% macro _parse_type(spelling, known_types) %}
  {% set re = modules.re %}
  {% set bare = re.sub('\\s+collate\\s+(\'[^\']*\'|"[^"]*"|[\\w.]+)$', '', spelling | trim | lower) %}
  {% set numbers = re.search('\\(\\s*([0-9]+)\\s*(?:,\\s*(-?[0-9]+)\\s*)?\\)', bare) %}
  {% set name = (bare | replace(numbers.group(), ' ') if numbers else bare).split() | join(' ') %}
  {% for kind, limits, names in known_types if name in names %}
    {% set given = [numbers.group(1) | int, (numbers.group(2) or 0) | int] if numbers and kind == 'decimal' else none %}
    {{ return({'kind': kind, 'limits': given or limits, 'sql': spelling | trim}) }}
  {% endfor %}
  {{ return({'kind': 'other', 'sql': spelling | trim}) }}
{% endmacro %}


{# Give the type of a column's default. Where the profile names none that a cast takes, its category's widest serves. #}
{% macro _castable_type(column, types) %}
  {% set type = airflow_dbt_audit._parse_type(column.type, types.known) %}
  {% if type.kind == 'other' and not column.exact_type and column.category in types.widest %}
    {{ return(airflow_dbt_audit._parse_type(types.widest[column.category], types.known)) }}
  {% elif type.kind == 'other' and type.sql | lower in ('', 'user-defined', 'record', 'struct', 'array') %}
    {{ return({'kind': 'other', 'sql': types.widest.varchar}) }}
  {% endif %}
  {# The spelling goes into SQL as it is, so a damaged one must not reach outside its cast. #}
  {% set bare = modules.re.sub('"[^"]*"|`[^`]*`|\'[^\']*\'|-(?=\\d)', '', type.sql) %}
  {% set brackets = namespace(text=modules.re.sub('[\\w\\s.,<>\\[\\]$]', '', bare)) %}
  {% for _ in range(brackets.text | length) %}
    {% set brackets.text = brackets.text | replace('()', '') %}
  {% endfor %}
  {% if brackets.text %}
    {% do airflow_dbt_audit._fail('The schema profile holds {shown}, which is not a type. Accept a new one.', type.sql) %}
  {% endif %}
  {{ return(type) }}
{% endmacro %}

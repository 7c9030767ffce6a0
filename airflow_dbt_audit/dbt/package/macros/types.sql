{# What each type name means on the target warehouse. A number's limits are its bits, or its digits and scale. #}
{% macro _type_names() %}
  {% set common = [
      ('boolean', 'boolean|bool'),
      ('text', 'text|string|n?varchar2?|n?char|character|char(acter)? varying|bpchar|name|citext'),
      ('date', 'date'),
      ('time', 'time|time_ns|time without time zone'),
      ('timestamp', 'timestamp|datetime|timestamp without time zone'),
      ('timestamptz', 'timestamptz|timestamp with time zone'),
      ('uuid', 'uuid'),
  ] %}
  {% set own = {
      'postgres': [
          ('integer', 'smallint|int2|smallserial', 16), ('integer', 'integer|int|int4|serial', 32),
          ('integer', 'bigint|int8|bigserial', 64), ('decimal', 'numeric|decimal'),
          ('float', 'real|float4', 32), ('float', 'double precision|float|float8', 64),
      ],
      'duckdb': [
          ('integer', 'tinyint|int1', 8), ('integer', 'smallint|int2|int16|short', 16),
          ('integer', 'integer|int|int4|int32|signed', 32), ('integer', 'bigint|int8|int64|long', 64),
          ('integer', 'hugeint|int128', 128), ('integer', 'bignum|varint'),
          ('unsigned', 'utinyint|uint8', 8), ('unsigned', 'usmallint|uint16', 16), ('unsigned', 'uinteger|uint32', 32),
          ('unsigned', 'ubigint|uint64', 64), ('unsigned', 'uhugeint|uint128', 128),
          ('decimal', 'decimal|numeric', 18, 3), ('float', 'float|float4|real', 32),
          ('float', 'double|float8|double precision', 64), ('boolean', 'logical'),
          ('timestamp', 'timestamp_[mnu]?s'), ('timestamptz', 'timestamptz_ns'),
      ],
      'snowflake': [
          ('decimal', 'number|fixed|decimal|dec|numeric|integer|(big|small|tiny|byte)?int', 38, 0),
          ('float', 'float[48]?|double|double precision|real', 64),
          ('timestamp', 'timestamp_?ntz'), ('timestamptz', 'timestamp_?l?tz|timestamp with local time zone'),
      ],
      'bigquery': [
          ('integer', 'int64|integer|(big|small|tiny|byte)?int', 64), ('decimal', 'numeric|decimal', 38, 9),
          ('decimal', 'bignumeric|bigdecimal', 76, 38), ('float', 'float64|float', 64), ('timestamptz', 'timestamp'),
      ],
  } %}
  {% if target.type not in own %}
    {% do airflow_dbt_audit._fail('Defaults are made for %s, not for %s.', own | join(', '), target.type) %}
  {% endif %}
  {{ return(own[target.type] + common) }}
{% endmacro %}


{# The widest type of a profile's category. #}
{% macro _widest_type(category) %}
  {% set text, number, boolean = {
      'postgres': ('TEXT', 'NUMERIC', 'BOOLEAN'),
      'duckdb': ('VARCHAR', 'DECIMAL(38, 9)', 'BOOLEAN'),
      'snowflake': ('VARCHAR', 'NUMBER(38, 9)', 'BOOLEAN'),
      'bigquery': ('STRING', 'BIGNUMERIC', 'BOOL'),
  }[target.type] %}
  {{ return({'numeric': number, 'boolean': boolean, 'date': 'DATE'}.get(category, text)) }}
{% endmacro %}


{% macro _parse_type(spelling) %}
  {% set re = modules.re %}
  {% set bare = re.sub('(?i)\\s+COLLATE\\s+(\'[^\']*\'|"[^"]*"|[\\w.]+)$', '', spelling | trim) %}
  {% set numbers = re.search('\\(\\s*(\\d+)\\s*(?:,\\s*(-?\\d+)\\s*)?\\)', bare) %}
  {% set name = (bare | replace(numbers.group(), ' ') if numbers else bare).lower().split() | join(' ') %}
  {% for entry in airflow_dbt_audit._type_names() if re.fullmatch(entry[1], name) %}
    {% set limits = numbers.groups('0') | map('int') | list if numbers and entry[0] == 'decimal' else entry[2:] %}
    {{ return({'kind': entry[0], 'limits': limits, 'sql': spelling | trim}) }}
  {% endfor %}
  {{ return({'kind': 'other', 'sql': spelling | trim}) }}
{% endmacro %}


{% macro _cast(value, spelling) %}
  {% set re = modules.re %}
  {# The spelling goes into SQL as it is, so a damaged one must not reach outside its cast. #}
  {% set bare = re.sub('"[^"]*"|`[^`]*`|\'[^\']*\'|-(?=\\d)', '', spelling) %}
  {% set brackets = namespace(text=re.sub('[\\w\\s.,<>\\[\\]$]', '', bare)) %}
  {% for _ in brackets.text %}
    {% set brackets.text = brackets.text | replace('()', '') %}
  {% endfor %}
  {% if brackets.text %}
    {% do airflow_dbt_audit._fail('The profile holds %r, which is not a type. Accept a new profile.', spelling) %}
  {% endif %}
  {# BigQuery takes lengths, collations and NOT NULL in a column's type, but not in a cast. #}
  {% set column_only = '(`[^`]*`)|\\([\\d\\s,]+\\)|\\s+NOT NULL|\\s+COLLATE\\s+\'[^\']*\'' %}
  {% set spelling = re.sub(column_only, '\\1', spelling) if target.type == 'bigquery' else spelling %}
  {{ return('CAST(' ~ value ~ ' AS ' ~ spelling ~ ')') }}
{% endmacro %}

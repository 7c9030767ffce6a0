{# These macros write names and text, and match the names that a user typed against stored ones. #}

{% macro _name_rules() %}
  {{ return(adapter.dispatch('audit_names', 'airflow_dbt_audit')()) }}
{% endmacro %}


{% macro _identifier(name) %}
  {{ return(adapter.dispatch('audit_identifier', 'airflow_dbt_audit')(name)) }}
{% endmacro %}


{% macro _literal(text) %}
  {% if '\x00' in text %}
    {% do airflow_dbt_audit._fail('{shown} holds a NUL character, which SQL cannot carry. Remove it.', text[:60]) %}
  {% endif %}
  {{ return(adapter.dispatch('audit_literal', 'airflow_dbt_audit')(text)) }}
{% endmacro %}


{% macro _escaped(text) %}
  {{ return(text | replace('\\', '\\\\') | replace('\n', '\\n') | replace('\r', '\\r') | replace('\t', '\\t')) }}
{% endmacro %}


{# Do to an unquoted name what the warehouse does to it. #}
{% macro _folded(name) %}
  {{ return({'upper': name | upper, 'lower': name | lower}.get(airflow_dbt_audit._name_rules().fold, name)) }}
{% endmacro %}


{% macro _is_plain(name) %}
  {{ return(airflow_dbt_audit._match('[A-Za-z_][A-Za-z0-9_]*', name) is not none) }}
{% endmacro %}


{% macro _unquoted(name) %}
  {% set text = name | trim %}
  {{ return(text[1:-1] if text | length > 2 and text[0] == text[-1] and text[0] in '"`' else text) }}
{% endmacro %}


{# Return as much of a name as the warehouse keeps, which it counts in bytes of UTF-8. #}
{% macro _cut(name) %}
  {% set size, limit = namespace(bytes=0), airflow_dbt_audit._name_rules().cut_at %}
  {% for mark in name | list if limit %}
    {% set width = 1 if mark < '\u0080' else 2 if mark < '\u0800' else 3 if mark <= '\uffff' else 4 %}
    {% set size.bytes = size.bytes + width %}
    {% if size.bytes > limit %}
      {{ return(name[:loop.index0]) }}
    {% endif %}
  {% endfor %}
  {{ return(name) }}
{% endmacro %}


{# A plain alias stays as it is, so that it means what it means in the model's own FROM clause. #}
{% macro _alias(alias) %}
  {% set alias = airflow_dbt_audit._text('alias', alias) | trim %}
  {% set quoted = airflow_dbt_audit._identifier(airflow_dbt_audit._unquoted(alias)) %}
  {{ return(alias if airflow_dbt_audit._is_plain(alias) else quoted) }}
{% endmacro %}


{# Split table, schema.table or database.schema.table into its parts, the table first. #}
{% macro _parts(text) %}
  {% set rules = airflow_dbt_audit._name_rules() %}
  {% set part = '\\s*(?:Q((?:[^Q]|QQ)+)Q\\s*|([^Q.\\s][^Q.]*))' | replace('Q', rules.quote) %}
  {% set parts, rest = [], namespace(text=text ~ '.') %}
  {% for _ in range(3) %}
    {% set found = airflow_dbt_audit._match(part ~ '\\.([\\s\\S]*)', rest.text, 3) %}
    {% if found %}
      {% set name = found[1] | replace(rules.quote * 2, rules.quote) if found[1] else found[2] | trim %}
      {% for piece in (name.split('.') if rules.quotes_hold_paths else [name]) %}
        {% do parts.insert(0, {'text': airflow_dbt_audit._cut(piece), 'quoted': found[1] != ''}) %}
      {% endfor %}
      {% set rest.text = found[3] %}
    {% endif %}
  {% endfor %}
  {% if rest.text or parts | length > 3 %}
    {% do airflow_dbt_audit._fail('{shown} is not a name. Write table, schema.table or database.schema.table.', text) %}
  {% endif %}
  {{ return(parts) }}
{% endmacro %}


{# Return the stored name that one part of a table's name means, or none. #}
{% macro _pick(part, names) %}
  {% set rules = airflow_dbt_audit._name_rules() %}
  {% set stored = part.text if part.quoted else airflow_dbt_audit._folded(part.text) %}
  {% set folded = airflow_dbt_audit._folded(part.text) if rules.may_fold_quoted else part.text %}
  {% for spelling in (stored, part.text, folded) if spelling in names %}
    {{ return(spelling) }}
  {% endfor %}
  {% set exact_only = part.quoted and rules.tables_case_sensitive %}
  {{ return(none if exact_only else airflow_dbt_audit._ignoring_case(part.text, names)) }}
{% endmacro %}


{# Return the stored name that a column's name means, or none. #}
{% macro _find(wanted, names) %}
  {% set unquoted = airflow_dbt_audit._unquoted(wanted) %}
  {% for spelling in (wanted, wanted | trim, unquoted) if spelling in names %}
    {{ return(spelling) }}
  {% endfor %}
  {{ return(airflow_dbt_audit._ignoring_case(unquoted, names)) }}
{% endmacro %}


{% macro _ignoring_case(wanted, names) %}
  {% set found, lowered = [], wanted | lower %}
  {% for name in names if name.lower() == lowered and name not in found %}
    {% do found.append(name) %}
  {% endfor %}
  {% if found | length > 1 %}
    {% do airflow_dbt_audit._fail(
        '{shown} could mean any of {shown}. Write it in its exact letter case.', wanted, found | sort
    ) %}
  {% endif %}
  {{ return(found[0] if found else none) }}
{% endmacro %}

{#
  Read each column that has gone from the one that took its place, by `renames` or as it was accepted. An old name
  that no profile has is from before this environment's first profile.
#}
{% macro _rename(table, known, call) %}
  {% set successors, unknown = {}, [] %}
  {% for column in known.by_name.values() if not column.current and column.renamed_to in known.by_name %}
    {% do successors.update({column.name: column.renamed_to}) %}
  {% endfor %}
  {% for old, new in call.renames.items() %}
    {% set is_plain = airflow_dbt_audit._is_plain(old | trim) %}
    {% set as_stored = airflow_dbt_audit._folded(old | trim) if is_plain else airflow_dbt_audit._unquoted(old) %}
    {% set name = airflow_dbt_audit._known_name(known, old) or as_stored %}
    {% do successors.update({name: airflow_dbt_audit._text('Each value of renames', new)}) %}
    {% do unknown.extend([] if name in known.by_name else [name]) %}
  {% endfor %}

  {% for old in successors %}
    {% if old not in known.by_name %}
      {% set last = airflow_dbt_audit._last_successor(table, known, successors, old) %}
      {% do known.by_name.update({old: dict(last, name=old, exact_name=true, renamed=true)}) %}
      {% do known.alike.setdefault(airflow_dbt_audit._likeness(old), []).append(old) %}
    {% elif not known.by_name[old].current and not table.missing %}
      {% set last = airflow_dbt_audit._last_successor(table, known, successors, old) %}
      {% do known.by_name[old].update(current=last.current, renamed=true) %}
    {% endif %}
  {% endfor %}
  {% if unknown and not table.missing %}
    {% do airflow_dbt_audit._refuse_idle_renames(table, known, call, unknown) %}
  {% endif %}
{% endmacro %}


{# Follow a chain of renames to a column that is there, or to its end. A loop ends too. #}
{% macro _last_successor(table, known, successors, old) %}
  {% set at = namespace(name=old) %}
  {% for _ in successors %}
    {% set typed = successors[at.name] %}
    {% set name = airflow_dbt_audit._known_name(known, typed) or airflow_dbt_audit._find(typed, successors | list) %}
    {% set at.name = name or typed %}
    {% if at.name not in successors or known.by_name.get(at.name, {}).get('current') or loop.last %}
      {{ return(airflow_dbt_audit._column(table, known, at.name)) }}
    {% endif %}
  {% endfor %}
{% endmacro %}


{# An unknown name that nothing uses may be a typing mistake for a column that now gets a default. #}
{% macro _refuse_idle_renames(table, known, call, unknown) %}
  {% set used, needed = [], [] %}
  {% for typed in call.columns %}
    {% do used.append(airflow_dbt_audit._column(table, known, typed)) %}
  {% endfor %}
  {% for typed in call.columns + call.renames.values() | list %}
    {% do needed.append(airflow_dbt_audit._known_name(known, typed)) %}
  {% endfor %}
  {% for old in unknown if old not in needed and used | rejectattr('current') | list %}
    {% do airflow_dbt_audit._fail(
        'There is no column {shown} in any schema profile of {shown}. Check renames.', old, table.label
    ) %}
  {% endfor %}
{% endmacro %}

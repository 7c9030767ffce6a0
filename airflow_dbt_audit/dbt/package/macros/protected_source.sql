{#
  A project opts in to these macros by putting its own `source`, `get_test_sql` and `should_store_failures` before
  dbt's: https://docs.getdbt.com/reference/dbt-jinja-functions/builtins
#}

{# Return the source's relation. Only while it lacks a column does a model get a subquery, with a NULL in its place. #}
{% macro protected_source(source_name, table_name) %}
  {% set relation = builtins.source(source_name, table_name) %}
  {% set is_model = execute and model is mapping and model.get('resource_type') == 'model' %}
  {% set style = is_model and airflow_dbt_audit._read_style(model.raw_code, model.config, source_name, table_name) %}
  {% set table = style and airflow_dbt_audit._damaged_source(source_name, table_name) %}
  {% if not table %}
    {{ return(relation) }}
  {% endif %}
  {% set call = {'columns': table.names, 'required': [], 'renames': {}} %}
  {% set columns = airflow_dbt_audit._columns(table, call, {}) %}
  {% set plan = airflow_dbt_audit._select(table, columns, '', airflow_dbt_audit._category_defaults('null')) %}
  {% set rows = '(SELECT * FROM ' ~ relation ~ ')' if (relation | string).startswith('(') else relation %}
  {# The subquery is one line without a comment, since the call may stand in one. The drift check knows its two ends. #}
  {% set select_list = plan.select_list | replace(',\n', ', ') %}
  {% set alias = '' if style == 'aliased' else ' AS ' ~ relation.include(database=false, schema=false).render() %}
  {{ return('(SELECT ALL ' ~ select_list ~ ' FROM ' ~ rows ~ ' AS protected_source)' ~ alias) }}
{% endmacro %}


{# Make a test that names a source's lost column a warning, since an error would skip all models below the source. #}
{% macro source_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
  {% set lost = airflow_dbt_audit.lost_columns_of_test() %}
  {% if not lost %}
    {{ return(dbt.get_test_sql(main_sql, fail_calc, warn_if, error_if, limit)) }}
  {% endif %}
  {% do airflow_dbt_audit._log('{} cannot run without {}, and so only warns.', model.name, lost | join(', ')) %}
  {{ return('SELECT 1 AS failures, TRUE AS should_warn, FALSE AS should_error') }}
{% endmacro %}


{# Return the lost columns of sources that the running test names. #}
{% macro lost_columns_of_test() %}
  {% set lost = [] %}
  {% for id in (model.depends_on.nodes if execute else []) if id in graph.sources %}
    {% set node = graph.sources[id] %}
    {% set table = airflow_dbt_audit._damaged_source(node.source_name, node.name) %}
    {% for name in table.lost if table %}
      {% set word = '(?:^|\\W)' ~ modules.re.sub('(\\W)', '\\\\\\1', name | lower) ~ '(?:\\W|$)' %}
      {% if modules.re.search(word, airflow_dbt_audit._tested_text(node) | lower) %}
        {% do lost.append(node.source_name ~ '.' ~ node.name ~ '.' ~ name) %}
      {% endif %}
    {% endfor %}
  {% endfor %}
  {{ return(lost) }}
{% endmacro %}


{# Return the part of the running test that can name a source's columns. #}
{% macro _tested_text(node) %}
  {% set given = (model.get('test_metadata') or {}).get('kwargs') %}
  {% if not given %}
    {{ return(modules.re.sub("\\{\\{[^}]*\\}\\}|'[^']*'", ' ', airflow_dbt_audit._uncommented(model.raw_code))) }}
  {% endif %}
  {% set is_on_source = "source('" ~ node.source_name ~ "', '" ~ node.name ~ "')" in given.get('model') | string %}
  {% set texts = [model.config.get('where') or ''] if is_on_source else [] %}
  {% set of_others = ('model', 'to', 'values', 'field' if is_on_source else 'column_name') %}
  {% for key, value in given.items() if key not in of_others %}
    {% do texts.append(value | string) %}
  {% endfor %}
  {{ return(texts | join(' ')) }}
{% endmacro %}


{#
  Tell how a model reads a source: 'plain' or 'aliased' after FROM or JOIN each time, or else none. All calls get the
  same answer, and one that hands the relation to a macro needs a real one. protected_sources.py has the same rules.
#}
{% macro _read_style(raw_code, config, source_name, table_name) %}
  {% set re = modules.re %}
  {% set call = '\\bsource\\s*\\(\\s*[\'"]([^\'"]*)[\'"]\\s*,\\s*[\'"]([^\'"]*)[\'"]\\s*\\)' %}
  {% set code = re.sub(call, '<\\1 \\2>', airflow_dbt_audit._uncommented(raw_code) | lower) %}
  {% set code = code | replace(('<' ~ source_name ~ ' ' ~ table_name ~ '>') | lower, '¤') %}
  {% set needs_table = '\\bsource\\s*\\(|\\b(?:_partition|_table_suffix|_file_name|metadata\\$|(?:ctid|xmin|rowid)\\b)' %}
  {% if '¤' not in code or re.search(needs_table, code ~ config) %}
    {{ return(none) }}
  {% endif %}
  {% set read = '(?:\\bfrom|\\bjoin|,)\\s*\\{\\{-?\\s*¤\\s*-?\\}\\}(?:\\s|\\{%[^%]*%\\})*' %}
  {% set clause = 'where|group|having|qualify|window|order|limit|union|except|intersect|minus|join|inner|left'
      ~ '|right|full|cross|natural|asof|semi|anti|on|using|select|pivot|unpivot' %}
  {% set of_table = 'tablesample|sample|for|at|before|changes' %}
  {% set endings = {
      'plain': '(?=$|[),;]|\\{\\{|(?:' ~ clause ~ ')\\b)',
      'aliased': '(?=["`a-z_])(?!(?:' ~ clause ~ '|' ~ of_table ~ ')\\b)',
  } %}
  {% for style, ending in endings.items() if '¤' not in re.sub(read ~ ending, ' ', code) %}
    {{ return(style) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}


{#
  Return a source's profiles if they lack a column, and the table still does. Its columns of this moment stand for the
  current ones, so that a profile from last night hides nothing.
#}
{% macro _damaged_source(source_name, table_name) %}
  {% set stored = airflow_dbt_audit._source_profiles(source_name, table_name) %}
  {% if not stored or stored.missing or stored.sharded %}
    {{ return(none) }}
  {% endif %}
  {% set base = stored.base | rejectattr('parent') | list %}
  {% set profiled = stored.current | map(attribute='name') | map('lower') | list %}
  {% if not base | map(attribute='name') | map('lower') | reject('in', profiled) | list %}
    {{ return(none) }}
  {% endif %}
  {% set relation = builtins.source(source_name, table_name) %}
  {% set live = adapter.get_columns_in_relation(relation) | map(attribute='name') | list %}
  {% set present, kept, lost, current = live | map('lower') | list, [], [], [] %}
  {% for row in base if row.name | lower in present or row.name | lower not in profiled %}
    {% do kept.append(row) %}
    {% do lost.extend([] if row.name | lower in present else [row.name]) %}
  {% endfor %}
  {% set names = kept | map(attribute='name') | list %}
  {% set known = names | map('lower') | list %}
  {% for name in live %}
    {% do current.append({'name': name, 'type': '', 'exact_name': true}) %}
    {% do names.extend([] if name | lower in known else [name]) %}
  {% endfor %}
  {{ return(dict(stored, base=kept, current=current, names=names, lost=lost) if live and lost else none) }}
{% endmacro %}


{# Return a source's profiles, or none before the first snapshot, or where the drift check would not tell of a loss. #}
{% macro _source_profiles(source_name, table_name) %}
  {% set of_source = graph.sources.values() | selectattr('source_name', 'eq', source_name) %}
  {% set node = of_source | selectattr('name', 'eq', table_name) | first %}
  {% set metas = [node.config.get('meta'), node.get('meta'), node.get('source_meta')] | select %}
  {% set audit = metas | map(attribute='audit') | select('mapping') | list %}
  {% if audit and audit[0].get('enabled') | string | lower in ('false', 'no', '0') %}
    {{ return(none) }}
  {% endif %}
  {# dbt records a source that is asked for only while it parses, so this one stays out of the lineage. #}
  {% set profile_src = var('audit_profile_src', ('profiles', 'sfdc_schema_audit')) %}
  {% set profile_table = builtins.source(profile_src[0], profile_src[1]) %}
  {% set name = builtins.source(source_name, table_name).render() %}
  {% if name[:1] == "'" or name[-1:] == ')' or not load_relation(profile_table) %}
    {{ return(none) }}
  {% endif %}
  {% set base, current = var('audit_base_profile', 'base'), var('audit_current_profile', 'current') %}
  {{ return(airflow_dbt_audit._read_profiles(profile_table, name, base, current, optional=true)) }}
{% endmacro %}


{% macro _uncommented(code) %}
  {{ return(modules.re.sub('[{]#[\\s\\S]*?#[}]|/\\*[\\s\\S]*?\\*/|--.*', ' ', code)) }}
{% endmacro %}

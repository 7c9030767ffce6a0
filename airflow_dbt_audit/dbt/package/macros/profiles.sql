{# Read one table's base and current columns from the profile table, in one query. #}
{% macro _read_profiles(profile_table, table_name, base_profile, current_profile, optional=false) %}
  {% set parts = airflow_dbt_audit._parts(table_name) %}
  {% set base_profile = airflow_dbt_audit._text('base_profile', base_profile) | trim %}
  {% set current_profile = airflow_dbt_audit._text('current_profile', current_profile) | trim %}
  {% set missing_profile = current_profile ~ ':missing' %}
  {% set profiles = [base_profile, current_profile, missing_profile] %}
  {% set rows = airflow_dbt_audit._rows(profile_table, parts[0].text, profiles) %}
  {# A pattern profiles events_20260101, events_20260102 and so on only as the one table events_*. #}
  {% set has_shards = airflow_dbt_audit._name_rules().has_shards %}
  {% set date = '(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])' %}
  {% set shard = has_shards and airflow_dbt_audit._match('([\\s\\S]*[^0-9])' ~ date, parts[0].text, 1) %}
  {% if shard and not rows %}
    {% set parts = [{'text': shard[1] ~ '*', 'quoted': true}] + parts[1:] %}
    {% set rows = airflow_dbt_audit._rows(profile_table, parts[0].text, profiles) %}
  {% endif %}
  {% set relation = airflow_dbt_audit._choose_table(table_name, parts, rows) %}

  {% set own = {} %}
  {% for profile in profiles %}
    {% set in_profile = rows | selectattr('profile', 'eq', profile) | list %}
    {% set of_table = in_profile | selectattr('relation', 'eq', relation) | list %}
    {% do own.update({profile: of_table or in_profile | selectattr('relation', 'none') | list}) %}
  {% endfor %}
  {% set current = own[missing_profile] or own[current_profile] %}
  {% if optional and not current %}
    {{ return(none) }}
  {% elif not current %}
    {% do airflow_dbt_audit._fail(
        'There is no current profile of {shown}: {} has no rows for it under {shown}. Take a schema profile first.',
        table_name, profile_table.render(), current_profile
    ) %}
  {% endif %}
  {# No catalog lists the column that tells a row's shard. #}
  {% set is_sharded = has_shards and not shard and relation and relation[0].endswith('*') %}
  {% set suffix = [{'name': '_TABLE_SUFFIX', 'type': 'STRING', 'exact_name': true}] if is_sharded else [] %}
  {% set times = current | map(attribute='taken_at') | select | map('string') | list %}
  {{ return({
      'label': table_name,
      'base': own[base_profile] + suffix,
      'current': [] if own[missing_profile] else own[current_profile] | rejectattr('retired') | list + suffix,
      'missing': own[missing_profile] != [],
      'taken_at': times | max if times else none,
      'sharded': relation if is_sharded else none,
  }) }}
{% endmacro %}


{# A row without a format version is dbt_schema_drift's, which keeps no letter case and no type's parameters. #}
{% macro _rows(profile_table, bare_name, profiles) %}
  {% set literals = [] %}
  {% for profile in profiles %}
    {% do literals.append(airflow_dbt_audit._literal(profile)) %}
  {% endfor %}
  {% set names = airflow_dbt_audit._literal(bare_name | lower) ~ ', LOWER(' ~ airflow_dbt_audit._literal(bare_name) ~ ')' %}
  {# render() leaves out the filter that --empty and --sample would add. #}
  {% set select = adapter.dispatch('audit_profile_rows', 'airflow_dbt_audit') %}
  {% set result = run_query(select(profile_table.render(), literals | join(', '), names)) %}
  {% set keys, rows = result.column_names | map('lower') | list, [] %}
  {% for values in result.rows if values[keys.index('column_name')] is not none %}
    {% set row = dict(zip(keys, values)) %}
    {% if (row.get('format_version') or 1) > 1 %}
      {% do airflow_dbt_audit._fail(
          '{} was written by a later release. Upgrade this package.', profile_table.render()
      ) %}
    {% endif %}
    {% do rows.append({
        'profile': row.profile_name,
        'relation': (row.exact_table_name, row.schema_name, row.database_name) if row.get('schema_name') else none,
        'name': row.column_name,
        'type': row.data_type or '',
        'category': row.data_type_category | string | trim | lower,
        'parent': row.get('parent_column'),
        'retired': row.get('is_retired') or false,
        'renamed_to': row.get('renamed_to'),
        'exact_name': true if row.get('format_version') else false,
        'exact_type': true if row.get('format_version') else false,
        'taken_at': row.get('profile_timestamp'),
    }) %}
  {% endfor %}
  {{ return(rows) }}
{% endmacro %}


{# Return the profiled (table, schema, database) that a name means, or none. #}
{% macro _choose_table(table_name, parts, rows) %}
  {% set found = namespace(relations=rows | map(attribute='relation') | select | unique | list) %}
  {% for position in range(parts | length) | reverse %}
    {% set name = airflow_dbt_audit._pick(parts[position], found.relations | map(attribute=position) | list) %}
    {% set found.relations = found.relations | selectattr(position, 'eq', name) | list %}
  {% endfor %}
  {% if parts | length == 2 %}
    {% set here = airflow_dbt_audit._ignoring_case(target.database, found.relations | map(attribute=2) | list) %}
    {% set found.relations = found.relations | selectattr(2, 'eq', here) | list or found.relations %}
  {% endif %}
  {% if found.relations | length > 1 %}
    {% do airflow_dbt_audit._fail(
        '{shown} is ambiguous: it could mean {}. Write which.',
        table_name, found.relations | map('reverse') | map('join', '.') | sort | join(' or ')
    ) %}
  {% endif %}
  {{ return(found.relations[0] if found.relations else none) }}
{% endmacro %}


{% macro _check_age(table, current_profile, max_profile_age) %}
  {% if max_profile_age is none %}
    {{ return(none) }}
  {% endif %}
  {% set is_timedelta = max_profile_age.days is defined %}
  {% set seconds = max_profile_age.total_seconds() if is_timedelta else max_profile_age %}
  {% if not airflow_dbt_audit._match('[0-9]*\\.?[0-9]+(?:e[+-]?[0-9]+)?', seconds | string | trim) %}
    {% do airflow_dbt_audit._fail(
        'max_profile_age must be a timedelta or a number of seconds, not {shown}.', max_profile_age
    ) %}
  {% elif not table.taken_at %}
    {% do airflow_dbt_audit._fail(
        'The schema profile of {shown} has no time, so max_profile_age cannot be checked.', table.label
    ) %}
  {% endif %}
  {% set datetime, utc = modules.datetime.datetime, modules.pytz.utc %}
  {% set taken_at = datetime.fromisoformat(table.taken_at) %}
  {% set taken_at = taken_at if taken_at.tzinfo else taken_at.replace(tzinfo=utc) %}
  {% if (datetime.now(utc) - taken_at).total_seconds() > seconds | float %}
    {% do airflow_dbt_audit._fail(
        'The schema profile {shown} of {shown}, taken at {}, is older than max_profile_age. Take a new one.',
        current_profile, table.label, modules.re.sub('\\.[0-9]+', '', taken_at.isoformat())
    ) %}
  {% endif %}
{% endmacro %}

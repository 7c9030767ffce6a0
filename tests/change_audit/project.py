"""A dbt project in which each model shows one way to change, or to stay as it is. `files(2)` is `files(1)` changed."""

from tests.support.manifests import PROJECT_FILE

SETTINGS = """
vars: {rate: N, steady: 1, reader: public}
on-run-start:
  - "{{ define_functions() }}"
  - "create or replace macro {{ target.schema }}.steady_fn(x) as x"
on-run-end:
  - "analyze -- for {{ var('reader') }}"
models:
  shop:
    +materialized: table
    var_in_yaml_hook: {+post-hook: "update {{ this }} set v = {{ var('rate') }}"}
    harmless_hook: {+post-hook: "{{ index_for(var('reader')) }}"}
    var_in_yaml_config: {+sql_header: "set variable from_yaml = N;"}
    retagged: {+tags: [tagN]}
"""
PROPERTIES = """
version: 2
models:
  - {name: reads_meta, config: {meta: {k: N}}}
  - {name: meta_in_hook, config: {meta: {k: N}}}
  - {name: unread_meta, description: Take N, config: {meta: {k: N}}}
"""
MACROS = """
{% macro define_functions() %} create or replace macro {{ target.schema }}.scaled(x) as x * N {% endmacro %}
{% macro rate() %}N{% endmacro %}
{% macro late_rate() %}N{% endmacro %}
{% macro one() %}1{% endmacro %}
{% macro apply_all(macros) %}{% for each in macros %}{{ each() }}{% endfor %}{% endmacro %}
{% macro dispatched() %}{{ return(adapter.dispatch('dispatched')()) }}{% endmacro %}
{% macro default__dispatched() %}N{% endmacro %}
{% macro set_rate() %}update {{ this }} set v = N{% endmacro %}
{% macro index_for(role) %}create index if not exists by_v on {{ this }} (v) /* {{ role }} */{% endmacro %}
{% materialization scaled_table, default %}
  {% call statement('main') %}create or replace table {{ this }} as select v * N as v from ({{ sql }}){% endcall %}
  {% do adapter.commit() %}
  {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}
"""
INCREMENTAL = "{{ config(materialized='incremental') }} "
ONLY_NEW = "\n{% if is_incremental() %} where 1 > (select max(v) from {{ this }}) {% endif %}"

#: Their rows differ between the two versions, although most of their files do not.
CHANGING = {
    "edited": "select N as v",
    "child": "select * from {{ ref('edited') }}",
    "named_by_hand": "select * from {{ target.schema }}.edited",
    "calls_function": "select {{ target.schema }}.scaled(1) as v",
    "reads_var": "select {{ var('rate') }} as v",
    "reads_var_inline": "select * from {{ ref('inlined_var') }}",
    "var_in_hook": "{{ config(post_hook='update {{ this }} set v = {{ var(\"rate\") }}') }} select 0 as v",
    "var_in_yaml_hook": "select 0 as v",
    "var_in_yaml_config": "select getvariable('from_yaml') as v",
    "var_in_incremental": INCREMENTAL + "select {{ var('rate') }} as v" + ONLY_NEW,
    "var_in_first_build": INCREMENTAL + "select {% if is_incremental() %}0{% else %}{{ var('rate') }}{% endif %} as v",
    "reads_meta": "select {{ config.get('meta').get('k') if execute else 0 }} as v",
    "meta_in_hook": "{{ config(post_hook='update {{ this }} set v = {{ model.config.meta.k or 0 }}') }} select 0 as v",
    "reads_graph": "select {{ graph.nodes['model.shop.unread_meta'].config.meta.k if execute else 0 }} as v",
    "macro_as_value": "select {{ apply_all([rate]) }} as v",
    "macro_by_key": "select {{ context['rate']() }} as v",
    "macro_by_worked_out_key": "select {{ context['ra' ~ 'te']() if execute else 0 }} as v",
    "macro_at_run_time": "select {% if execute %}{{ late_rate() }}{% else %}0{% endif %} as v",
    "macro_dispatched": "select {{ dispatched() }} as v",
    "macro_in_hook": "{{ config(post_hook='{{ set_rate() }}') }} select 0 as v",
    "own_materialization": "{{ config(materialized='scaled_table') }} select 1 as v",
    "reads_seed": "select * from {{ ref('small') }}",
    "reads_large_seed": "select count(distinct text) as v from {{ ref('large') }}",
}
#: Any two manifests show that these are the same.
STEADY = {
    "plain": "select 1 as v",
    "reads_plain": "select * from {{ ref('plain') }}",
    "retagged": "select 1 as v",
    "unread_meta": "select 1 as v",
    "steady_macro": "select {{ one() }} as v -- rate",
    "variable_like_a_macro": "{% set rate = 1 %} select {{ rate }} as v",
    "steady_function": "select {{ target.schema }}.steady_fn(1) as v",
    "harmless_hook": "select 1 as v",
    "steady_hook": "{{ config(post_hook='update {{ this }} set v = 2') }} select 1 as v",
    "steady_incremental": INCREMENTAL + "select 1 as v" + ONLY_NEW,
    "var_in_config": "{{ config(enabled=var('steady') == 1) }} select 1 as v",
    "stamped": "select 1 as v -- {{ run_started_at }} {{ invocation_id }}",
    "by_adapter": "select {{ 1 if target.type == 'duckdb' else 2 }} as v",
}
#: Only their compiled SQL shows that these are the same.
STEADY_IF_COMPILED = {
    "steady_var": "select {{ var('steady') }} as v from {{ ref('plain') }}",
    "steady_var_stamped": "select {{ var('steady') }} as v -- {{ run_started_at }} {{ invocation_id }}",
    "steady_var_incremental": INCREMENTAL + "select {{ var('steady') }} as v" + ONLY_NEW,
}


def files(number):
    """The project's files, in its first or second version."""
    models = CHANGING | STEADY | STEADY_IF_COMPILED
    models["inlined_var"] = "{{ config(materialized='ephemeral') }} select {{ var('rate') }} as v"
    written = {
        "dbt_project.yml": PROJECT_FILE + SETTINGS,
        "models/properties.yml": PROPERTIES,
        "macros/macros.sql": MACROS,
        "seeds/small.csv": "v\nN\n",
        "seeds/large.csv": "text\n" + f"{'x' * 50_000}1\n" * 22 + f"{'x' * 50_000}N\n",
        **{f"models/{name}.sql": sql for name, sql in models.items()},
    }
    return {path: text.replace("N", str(number)) for path, text in written.items()}

{% snapshot account_history %}
{{ config(unique_key='id', strategy='check', check_cols=['name']) }}
select id, name from {{ source('sfdc', 'account') }}
{% endsnapshot %}

-- If one of these columns vanishes from the source, it becomes a typed default and this model still builds.
select
    {{ airflow_dbt_audit.safe_select_list_from_profiles(
        table_name='accounts',
        alias='accounts',
        used_columns=['id', 'name', 'region', 'signed_up_on']
    ) }}
from {{ source('raw', 'accounts') }} as accounts

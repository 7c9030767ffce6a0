select {{ airflow_dbt_audit.safe_select_list_from_profiles('account', 'a', ['id', 'name', 'region'], required_columns=['id']) }}
from {{ source('sfdc', 'account') }} as a

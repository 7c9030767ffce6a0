select id, name, region from {{ ref('stg_accounts') }}

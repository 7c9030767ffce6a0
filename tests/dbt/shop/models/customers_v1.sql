select id from {{ ref('stg_accounts') }}

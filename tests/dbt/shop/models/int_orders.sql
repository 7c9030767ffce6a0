{{ config(materialized='ephemeral') }}
select o.id, o.day, o.amount, a.region
from {{ ref('stg_orders') }} as o
join {{ ref('stg_accounts') }} as a on a.id = o.account_id

select id, status, amount from {{ ref('stg_orders') }}

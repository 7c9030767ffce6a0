select
    id as order_id,
    account_id as customer_id,
    ordered_on,
    currency,
    amount
from {{ source('raw', 'orders') }}
where status <> 'cancelled'

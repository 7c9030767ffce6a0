with spending as (
    select customer_id, count(*) as orders, sum(amount) as revenue
    from {{ ref('stg_orders') }}
    group by customer_id
)

select
    accounts.id as customer_id,
    accounts.name,
    accounts.region,
    accounts.signed_up_on,
    coalesce(spending.orders, 0) as orders,
    coalesce(spending.revenue, 0) as revenue
from {{ ref('stg_accounts') }} as accounts
left join spending on spending.customer_id = accounts.id

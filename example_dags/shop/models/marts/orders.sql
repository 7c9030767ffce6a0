select order_id, ordered_on, currency, amount
from {{ ref('stg_orders') }}

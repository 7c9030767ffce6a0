select region, day, sum(amount) as amount from {{ ref('orders') }} group by region, day

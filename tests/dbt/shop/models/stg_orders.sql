select id, account_id, amount, day from {{ source('sfdc', 'orders') }}

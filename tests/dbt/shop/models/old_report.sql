select id, tier from {{ source('sfdc', 'account') }} where region is not null

select a.id, a.name, a.region from {{ source('sfdc', 'account') }} as a

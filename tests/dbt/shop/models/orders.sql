{{ config(materialized='incremental', unique_key='id', alias='fct_orders') }}
select id, day, region, {{ money('amount') }} as amount from {{ ref('int_orders') }}

{{ config(alias='billing_orders') }}
select 1 as id

{{ config(materialized='table', schema='marts', alias='fct_sales') }}
select * from {{ ref('paid') }}

select cast(ordered_at as date) as day, sum(amount) as revenue from {{ ref('sales') }} group by 1

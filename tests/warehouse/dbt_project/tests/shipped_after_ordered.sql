select * from {{ ref('sales') }} where shipped_at < ordered_at

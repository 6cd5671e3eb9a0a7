select id as buyer_id, name, created_at from {{ source('raw', 'customers') }}

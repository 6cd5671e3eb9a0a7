name: dbt_expectations

{# Stand-ins for the tests of dbt-expectations, with the same arguments and meaning. None of its code is here. #}

{% macro broken(model, value, holds, row_condition) %}
select 1 from (select {{ value }} as v from {{ model }} where {{ row_condition or "true" }}) as t
where ({{ holds }}) is false
{% endmacro %}

{% macro outside(model, value, low, high, strictly, row_condition) %}
{% set holds %}
true {% if low is not none %} and v {{ ">" if strictly else ">=" }} {{ low }} {% endif %}
{% if high is not none %} and v {{ "<" if strictly else "<=" }} {{ high }} {% endif %}
{% endset %}
{{ dbt_expectations.broken(model, value, holds, row_condition) }}
{% endmacro %}

{% test expect_column_values_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, column_name, min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_value_lengths_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "length(" ~ column_name ~ ")", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_min_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "min(" ~ column_name ~ ")", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_max_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "max(" ~ column_name ~ ")", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_sum_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "sum(" ~ column_name ~ ")", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_mean_to_be_between(model, column_name, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "avg(" ~ column_name ~ ")", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_table_row_count_to_be_between(model, min_value=none, max_value=none, strictly=false, row_condition=none) %}
{{ dbt_expectations.outside(model, "count(*)", min_value, max_value, strictly, row_condition) }}
{% endtest %}

{% test expect_column_pair_values_A_to_be_greater_than_B(model, column_A, column_B, or_equal=false, row_condition=none) %}
{{ dbt_expectations.broken(model, column_A ~ (" >= " if or_equal else " > ") ~ column_B, "v", row_condition) }}
{% endtest %}

{% test expect_column_values_to_not_be_null(model, column_name, row_condition=none) %}
{{ dbt_expectations.broken(model, column_name, "v is not null", row_condition) }}
{% endtest %}

{% test expect_column_values_to_be_in_set(model, column_name, value_set, quote_values=true, row_condition=none) %}
{% set holds = "coalesce(v in (" ~ dbt_utils.listed(value_set, quote_values) ~ "), false)" %}
{{ dbt_expectations.broken(model, column_name, holds, row_condition) }}
{% endtest %}

{% test expect_column_values_to_not_be_in_set(model, column_name, value_set, quote_values=true, row_condition=none) %}
{% set holds = "v not in (" ~ dbt_utils.listed(value_set, quote_values) ~ ")" %}
{{ dbt_expectations.broken(model, column_name, holds, row_condition) }}
{% endtest %}

{% test expect_compound_columns_to_be_unique(model, column_list, ignore_row_if="all_values_are_missing", row_condition=none) %}
{% set joint = " is null and " if ignore_row_if == "all_values_are_missing" else " is null or " %}
select 1 as n from {{ model }} where ({{ row_condition or "true" }}) and not ({{ column_list | join(joint) }} is null)
group by {{ column_list | join(", ") }} having count(*) > 1
{% endtest %}

{% test expect_column_values_to_be_unique(model, column_name, row_condition=none) %}
{{ dbt_expectations.test_expect_compound_columns_to_be_unique(model, [column_name], row_condition=row_condition) }}
{% endtest %}

{% test expect_column_values_to_match_regex(model, column_name, regex) %}
{{ dbt_expectations.broken(model, column_name, "v ~ '" ~ regex ~ "'", none) }}
{% endtest %}

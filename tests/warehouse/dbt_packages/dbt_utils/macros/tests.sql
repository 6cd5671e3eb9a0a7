{# Stand-ins for the tests of dbt-utils, with the same arguments and meaning. None of its code is here. #}

{% test accepted_range(model, column_name, min_value=none, max_value=none, inclusive=true) %}
select 1 from {{ model }} where false
{% if min_value is not none %} or {{ column_name }} {{ "<" if inclusive else "<=" }} {{ min_value }} {% endif %}
{% if max_value is not none %} or {{ column_name }} {{ ">" if inclusive else ">=" }} {{ max_value }} {% endif %}
{% endtest %}

{% test at_least_one(model, column_name) %}
select 1 from {{ model }} having count({{ column_name }}) = 0
{% endtest %}

{% test equal_rowcount(model, compare_model) %}
{{ config(fail_calc="sum(coalesce(diff_count, 0))") }}
select abs(a.n - b.n) as diff_count
from (select count(*) as n from {{ model }}) a, (select count(*) as n from {{ compare_model }}) b
{% endtest %}

{% test expression_is_true(model, expression, column_name="") %}
select 1 from {{ model }} where ({{ column_name }} {{ expression }}) is false
{% endtest %}

{% test not_accepted_values(model, column_name, values, quote=true) %}
select distinct {{ column_name }} from {{ model }}
where {{ column_name }} in ({{ dbt_utils.listed(values, quote) }})
{% endtest %}

{% test not_constant(model, column_name, group_by_columns=[]) %}
select 1 as n from {{ model }}
{% if group_by_columns %} group by {{ group_by_columns | join(", ") }} {% endif %}
having count(distinct {{ column_name }}) = 1
{% endtest %}

{% test not_empty_string(model, column_name, trim_whitespace=true) %}
select 1 from {{ model }} where {{ column_name }} ~ '^{{ " *" if trim_whitespace }}$'
{% endtest %}

{% test not_null_proportion(model, column_name, at_least, at_most=1) %}
select 1 from {{ model }}
having count({{ column_name }}) not between {{ at_least }} * count(*) and {{ at_most }} * count(*)
{% endtest %}

{% test recency(model, field, datepart, interval) %}
select 1 from {{ model }}
having max({{ field }}) < {{ dbt.dateadd(datepart, -interval, dbt.current_timestamp()) }}
{% endtest %}

{% test relationships_where(model, column_name, to, field, from_condition="true", to_condition="true") %}
select 1 from {{ model }} where ({{ from_condition }}) and {{ column_name }} is not null
and {{ column_name }} not in (select {{ field }} from {{ to }} where {{ field }} is not null and {{ to_condition }})
{% endtest %}

{% test unique_combination_of_columns(model, combination_of_columns) %}
select 1 as n from {{ model }} group by {{ combination_of_columns | join(", ") }} having count(*) > 1
{% endtest %}

{% macro listed(values, quote) %}
{% for value in values %}{{ "'" ~ value ~ "'" if quote else value }}{{ "," if not loop.last }}{% endfor %}
{% endmacro %}

{% macro money(column) %}round({{ column }}, {{ digits() }}){% endmacro %}

"""These rules say how Snowflake reads a query."""

from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules

READING = ReadingRules(
    line_comments=("--", "//"),
    nested_comments=False,
    backslash_escapes=True,
    variables=True,
    bare_date_parts=True,
    dollar_positions=True,
    default_schema="PUBLIC",
    logs_dynamic_sql=True,
    # QUOTED_IDENTIFIERS_IGNORE_CASE does this: https://docs.snowflake.com/en/sql-reference/identifiers-syntax
    quotes_may_fold=True,
    query_functions=r"to_query|system\$\w*reference",
)

"""These rules say how BigQuery reads a query."""

from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules

READING = ReadingRules(
    line_comments=("--", "#"),
    nested_comments=False,
    string_quotes=("'''", '"""', "'", '"'),
    backslash_escapes=True,
    variables=True,
    bare_date_parts=True,
    paths_in_from=True,
    aliases_first=frozenset({"group", "having", "order"}),
    logs_dynamic_sql=True,
    session_statements=r"^(?:re)?set\s++@@dataset",
)

"""These rules say how Postgres reads a query."""

from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules

READING = ReadingRules(
    system_prefixes=("information_schema", "pg_"),
    session_statements=r"\bset_config\b",
    query_functions=r"query|query_table|crosstab\d?|connectby|ts_stat|(?:query|table)_to_xml\w*",
    remote_query_functions="dblink(?:_exec|_open|_send_query)?",
    schema_functions="(?:schema|database)_to_xml(?:_and_xmlschema)?",
    row_functions="(?:row_)?to_jsonb?|(?:jsonb?|array)_agg|hstore|concat|quote_(?:literal|nullable)",
)

"""These rules say how DuckDB reads a query."""

from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules

READING = ReadingRules(
    default_schema="main",
    database_as_schema=True,
    implicit_lateral=True,
    using_keeps_place=True,
    aliases_first=frozenset({"having"}),
)

"""Tell what a model's builds cost, by the query log or by dbt's run results."""

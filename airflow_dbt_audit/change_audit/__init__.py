"""Compare every model that a change to a dbt project touches."""

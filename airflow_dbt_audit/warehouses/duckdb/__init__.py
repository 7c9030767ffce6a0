"""The DuckDB plug-in."""

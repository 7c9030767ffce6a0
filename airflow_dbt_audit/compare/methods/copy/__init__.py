"""Copy both sides into a DuckDB file on the worker."""

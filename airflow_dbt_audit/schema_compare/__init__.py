"""Compare two whole schemas: pair their tables, compare each pair, and sum up."""

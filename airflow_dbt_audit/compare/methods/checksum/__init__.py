"""Find the keys that differ by checksums in each warehouse, so that only their rows have to be copied."""

"""Plain values that every layer shares: names, types, catalog records and argument checks. No I/O."""

"""Store a server's statement counters, and read them as a query log."""

"""Open a query log, and learn what it may lack."""

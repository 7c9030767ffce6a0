"""Postgres keeps no query history. Its logs are the server's own files, and snapshots of pg_stat_statements."""

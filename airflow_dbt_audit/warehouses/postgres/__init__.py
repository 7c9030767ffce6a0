"""The Postgres plug-in."""

"""Each built-in plug-in has a dialect (no I/O), a client (all I/O) and a hook (all that knows Airflow)."""

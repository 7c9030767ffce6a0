"""The BigQuery plug-in."""

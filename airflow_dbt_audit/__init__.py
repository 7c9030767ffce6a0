"""Compare tables, survive schema drift and find unused dbt models, from Apache Airflow."""

# Airflow imports this module while it discovers providers, so it must import nothing of Airflow.
__version__ = "0.3.1"

"""This package holds the Airflow sensor."""

from airflow_dbt_audit.sensors.drift import SchemaDriftSensor

__all__ = ["SchemaDriftSensor"]

"""This package holds the trigger behind the deferred sensor."""

from airflow_dbt_audit.triggers.drift import SchemaDriftTrigger

__all__ = ["SchemaDriftTrigger"]

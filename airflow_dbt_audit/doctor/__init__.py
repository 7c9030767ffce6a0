"""Find out whether the jobs can work on a connection, and whether its warehouse compares as we expect."""

from airflow_dbt_audit.doctor.job import doctor
from airflow_dbt_audit.results.doctor import Check, DoctorResult

__all__ = ["Check", "DoctorResult", "doctor"]

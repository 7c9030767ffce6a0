"""The arguments of ``doctor``."""

from airflow_dbt_audit.arguments.base import Arguments, Names, Text


class DoctorArguments(Arguments):
    """These arguments say where the jobs are to work, so that ``doctor`` looks at the grants there."""

    schemas: Names = ()
    """The jobs must be able to read these schemas. By default they are those of the connection's database."""

    audit_schema: Text = None
    """The jobs must be able to keep their own tables in this schema. By default it is ``audit``."""

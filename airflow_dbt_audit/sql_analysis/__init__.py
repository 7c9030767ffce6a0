"""This package works out what a query reads, from its text and the known tables and views. It does no I/O.

Whatever is not understood errs towards "might read". A query's text reaches no log and no error.
"""

from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.models import ModelReads, read_model
from airflow_dbt_audit.sql_analysis.resolver import Reads, Resolver
from airflow_dbt_audit.sql_analysis.statements import computes_sql

__all__ = ["KnownTable", "ModelReads", "Reads", "Resolver", "computes_sql", "read_model"]

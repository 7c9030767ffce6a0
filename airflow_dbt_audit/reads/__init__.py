"""What a query reads, worked out from its text and the known tables and views. No I/O.

Whatever is not understood errs towards "might read". A query's text reaches no log and no error.
"""

from airflow_dbt_audit.reads.known import KnownTable
from airflow_dbt_audit.reads.models import ModelReads, read_model
from airflow_dbt_audit.reads.resolver import Reads, Resolver
from airflow_dbt_audit.reads.statements import computes_sql

__all__ = ["KnownTable", "ModelReads", "Reads", "Resolver", "computes_sql", "read_model"]

"""What a query reads, worked out from its text and the known tables and views. No I/O.

Whatever is not understood errs towards "might read". A query's text reaches no log and no error.
"""

from airflow_dbt_audit.reads.known import KnownTable
from airflow_dbt_audit.reads.models import ModelReads, read_model
from airflow_dbt_audit.reads.resolver import Reads, Resolver

__all__ = ["KnownTable", "ModelReads", "Reads", "Resolver", "read_model"]

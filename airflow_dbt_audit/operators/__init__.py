"""Each Airflow operator takes ``conn_id`` and the arguments of its job, and returns the job's result."""

from airflow_dbt_audit.operators.change_audit import ChangeAuditTaskGroup
from airflow_dbt_audit.operators.compare import CompareOperator
from airflow_dbt_audit.operators.drift import AcceptSchemaOperator, SchemaDriftCheckOperator, SchemaProfileOperator
from airflow_dbt_audit.operators.nightly import DbtAuditTaskGroup
from airflow_dbt_audit.operators.safe_select import SafeSelectOperator
from airflow_dbt_audit.operators.schema_compare import SchemaCompareTaskGroup
from airflow_dbt_audit.operators.usage import ColumnUsageOperator, ModelUsageOperator, QueryLogSnapshotOperator

__all__ = [
    "AcceptSchemaOperator",
    "ChangeAuditTaskGroup",
    "ColumnUsageOperator",
    "CompareOperator",
    "DbtAuditTaskGroup",
    "ModelUsageOperator",
    "QueryLogSnapshotOperator",
    "SafeSelectOperator",
    "SchemaCompareTaskGroup",
    "SchemaDriftCheckOperator",
    "SchemaProfileOperator",
]

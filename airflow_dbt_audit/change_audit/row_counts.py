"""Count the rows of new and deleted models, which have no comparison to count them."""

from dataclasses import replace

from airflow_dbt_audit.errors import AuditError, Cause, WarehouseError
from airflow_dbt_audit.results.change_audit import ChangeAuditResult, ModelAudit
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse

_COUNT = "SELECT COUNT(*) AS total FROM {table}"


def with_unpaired_counts(result: ChangeAuditResult, a_hook: Warehouse, b_hook: Warehouse) -> ChangeAuditResult:
    """Give each new and deleted model its row counts. The side that lacks the model has 0."""
    return replace(result, models=tuple(_counted(model, a_hook, b_hook) for model in result.models))


def _counted(model: ModelAudit, a_hook: Warehouse, b_hook: Warehouse) -> ModelAudit:
    try:
        # If dbt did not build a new model, a table of its name is left from an earlier push.
        if model.status == "new" and model.b_relation and model.built is not False:
            return replace(model, row_counts=PerSide(0, _count(b_hook, model.b_relation)))
        if model.status == "deleted" and model.a_relation:
            return replace(model, row_counts=PerSide(_count(a_hook, model.a_relation), 0))
    except AuditError as error:
        if isinstance(error, WarehouseError) and error.cause is Cause.CANCELLED:
            raise
        # The warehouse's own words are left out, since a failing view may quote a masked value.
        return replace(model, warnings=("Its table is missing or cannot be read, so its rows were not counted.",))
    return model


def _count(hook: Warehouse, relation: str) -> int:
    with hook.session():
        table = hook.dialect.table(Catalog(hook).table(relation).relation)
        ((total,),) = hook.fetch(hook.dialect.sql(_COUNT, table=table))
    return int(total)

"""Find what keeps a model or column by its own ``meta.audit``."""

from collections.abc import Iterator

from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency
from airflow_dbt_audit.usage.models.selection import CheckedModel

KEEP = "keep"


def keep_setting(reason: str, of: str | None = None) -> Dependant:
    return Dependant(KEEP, f"the setting keep{f' of {of}' if of else ''} ({reason})")


def from_settings(model: CheckedModel) -> Iterator[Dependency]:
    """Nothing tells which columns the reason to keep a model is about, so it holds for all of them."""
    table, own = TableOrColumn(model.relation), model.criteria[None]
    for column, criteria in model.criteria.items():
        if reason := criteria.keep or own.keep:
            yield Dependency(TableOrColumn(model.relation, column), keep_setting(reason))
        if column and criteria.keep:
            yield Dependency(table, keep_setting(criteria.keep, f"its column {column}"))
        if column in model.columns and (criteria.length > own.length or criteria.threshold < own.threshold):
            dependant = Dependant("dependant", f"its column {column}, which has settings of its own", model.relation)
            yield Dependency(table, dependant, passed_as=column)

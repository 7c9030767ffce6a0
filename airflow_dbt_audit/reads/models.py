"""How a model's SQL depends on the columns of the tables that it reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dialects.base import Dialect
from airflow_dbt_audit.reads.known import KnownTable
from airflow_dbt_audit.reads.resolver import TableColumn
from airflow_dbt_audit.reads.statements import MAX_DEFINITION_LENGTH, StatementReader


@dataclass(frozen=True)
class ModelReads:
    """What one SELECT takes from the known tables. Views are not followed."""

    tables: frozenset[Relation]
    #: Columns without which it fails, and those without which it might.
    needs: frozenset[TableColumn]
    might_need: frozenset[TableColumn]
    #: For each column that reaches the output, its names there.
    outputs: Mapping[TableColumn, frozenset[str]]
    understood: bool


def read_model(sql: str, dialect: Dialect, namespace: Namespace, tables: Iterable[KnownTable]) -> ModelReads:
    """Resolve a model's compiled SQL."""
    statements = StatementReader(dialect, tables).read(sql, namespace, limit=MAX_DEFINITION_LENGTH)
    named = {origin for each in statements for origin in each.named | each.excluded}
    needs = frozenset(origin[:2] for origin in named if origin.sure)
    outputs: dict[TableColumn, frozenset[str]] = {}
    for key, origins in statements[-1].output.fields if statements else ():
        for origin in origins:
            outputs[origin[:2]] = outputs.get(origin[:2], frozenset()) | {key or origin.column}
    return ModelReads(
        frozenset(relation for each in statements for relation, _ in each.tables),
        needs,
        frozenset(origin[:2] for origin in named.union(*(each.stacked for each in statements))) - needs,
        outputs,
        all(each.understood for each in statements),
    )

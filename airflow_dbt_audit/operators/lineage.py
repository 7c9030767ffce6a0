"""Describe a result as OpenLineage datasets and assertions. This is imported only where that provider is installed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

from airflow_dbt_audit.hooks import AuditHook
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.compare import CompareResult, SideName
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.results.schema_changes import TableName
from airflow_dbt_audit.results.usage import ModelUsage, UsageResult

#: Each assertion comes with the part of the result that names its table.
_Assertions = Iterator[tuple[SideName | TableName | ModelUsage, quality.Assertion]]


def lineage(result: Result | None, hook: AuditHook, b_hook: AuditHook | None) -> OperatorLineage:
    """Return the tables that a task read, with what it found, and those that it wrote."""
    if result is None:
        return OperatorLineage()
    (read, written), namespace = result.datasets, hook.lineage_namespace()
    assertions = defaultdict(list)
    for table, assertion in _BY_KIND[result.kind](result) if result.kind in _BY_KIND else ():
        assertions[table.database, table.schema, table.name].append(assertion)
    inputs = [InputDataset(namespace, ".".join(table), inputFacets=_facets(assertions[table])) for table in read]
    if b_hook and isinstance(result, CompareResult) and result.b.name:
        inputs[-1].namespace = b_hook.lineage_namespace()
    return OperatorLineage(inputs=inputs, outputs=[OutputDataset(namespace, ".".join(table)) for table in written])


def _facets(assertions: list[quality.Assertion]) -> dict[str, Any]:
    return {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(assertions)} if assertions else {}


def _compare_assertions(result: CompareResult) -> _Assertions:
    # They are about the new side, or about the only one that is a table.
    table = result.b if result.b.name else result.a
    # Under fail_on="never" any comparison passes, which says nothing of the data.
    holds = bool(result.equal) if result.fail_on == "never" else result.passed
    yield table, quality.Assertion(f"compare_{result.depth}", holds)
    for column in result.columns or ():
        # Where rows or values may be hidden, a difference stands, and a match is not known.
        if column.has_difference or not result.inconclusive:
            yield table, quality.Assertion("values_match", not column.has_difference, column.column_name)


def _drift_assertions(result: DriftResult) -> _Assertions:
    harmful = [change for change in result.changes if change.severity != "info"]
    harmed = {change.relation for change in harmful}
    for table in result.relations:
        yield table, quality.Assertion("no_schema_drift", table not in harmed)
    for change in harmful:
        yield change.relation, quality.Assertion(f"no_{change.change}", False, change.column)


def _usage_assertions(result: UsageResult) -> _Assertions:
    for model in result.models:
        for column, verdict in [(None, model.verdict), *((each.column_name, each.verdict) for each in model.columns)]:
            # What is unknown or too new is neither a success nor a failure.
            if verdict in ("used", "needed", "unused"):
                yield model, quality.Assertion("is_used", verdict != "unused", column)


_BY_KIND: dict[str, Callable[[Any], _Assertions]] = {
    "compare": _compare_assertions,
    "drift": _drift_assertions,
    "usage": _usage_assertions,
}

"""A result as OpenLineage datasets and assertions. Imported only where that provider is installed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.hooks import AuditHook
from airflow_dbt_audit.results.base import Result

#: Each assertion, with the part of the result that names its table by ``database``, ``schema`` and ``name``.
_Found = Iterator[tuple[Mapping[str, Any], quality.Assertion]]


def lineage(result: Result | None, hook: AuditHook, b_hook: AuditHook | None) -> OperatorLineage:
    """The tables that a task looked at, with what it found, and those that it wrote."""
    if result is None:
        return OperatorLineage()
    plain, (read, written), namespace = result.to_dict(), result.datasets, hook.lineage_namespace()
    assertions = defaultdict(list)
    for table, assertion in _ASSERTIONS[result.kind](plain) if result.kind in _ASSERTIONS else ():
        assertions[Relation(table["database"], table["schema"], table["name"])].append(assertion)
    inputs = [InputDataset(namespace, ".".join(table), inputFacets=_facets(assertions[table])) for table in read]
    if b_hook and plain["b"]["name"]:
        inputs[-1].namespace = b_hook.lineage_namespace()
    return OperatorLineage(inputs=inputs, outputs=[OutputDataset(namespace, ".".join(table)) for table in written])


def _facets(assertions: list[quality.Assertion]) -> dict[str, Any]:
    return {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(assertions)} if assertions else {}


def _compared(result: Mapping[str, Any]) -> _Found:
    # They are about the new side, or about the only one that is a table.
    table = result["b"] if result["b"]["name"] else result["a"]
    # Under fail_on="never" any comparison passes, which says nothing of the data.
    holds = bool(result["equal"]) if result["fail_on"] == "never" else result["passed"]
    yield table, quality.Assertion(f"compare_{result['depth']}", holds)
    for column in result["columns"] or ():
        # Where rows or values may be hidden, a difference stands, and a match is not known.
        if column["has_difference"] or not result.get("inconclusive"):
            yield table, quality.Assertion("values_match", not column["has_difference"], column["column_name"])


def _drifted(result: Mapping[str, Any]) -> _Found:
    harmful = [change for change in result["changes"] if change["severity"] != "info"]
    harmed = {tuple(change["relation"].values()) for change in harmful}
    for table in result["relations"]:
        yield table, quality.Assertion("no_schema_drift", tuple(table.values()) not in harmed)
    for change in harmful:
        yield change["relation"], quality.Assertion(f"no_{change['change']}", False, change["column"])


def _used(result: Mapping[str, Any]) -> _Found:
    for model in result["models"]:
        for judged in (model, *model["columns"]):
            # What is unknown or too new is neither a success nor a failure.
            if judged["verdict"] in ("used", "needed", "unused"):
                yield model, quality.Assertion("is_used", judged["verdict"] != "unused", judged.get("column_name"))


_ASSERTIONS: dict[str, Callable[[Mapping[str, Any]], _Found]] = {
    "compare": _compared,
    "drift": _drifted,
    "usage": _used,
}

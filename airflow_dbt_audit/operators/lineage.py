"""A result as OpenLineage datasets and assertions. Imported only where that provider is installed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

from airflow_dbt_audit.hooks import AuditHook
from airflow_dbt_audit.results import Result

#: A part of a result that names a table by ``database``, ``schema`` and ``name``.
Named = Mapping[str, Any]


class _Input(NamedTuple):
    table: Named
    assertions: tuple[quality.Assertion, ...] = ()
    on_b: bool = False


def lineage(result: Result | None, hook: AuditHook, b_hook: AuditHook | None) -> OperatorLineage:
    """The tables that a task looked at, with what it found, and the details table that it wrote."""
    if result is None:
        return OperatorLineage()
    plain = result.to_dict()
    namespace = hook.lineage_namespace()
    b_namespace = b_hook.lineage_namespace() if b_hook else namespace
    inputs = [
        InputDataset(
            b_namespace if on_b else namespace,
            _name(table),
            inputFacets={"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(list(found))}
            if found
            else {},
        )
        for table, found, on_b in _INPUTS.get(result.kind, _listed)(plain)
        if table["name"]
    ]
    outputs = [OutputDataset(namespace, _name(details))] if (details := plain.get("details")) else []
    return OperatorLineage(inputs=inputs, outputs=outputs)


def _name(table: Named) -> str:
    return f"{table['database']}.{table['schema']}.{table['name']}"


def _compared(result: Mapping[str, Any]) -> Iterator[_Input]:
    whole = quality.Assertion(f"compare_{result['depth']}", result["passed"])
    columns = [
        quality.Assertion("values_match", not column["has_difference"], column["column_name"])
        for column in result["columns"] or ()
    ]
    # The assertions are about the new side, or about the only one that is a table.
    about_b = bool(result["b"]["name"])
    yield _Input(result["a"], () if about_b else (whole, *columns))
    yield _Input(result["b"], (whole, *columns), on_b=True)


def _drifted(result: Mapping[str, Any]) -> Iterator[_Input]:
    harm: dict[str, list[quality.Assertion]] = {}
    for change in result["changes"]:
        if change["severity"] != "info":
            found = quality.Assertion(f"no_{change['change']}", False, change["column"])
            harm.setdefault(_name(change["relation"]), []).append(found)
    for table in result["relations"]:
        own = harm.get(_name(table), [])
        yield _Input(table, (quality.Assertion("no_schema_drift", not own), *own))


def _used(result: Mapping[str, Any]) -> Iterator[_Input]:
    for model in result["models"]:
        # An unknown or too new one is neither a success nor a failure.
        assertions = [
            quality.Assertion("is_used", judged["verdict"] == "used", judged.get("column_name"))
            for judged in (model, *model["columns"])
            if judged["verdict"] in ("used", "unused")
        ]
        yield _Input(model, tuple(assertions))


def _listed(result: Mapping[str, Any]) -> Iterator[_Input]:
    return map(_Input, result.get("relations", ()))


_INPUTS: dict[str, Callable[[Mapping[str, Any]], Iterator[_Input]]] = {
    "compare": _compared,
    "drift": _drifted,
    "usage": _used,
}

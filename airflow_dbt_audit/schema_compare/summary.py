"""The plan of a comparison of two schemas and the outcomes of its tables are summed up in one verdict."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from airflow_dbt_audit.compare.outcomes import Reported, figures_of, read_outcomes, worst_first
from airflow_dbt_audit.compare.verdict import about_types
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.fan_out import Outcome, Plan
from airflow_dbt_audit.results.base import ABSENT
from airflow_dbt_audit.results.compare import CompareResult, Waiver
from airflow_dbt_audit.results.schema_compare import FAILING, STATUSES, SchemaCompareResult, SchemaSide, TableComparison

_AS_STATUS = {"inconclusive": "failed", "not_reported": "error"}
_MOST_NAMES = 1_000


def summarize_schema_comparison(plan: Plan, outcomes: Mapping[int, Outcome]) -> SchemaCompareResult:
    """Sum up the comparisons, which are given by their indexes in the plan."""
    reported, adapter = read_outcomes(outcomes, len(plan["comparisons"])), TypeAdapter(TableComparison)
    ranked = []
    for planned in plan["tables"]:
        outcome = reported.get(planned["map_index"])
        if earlier := planned.get("earlier"):
            table = replace(adapter.validate_python(earlier), map_index=None, carried_over=True)
        else:
            table = _table(planned, outcome)
        ranked.append(((STATUSES.index(table.status), worst_first(outcome), table.table), table))
    tables = [table for _, table in sorted(ranked, key=lambda pair: pair[0])]
    counts = Counter(table.status for table in tables)
    return SchemaCompareResult(
        passed=not any(counts[status] for status in FAILING),
        warnings=tuple(plan["warnings"]),
        selection=plan.get("selection") or ABSENT,
        a=SchemaSide(**plan["a"]),
        b=SchemaSide(**plan["b"]),
        counts={status: counts[status] for status in STATUSES},
        tables=tuple(tables),
        waivers=tuple(_waivers(plan["left_out"], tables)),
    )


def _table(planned: Mapping[str, Any], outcome: Reported) -> TableComparison:
    known = {key: planned[key] for key in ("table", "a_relation", "b_relation", "map_index")}
    if planned["error"]:
        return TableComparison(**known, status="error", detail=planned["error"])
    if not planned["b_relation"]:
        return TableComparison(**known, status="only_in_a", detail="B has no such table.")
    if not planned["a_relation"]:
        return TableComparison(**known, status="only_in_b", detail="A has no such table.")
    if isinstance(outcome, CompareResult):
        outcome = _without_harmless_types(outcome, planned["harmless_types"])
        known["primary_key"] = tuple(outcome.primary_key or ())
        known["options_digest"] = planned.get("options_digest")
    figures = figures_of(outcome)
    return TableComparison(**known, **figures | {"status": _AS_STATUS.get(figures["status"], figures["status"])})


def _without_harmless_types(outcome: CompareResult, harmless: Collection[str]) -> CompareResult:
    """Across warehouses nearly every type has another name, and a list of them all would bury those that matter."""
    others = replace(outcome, schema=tuple(entry for entry in outcome.schema if entry.column_name not in harmless))
    about_all = set(about_types(outcome))
    return replace(
        outcome, warnings=(*about_types(others), *(each for each in outcome.warnings if each not in about_all))
    )


def _waivers(left_out: Sequence[str], tables: Sequence[TableComparison]) -> Iterator[Waiver]:
    if left_out:
        yield Waiver(
            "excluded_table", None, f"{plural(len(left_out), 'table')} left out: {listing(left_out, _MOST_NAMES)}"
        )
    if count := sum(table.carried_over for table in tables):
        yield Waiver(
            "carried_over", None, f"{plural(count, 'table')} taken from an earlier result, and not compared again"
        )

"""Sum up the steps of the audit around a dbt build."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from airflow_dbt_audit.compare.job import compare
from airflow_dbt_audit.fan_out import FanOut, Outcome, Plan
from airflow_dbt_audit.nightly.plan import plan_comparisons, planned_items
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.results.nightly import FAILING, STATUSES, NightlyCheck, NightlyResult

_MAX_DETAIL_LENGTH = 2_000
#: A new table is what these steps are there to store, and the drift check tells of a missing one.
_WITHOUT_FINDINGS = ("profile",)


def check_of(name: str, outcome: Outcome, task_id: str | None = None) -> NightlyCheck:
    """Return what became of a step, from its result, its error, or its silence."""
    if outcome is None:
        return NightlyCheck(
            check=name, status="not_run", detail="It never reported. See that task's log.", task_id=task_id
        )
    if not isinstance(outcome, Result) and "kind" not in outcome:
        return NightlyCheck(check=name, status="error", detail=outcome["error"][:_MAX_DETAIL_LENGTH], task_id=task_id)
    result = as_result(outcome)
    has_findings = result.has_findings and name not in _WITHOUT_FINDINGS
    return NightlyCheck(
        check=name,
        status="failed" if not result.passed else "findings" if has_findings else "passed",
        detail=result.summary[:_MAX_DETAIL_LENGTH],
        waivers=tuple(each.detail for each in result.waivers) if isinstance(result, CompareResult) else (),
        task_id=task_id,
    )


def sum_up(checks: Iterable[NightlyCheck]) -> NightlyResult:
    ranked = sorted(checks, key=lambda each: STATUSES.index(each.status))
    counts = Counter(each.status for each in ranked)
    return NightlyResult(
        passed=not any(counts[status] for status in FAILING),
        counts={status: counts[status] for status in STATUSES},
        checks=tuple(ranked),
    )


def _sum_up_comparisons(plan: Plan, outcomes: Mapping[int, Outcome]) -> NightlyResult:
    compared = (
        replace(check_of("compare", outcomes.get(index)), table=item.table, map_index=index)
        for index, item in enumerate(planned_items(plan))
    )
    return sum_up([*(NightlyCheck(**each) for each in plan["refused"]), *compared])


DECLARED_COMPARISONS = FanOut(
    plan=plan_comparisons, items=planned_items, run_item=compare, summarize=_sum_up_comparisons
)

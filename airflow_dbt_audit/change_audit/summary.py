"""The plan of a change audit and the outcomes of its comparisons are summed up in one verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.change_audit.advice import data_moved_warning, rows_command
from airflow_dbt_audit.change_audit.causes.job import find_causes
from airflow_dbt_audit.change_audit.causes.verdict import ModelCause
from airflow_dbt_audit.compare.outcomes import Reported, figures_of, read_outcomes, short, worst_first
from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Outcome, Plan
from airflow_dbt_audit.results.change_audit import FAILING, ChangeAuditResult, ModelAudit
from airflow_dbt_audit.results.compare import CompareResult, Inconclusive, waivers_of

PLAN_VERSION = 1

_WORST_FIRST = (*FAILING, "passed", "new", "deleted", "skipped")
_FROM_THE_PLAN = ("model", "unique_id", "change", "a_relation", "b_relation", "map_index")
_MOST_CAUSES = 20
_ADDED_TO = (
    "dbt only added to, or refreshed, a table that was already there, so its rows may be those of the earlier code. "
    "Build it with --full-refresh."
)


def summarize_change_audit(
    plan: Plan, outcomes: Mapping[int, Outcome] | Sequence[Outcome], *, a_manifest: Any = None, b_manifest: Any = None
) -> ChangeAuditResult:
    """Sum up the comparisons of a change, and say where each difference starts.

    :param plan: This is what ``plan_change_audit`` gave.
    :param outcomes: By index in the plan's ``comparisons``, this holds each one's result or its dictionary, or
        ``{"error": message}``. One that is absent or None never reported.
    :param a_manifest: Causes are traced through the plan's manifests. Give this if A's is no longer at its path.
    :param b_manifest: Give this if B's is no longer at its path.
    """
    if not isinstance(plan, Mapping) or plan.get("version") != PLAN_VERSION or "comparisons" not in plan:
        raise InputError("plan must be what plan_change_audit gave. Run that again.")
    by_index = read_outcomes(outcomes, len(plan["comparisons"]))
    reported = {model["unique_id"]: by_index.get(model["map_index"]) for model in plan["models"]}
    compared = {unique_id: each for unique_id, each in reported.items() if isinstance(each, CompareResult)}
    causes, errors = find_causes(plan, compared, a_manifest, b_manifest), _misspelt_columns(plan, by_index)
    audits = [_audit(plan, each, reported[each["unique_id"]], causes.get(each["unique_id"])) for each in plan["models"]]
    audits = [
        replace(each, status="error", detail=errors[each.map_index])
        if each.status == "passed" and each.map_index in errors
        else each
        for each in audits
    ]
    audits.sort(key=lambda each: (_WORST_FIRST.index(each.status), worst_first(reported[each.unique_id]), each.model))
    counts = Counter(audit.status for audit in audits)
    moved = [
        (each.model, compared[each.unique_id])
        for each in audits
        if each.status == "failed" and each.unique_id in causes and causes[each.unique_id].data_moved
    ]
    return ChangeAuditResult(
        passed=not any(counts[status] for status in FAILING),
        warnings=(*([data_moved_warning(moved)] if moved else []), *plan["warnings"]),
        counts={status: counts[status] for status in _WORST_FIRST},
        models=tuple(audits),
        exposures=tuple(plan["exposures"]),
        a_target=plan.get("a_target"),
        b_target=plan.get("b_target"),
    )


def _audit(plan: Plan, planned: Mapping[str, Any], outcome: Reported, cause: ModelCause | None) -> ModelAudit:
    known = {key: planned[key] for key in _FROM_THE_PLAN}
    known |= {"reasons": tuple(planned["reasons"]), "built": planned.get("built")}
    if planned.get("not_built"):
        return ModelAudit(**known, status="not_built", detail=planned["not_built"])
    if planned["map_index"] is None:
        status = "skipped" if planned["skipped"] else planned["change"]
        return ModelAudit(**known, status=status, detail=planned["skipped"])
    if not isinstance(outcome, CompareResult):
        return ModelAudit(**known, **figures_of(outcome))
    audit = ModelAudit(**known, **figures_of(_without_inherited(outcome, planned.get("inherited_columns", ()))))
    if cause:
        audit = replace(_with_cause(audit, cause), command=rows_command(plan, planned, outcome))
    if planned.get("added_to") and (audit.equal is not False or audit.expected):
        return replace(
            audit,
            status="passed" if outcome.fail_on == "never" else "inconclusive",
            detail=f"Inconclusive: {_ADDED_TO}",
            equal=None if audit.equal else audit.equal,
            inconclusive=(*audit.inconclusive, Inconclusive("incremental", _ADDED_TO)),
            expected=False,
        )
    return audit


def _without_inherited(outcome: CompareResult, inherited: Sequence[str]) -> CompareResult:
    """Take back the ``expect`` that the plan added. Only the cause can tell whether those columns may differ."""
    if not (inherited and outcome.expected):
        return outcome
    lowered = {name.lower() for name in inherited}
    own = tuple(name for name in outcome.expected.columns if name.lower() not in lowered)
    passed = outcome.passed and (outcome.equal is not False or outcome.fail_on == "never")
    plain = replace(
        outcome, passed=passed, expected=replace(outcome.expected, columns=own) if own else None, _summary=None
    )
    derived = set(waivers_of(outcome))
    return replace(plain, waivers=(*waivers_of(plain), *(each for each in outcome.waivers if each not in derived)))


def _with_cause(audit: ModelAudit, cause: ModelCause) -> ModelAudit:
    audit = replace(
        audit,
        cause=cause.cause,
        caused_by=cause.caused_by[:_MOST_CAUSES],
        starts_in=cause.starts_in,
        cause_detail=cause.detail and short(cause.detail),
    )
    if not cause.is_expected:
        return audit
    if audit.inconclusive:
        return audit if audit.status == "passed" else replace(audit, status="inconclusive")
    detail = audit.detail if audit.status == "passed" else "Expected: it differs only as an expect allows."
    return replace(audit, status="passed", expected=True, detail=detail)


def _misspelt_columns(plan: Plan, outcomes: Mapping[int, Reported]) -> dict[int | None, str]:
    """Return, by index in the plan, the error of each comparison whose pattern named a column that no model has."""
    errors: dict[int | None, str] = {}
    for name in plan.get("unknown_columns", ()):
        indexes = [at for at, given in enumerate(plan["comparisons"]) if name in given.get("optional_columns", ())]
        if not any(_may_have(outcomes[index], name) for index in indexes):
            message = (
                f"model_options or expect names the column {name!r}, which no compared model has and the project "
                "nowhere mentions. Check its spelling, or describe the column in the project's YAML."
            )
            errors |= dict.fromkeys(indexes, message)
    return errors


def _may_have(outcome: Reported, column: str) -> bool:
    if not isinstance(outcome, CompareResult) or outcome.truncated:
        return True
    names = {name for entry in outcome.schema for name in (entry.column_name, entry.b_column_name) if name}
    return find_name(column, names) is not None

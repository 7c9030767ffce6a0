"""The plan of a change audit and the outcomes of its comparisons are summed up in one verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Outcome, Plan
from airflow_dbt_audit.results.change_audit import FAILING, ChangeAuditResult, ModelAudit
from airflow_dbt_audit.results.compare import CompareResult, Inconclusive
from airflow_dbt_audit.results.compare_findings import PerSide, RepeatedKeys

PLAN_VERSION = 1

_WORST_FIRST = (*FAILING, "passed", "new", "deleted", "skipped")
_MAX_DETAIL_LENGTH = 500
_ONLY_IN_THE_PLAN = ("table", "skipped", "not_built", "added_to")
_ADDED_TO = (
    "dbt only added to, or refreshed, a table that was already there, so its rows may be those of the earlier code. "
    "Build it with --full-refresh."
)

#: An outcome is read as a comparison, as an error's message, or as None if it never reported.
_Reported = CompareResult | str | None


def summarize_change_audit(plan: Plan, outcomes: Mapping[int, Outcome] | Sequence[Outcome]) -> ChangeAuditResult:
    """Sum up the comparisons of a change.

    :param plan: This is what ``plan_change_audit`` gave.
    :param outcomes: By index in the plan's ``comparisons``, this holds each one's result or its dictionary, or
        ``{"error": message}``. One that is absent or None never reported.
    """
    if not isinstance(plan, Mapping) or plan.get("version") != PLAN_VERSION or "comparisons" not in plan:
        raise InputError("plan must be what plan_change_audit gave. Run that again.")
    reported = {index: _read(outcome) for index, outcome in _by_index(outcomes, len(plan["comparisons"])).items()}
    errors = _misspelt_columns(plan, reported)
    ranked = []
    for planned in plan["models"]:
        outcome = reported.get(planned["map_index"])
        audit = _audit(planned, outcome)
        if audit.status == "passed" and audit.map_index in errors:
            audit = replace(audit, status="error", detail=errors[audit.map_index])
        share, rows = _wrong_rows(outcome) if isinstance(outcome, CompareResult) and audit.equal is False else (-1, 0)
        ranked.append(((_WORST_FIRST.index(audit.status), -share, -rows, audit.model), audit))
    audits = [audit for _, audit in sorted(ranked, key=lambda pair: pair[0])]
    counts = Counter(audit.status for audit in audits)
    return ChangeAuditResult(
        passed=not any(counts[status] for status in FAILING),
        warnings=tuple(plan["warnings"]),
        counts={status: counts[status] for status in _WORST_FIRST},
        models=tuple(audits),
        exposures=tuple(plan["exposures"]),
    )


def _by_index(outcomes: Mapping[int, Outcome] | Sequence[Outcome], planned: int) -> dict[int, Outcome]:
    if isinstance(outcomes, Mapping):
        # JSON, and so XCom, turns the keys into text.
        by_text = {str(index): outcome for index, outcome in outcomes.items()}
        if set(by_text) <= set(map(str, range(planned))):
            return {int(index): outcome for index, outcome in by_text.items()}
    elif len(outcomes) == planned:
        return dict(enumerate(outcomes))
    raise InputError(
        f"The outcomes do not line up with the plan's {planned:,} comparisons. "
        "Give them as {place in the plan: outcome}, or as a full list with None for those that are missing."
    )


def _read(outcome: Outcome) -> _Reported:
    if outcome is None or isinstance(outcome, CompareResult):
        return outcome
    if not isinstance(outcome, Mapping) or outcome.get("kind") != "compare":
        return str((isinstance(outcome, Mapping) and outcome.get("error")) or "It gave no comparison.")
    try:
        return CompareResult.from_dict(outcome)
    except InputError as error:  # One outcome that cannot be read must not hide the others.
        return str(error)


def _audit(planned: Mapping[str, Any], outcome: _Reported) -> ModelAudit:
    known = {key: value for key, value in planned.items() if key not in _ONLY_IN_THE_PLAN}
    known["reasons"] = tuple(known["reasons"])
    if planned.get("not_built"):
        return ModelAudit(**known, status="not_built", detail=planned["not_built"])
    if planned["map_index"] is None:
        status = "skipped" if planned["skipped"] else planned["change"]
        return ModelAudit(**known, status=status, detail=planned["skipped"])
    if outcome is None:
        return ModelAudit(**known, status="not_reported", detail="Its comparison never reported. See that task's log.")
    if isinstance(outcome, str):
        return ModelAudit(**known, status="error", detail=_short(outcome))
    headline = outcome.summary.partition("\n")[0]
    if planned.get("added_to") and outcome.equal is not False:
        headline = f"Inconclusive: {_ADDED_TO}"
        reasons = (*outcome.inconclusive, Inconclusive("incremental", _ADDED_TO))
        outcome = replace(outcome, equal=None, passed=outcome.fail_on == "never", inconclusive=reasons)
    is_inconclusive = outcome.inconclusive and outcome.equal is not False
    return ModelAudit(
        **known,
        status="passed" if outcome.passed else "inconclusive" if is_inconclusive else "failed",
        detail=_short(headline),
        equal=outcome.equal,
        row_counts=outcome.row_counts,
        rows=outcome.rows,
        differing_columns=tuple(column.column_name for column in outcome.columns or () if column.has_difference),
        warnings=tuple(map(_short, (*outcome.unchecked, *outcome.warnings))),
        a_conn_id=outcome.a.conn_id,
        b_conn_id=outcome.b.conn_id,
        repeated_keys=outcome.repeated_keys,
        inconclusive=tuple(replace(each, detail=_short(each.detail)) for each in outcome.inconclusive),
        waivers=tuple(replace(each, detail=_short(each.detail)) for each in outcome.waivers),
    )


def _wrong_rows(outcome: CompareResult) -> tuple[float, int]:
    """Return the share of a differing table's rows that are wrong, and their number."""
    counts, rows = outcome.row_counts or PerSide(0, 0), outcome.rows
    size = max(counts.a, counts.b)
    if any(entry.in_a and not (entry.in_b or entry.excluded) for entry in outcome.schema):
        return 1, size
    if not rows:
        wrong = abs(counts.a - counts.b)
    elif outcome.primary_key:
        wrong = rows.modified + rows.added + rows.removed + (outcome.repeated_keys or RepeatedKeys()).conflicting_rows
    else:  # Without a key, a changed row is one removed and one added.
        wrong = max(rows.added, rows.removed)
    return min(wrong / (size or 1), 1), wrong


def _misspelt_columns(plan: Plan, outcomes: Mapping[int, _Reported]) -> dict[int | None, str]:
    """Return, by index in the plan, the error of each comparison whose pattern named a column that no model has."""
    errors: dict[int | None, str] = {}
    for name in plan.get("unknown_columns", ()):
        indexes = [at for at, given in enumerate(plan["comparisons"]) if name in given.get("optional_columns", ())]
        if not any(_may_have(outcomes.get(index), name) for index in indexes):
            message = (
                f"model_options names the column {name!r}, which no compared model has and the project nowhere "
                "mentions. Check its spelling, or describe the column in the project's YAML."
            )
            errors |= dict.fromkeys(indexes, message)
    return errors


def _may_have(outcome: _Reported, column: str) -> bool:
    if not isinstance(outcome, CompareResult) or outcome.truncated:
        return True
    names = {name for entry in outcome.schema for name in (entry.column_name, entry.b_column_name) if name}
    return find_name(column, names) is not None


def _short(message: str) -> str:
    text = " ".join(message.split())
    return text if len(text) <= _MAX_DETAIL_LENGTH else f"{text[:_MAX_DETAIL_LENGTH]}..."

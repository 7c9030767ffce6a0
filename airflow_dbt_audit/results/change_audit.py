"""One verdict on a whole change, from its plan and the outcomes of its comparisons."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.change_audit import FAILING, as_comment, summarise
from airflow_dbt_audit.results.base import Cut, Result, as_plain

PLAN_VERSION = 1

_WORST_FIRST = (*FAILING, "passed", "new", "deleted", "skipped")
_MAX_DETAIL_LENGTH = 500
_ONLY_IN_THE_PLAN = ("table", "skipped", "not_built", "added_to")
_ADDED_TO = (
    "dbt only added to, or refreshed, a table that was already there, so its rows may be those of the earlier code. "
    "Build it with --full-refresh."
)

Outcome = Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class ModelAudit:
    """What became of one model, seed or snapshot."""

    model: str
    unique_id: str
    #: ``changed``, ``possibly_changed``, ``downstream``, ``included``, ``new`` or ``deleted``.
    change: str
    reasons: Sequence[str]
    a_relation: str | None
    b_relation: str | None
    #: The place of its comparison in the plan, and so of its mapped task.
    map_index: int | None
    status: str
    detail: str | None = None
    equal: bool | None = None
    row_counts: Mapping[str, int] | None = None
    rows: Mapping[str, int] | None = None
    differing_columns: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: Whether dbt's run results show that it built B's table; None if nothing tells.
    built: bool | None = None
    a_conn_id: str | None = None
    b_conn_id: str | None = None
    repeated_keys: Mapping[str, int] | None = None
    inconclusive: Sequence[Mapping[str, str]] = ()
    waivers: Sequence[Mapping[str, Any]] = ()


def _emptied(*keys: str) -> Any:
    def cut(result: dict[str, Any]) -> None:
        for model in result["models"]:
            model.update({key: [] if isinstance(model[key], list) else None for key in keys})

    return cut


def _shorten_waivers(result: dict[str, Any]) -> None:
    for model in result["models"]:
        kinds = dict.fromkeys(waiver["kind"] for waiver in model["waivers"])
        model["waivers"] = [{"kind": kind, "column_name": None, "detail": kind.replace("_", " ")} for kind in kinds]
        model["inconclusive"] = [{**doubt, "detail": doubt["reason"]} for doubt in model["inconclusive"][:1]]


@dataclass(frozen=True, kw_only=True)
class ChangeAuditResult(Result):
    """The audit of a whole change. It passes if every planned comparison reported, and passed."""

    kind = "change_audit"
    cuts = (
        Cut("each model's warnings and differing columns", _emptied("warnings", "differing_columns")),
        Cut("each model's reasons, relations and detail", _emptied("reasons", "a_relation", "b_relation", "detail")),
        Cut("all but the kinds of each model's waivers and doubts", _shorten_waivers),
    )

    counts: Mapping[str, int]
    models: tuple[ModelAudit, ...]
    exposures: tuple[str, ...]

    @property
    def summary(self) -> str:
        return summarise(as_plain(self))

    @property
    def has_findings(self) -> bool:
        return not self.passed or any(model.equal is False for model in self.models)

    def to_markdown(self) -> str:
        """The result as Markdown that fits a pull-request comment."""
        return as_comment(self.to_dict())


def summarize_change_audit(
    plan: Mapping[str, Any], outcomes: Mapping[int, Outcome] | Sequence[Outcome]
) -> ChangeAuditResult:
    """Sum up the comparisons of a change.

    :param plan: what ``plan_change_audit`` gave.
    :param outcomes: by place in the plan's ``comparisons``, each one's ``to_dict()``, or ``{"error": message}``.
        One that is absent or None never reported.
    """
    if not isinstance(plan, Mapping) or plan.get("version") != PLAN_VERSION or "comparisons" not in plan:
        raise InputError("plan must be what plan_change_audit gave. Run that again.")
    by_place = _by_place(outcomes, len(plan["comparisons"]))
    errors = _misspelt_columns(plan, by_place)
    ranked = []
    for planned in plan["models"]:
        outcome = by_place.get(planned["map_index"])
        audit = _audit(planned, outcome)
        if audit.status == "passed" and audit.map_index in errors:
            audit = replace(audit, status="error", detail=errors[audit.map_index])
        share, rows = _harm(outcome) if outcome and audit.equal is False else (-1, 0)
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


def _by_place(outcomes: Mapping[int, Outcome] | Sequence[Outcome], planned: int) -> dict[int, Outcome]:
    if isinstance(outcomes, Mapping):
        # JSON, and so XCom, turns the keys into text.
        by_text = {str(place): outcome for place, outcome in outcomes.items()}
        if set(by_text) <= set(map(str, range(planned))):
            return {int(place): outcome for place, outcome in by_text.items()}
    elif len(outcomes) == planned:
        return dict(enumerate(outcomes))
    raise InputError(
        f"The outcomes do not line up with the plan's {planned:,} comparisons. "
        "Give them as {place in the plan: outcome}, or as a full list with None for those that are missing."
    )


def _audit(planned: Mapping[str, Any], outcome: Outcome) -> ModelAudit:
    known = {key: value for key, value in planned.items() if key not in _ONLY_IN_THE_PLAN}
    if planned.get("not_built"):
        return ModelAudit(**known, status="not_built", detail=planned["not_built"])
    if planned["map_index"] is None:
        status = "skipped" if planned["skipped"] else planned["change"]
        return ModelAudit(**known, status=status, detail=planned["skipped"])
    if outcome is None:
        return ModelAudit(**known, status="not_reported", detail="Its comparison never reported. See that task's log.")
    if outcome.get("kind") != "compare":
        return ModelAudit(**known, status="error", detail=_short(outcome.get("error") or "It gave no comparison."))
    if planned.get("added_to") and outcome["equal"] is not False:
        doubt = {"reason": "incremental", "detail": _ADDED_TO}
        verdict = {"equal": None, "passed": outcome["fail_on"] == "never", "summary": f"Inconclusive: {_ADDED_TO}"}
        outcome = {**outcome, **verdict, "inconclusive": [*outcome.get("inconclusive", ()), doubt]}
    doubts = outcome.get("inconclusive") or ()
    is_open = doubts and outcome["equal"] is not False
    return ModelAudit(
        **known,
        status="passed" if outcome["passed"] else "inconclusive" if is_open else "failed",
        detail=_short(outcome["summary"].partition("\n")[0]),
        equal=outcome["equal"],
        row_counts=outcome["row_counts"],
        rows=outcome["rows"],
        differing_columns=[column["column_name"] for column in outcome["columns"] or () if column["has_difference"]],
        warnings=[_short(warning) for warning in (*outcome.get("unchecked", ()), *outcome["warnings"])],
        a_conn_id=outcome["a"]["conn_id"],
        b_conn_id=outcome["b"]["conn_id"],
        repeated_keys=outcome["repeated_keys"],
        inconclusive=[{**doubt, "detail": _short(doubt["detail"])} for doubt in doubts],
        waivers=[{**waiver, "detail": _short(waiver["detail"])} for waiver in outcome.get("waivers") or ()],
    )


def _harm(outcome: Mapping[str, Any]) -> tuple[float, int]:
    """The share of a differing table's rows that are wrong, and their number."""
    counts, rows = outcome["row_counts"] or {"a": 0, "b": 0}, outcome["rows"]
    size = max(counts.values())
    if any(entry["in_a"] and not (entry["in_b"] or entry["excluded"]) for entry in outcome["schema"]):
        return 1, size
    if not rows:
        return abs(counts["a"] - counts["b"]) / (size or 1), abs(counts["a"] - counts["b"])
    wrong = (
        rows["modified"] + rows["added"] + rows["removed"] + (outcome["repeated_keys"] or {}).get("conflicting_rows", 0)
    )
    # Without a key, a changed row is one removed and one added.
    wrong = wrong if outcome["primary_key"] else max(rows["added"], rows["removed"])
    return min(wrong / (size or 1), 1), wrong


def _misspelt_columns(plan: Mapping[str, Any], outcomes: Mapping[int, Outcome]) -> dict[int | None, str]:
    """By place in the plan, the error of each comparison whose pattern named a column that no model has."""
    errors: dict[int | None, str] = {}
    for name in plan.get("unknown_columns", ()):
        places = [at for at, given in enumerate(plan["comparisons"]) if name in given.get("optional_columns", ())]
        if not any(_may_have(outcomes.get(place), name) for place in places):
            message = (
                f"model_options names the column {name!r}, which no compared model has and the project nowhere "
                "mentions. Check its spelling, or describe the column in the project's YAML."
            )
            errors |= dict.fromkeys(places, message)
    return errors


def _may_have(outcome: Outcome, column: str) -> bool:
    if not outcome or outcome.get("kind") != "compare" or outcome.get("truncated"):
        return True
    names = {entry[key] for entry in outcome["schema"] for key in ("column_name", "b_column_name") if entry[key]}
    return find_name(column, names) is not None


def _short(message: Any) -> str:
    text = " ".join(str(message).split())
    return text if len(text) <= _MAX_DETAIL_LENGTH else f"{text[:_MAX_DETAIL_LENGTH]}..."

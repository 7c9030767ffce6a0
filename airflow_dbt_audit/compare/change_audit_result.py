"""One verdict on a whole change, from its plan and the outcomes of its comparisons."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.change_audit import as_comment, headline
from airflow_dbt_audit.reports.document import one_line
from airflow_dbt_audit.results import Cut, Result

PLAN_VERSION = 1

_FAILING = ("failed", "error", "not_reported")
_WORST_FIRST = (*_FAILING, "passed", "new", "deleted", "skipped")
_MAX_DETAIL_LENGTH = 500
_MODELS_IN_SUMMARY = 10

Outcome = Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class ModelAudit:
    """What became of one model, seed or snapshot."""

    model: str
    unique_id: str
    #: ``changed``, ``downstream``, ``included``, ``new`` or ``deleted``.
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


def _emptied(*keys: str) -> Any:
    def cut(result: dict[str, Any]) -> None:
        for model in result["models"]:
            model.update({key: [] if isinstance(model[key], list) else None for key in keys})

    return cut


@dataclass(frozen=True, kw_only=True)
class ChangeAuditResult(Result):
    """The audit of a whole change. It passes if every planned comparison reported, and passed."""

    kind = "change_audit"
    cuts = (
        Cut("each model's warnings and differing columns", _emptied("warnings", "differing_columns")),
        Cut("each model's reasons, relations and detail", _emptied("reasons", "a_relation", "b_relation", "detail")),
    )

    counts: Mapping[str, int]
    models: tuple[ModelAudit, ...]
    exposures: tuple[str, ...]

    @property
    def summary(self) -> str:
        notable = [model for model in self.models if model.status in _FAILING or model.equal is False]
        lines = [one_line(f"- {model.model}: {model.detail}") for model in notable[:_MODELS_IN_SUMMARY]]
        if len(notable) > len(lines):
            lines.append(f"- and {len(notable) - len(lines):,} more")
        return "\n".join([headline(self.passed, self.counts), *lines])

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
    audits = [_audit(planned, by_place.get(planned["map_index"])) for planned in plan["models"]]
    audits.sort(key=lambda audit: (_WORST_FIRST.index(audit.status), audit.equal is not False, audit.model))
    counts = Counter(audit.status for audit in audits)
    return ChangeAuditResult(
        passed=not any(counts[status] for status in _FAILING),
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
    known = {key: value for key, value in planned.items() if key != "skipped"}
    if planned["map_index"] is None:
        status = "skipped" if planned["skipped"] else planned["change"]
        return ModelAudit(**known, status=status, detail=planned["skipped"])
    if outcome is None:
        return ModelAudit(**known, status="not_reported", detail="Its comparison never reported. See that task's log.")
    if outcome.get("kind") != "compare":
        return ModelAudit(**known, status="error", detail=_short(outcome.get("error") or "It gave no comparison."))
    return ModelAudit(
        **known,
        status="passed" if outcome["passed"] else "failed",
        detail=_short(outcome["summary"].partition("\n")[0]),
        equal=outcome["equal"],
        row_counts=outcome["row_counts"],
        rows=outcome["rows"],
        differing_columns=[column["column_name"] for column in outcome["columns"] or () if column["has_difference"]],
        warnings=[_short(warning) for warning in outcome["warnings"]],
    )


def _short(message: Any) -> str:
    text = " ".join(str(message).split())
    return text if len(text) <= _MAX_DETAIL_LENGTH else f"{text[:_MAX_DETAIL_LENGTH]}..."

"""A change audit returns one verdict on a whole change, and what became of each model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from airflow_dbt_audit.results.base import Cut, Result
from airflow_dbt_audit.results.compare import Inconclusive, Waiver
from airflow_dbt_audit.results.compare_findings import PerSide, RepeatedKeys, RowStatuses

FAILING = ("failed", "not_built", "error", "inconclusive", "not_reported")
"""These statuses fail an audit. The worst is first."""


@dataclass(frozen=True, kw_only=True)
class ModelAudit:
    """It says what became of one model, seed or snapshot. The keys from ``equal`` on come from its comparison."""

    model: str
    unique_id: str
    change: str
    """It is ``changed``, ``possibly_changed``, ``downstream``, ``included``, ``new`` or ``deleted``."""
    reasons: tuple[str, ...]
    """They say why the model is in the audit."""
    a_relation: str | None
    b_relation: str | None
    map_index: int | None
    """It is the index of the model's comparison in the plan, and so of its mapped task."""
    status: str
    """It is one of the keys of ``counts``."""
    detail: str | None = None
    """It is the comparison's headline, or says why there is none."""
    built: bool | None = None
    """It says whether dbt's run results show that it built B's table, and is null if nothing tells."""
    equal: bool | None = None
    row_counts: PerSide | None = None
    rows: RowStatuses | None = None
    differing_columns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    a_conn_id: str | None = None
    b_conn_id: str | None = None
    repeated_keys: RepeatedKeys | None = None
    inconclusive: tuple[Inconclusive, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    def with_kinds_of_waivers_only(self) -> Self:
        kinds = dict.fromkeys(waiver.kind for waiver in self.waivers)
        return replace(
            self,
            waivers=tuple(Waiver(kind, None, kind.replace("_", " ")) for kind in kinds),
            inconclusive=tuple(replace(each, detail=each.reason) for each in self.inconclusive[:1]),
        )


def _cut_models(what: str, cut: Callable[[ModelAudit], ModelAudit]) -> Cut:
    return Cut(what, lambda result: replace(result, models=tuple(map(cut, result.models))))


@dataclass(frozen=True, kw_only=True)
class ChangeAuditResult(Result):
    """``summarize_change_audit`` returns this. It passes if every planned comparison reported, and passed."""

    kind = "change_audit"
    cuts = (
        _cut_models("each model's warnings and differing columns", partial(replace, warnings=(), differing_columns=())),
        _cut_models(
            "each model's reasons, relations and detail",
            partial(replace, reasons=(), a_relation=None, b_relation=None, detail=None),
        ),
        _cut_models("all but the kinds of each model's waivers and doubts", ModelAudit.with_kinds_of_waivers_only),
    )

    counts: Mapping[str, int]
    """It counts the models by status: ``failed``, ``not_built``, ``error``, ``inconclusive``, ``not_reported``,
    ``passed``, ``new``, ``deleted`` and ``skipped``. The first five fail the audit."""
    models: tuple[ModelAudit, ...]
    """They are in that order, then by the share and number of rows that differ. A lost column counts as all rows."""
    exposures: tuple[str, ...]
    """These exposures are downstream of the change."""

    @property
    def has_findings(self) -> bool:
        return not self.passed or any(model.equal is False for model in self.models)

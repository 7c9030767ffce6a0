"""A change audit returns one verdict on a whole change, and what became of each model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from airflow_dbt_audit.results.base import Cut, Result
from airflow_dbt_audit.results.table_figures import TableFigures

FAILING = ("failed", "not_built", "error", "inconclusive", "not_reported")
"""These statuses fail an audit. The worst is first."""


@dataclass(frozen=True, kw_only=True)
class ModelAudit(TableFigures):
    """It says what became of one model, seed or snapshot."""

    model: str
    unique_id: str
    change: str
    """It is ``changed``, ``possibly_changed``, ``downstream``, ``included``, ``new`` or ``deleted``."""
    reasons: tuple[str, ...]
    """They say why the model is in the audit."""
    a_relation: str | None
    b_relation: str | None
    built: bool | None = None
    """It says whether dbt's run results show that it built B's table, and is null if nothing tells."""
    cause: str | None = None
    """For a model that differs, it is ``own``, ``inherited``, ``both``, ``data`` (no changed code accounts for it) or
    ``unknown``."""
    caused_by: tuple[str, ...] = ()
    """Its differences start in these changes of code, each written ``model.column``. ``model.*`` stands for which rows
    that model has. At most 20 are listed."""
    starts_in: tuple[str, ...] = ()
    """Its differences first show in these models, whether code or data is behind them."""
    cause_detail: str | None = None
    """It says the same in words, and names what no changed code accounts for."""
    expected: bool = False
    """It is true if the model passed because an ``expect``, its own or one upstream, covers every difference."""
    command: str | None = None
    """For a model that differs, this shell command shows the rows."""

    @property
    def only_inherits(self) -> bool:
        return bool(self.starts_in) and self.model not in self.starts_in


def _cut_models(what: str, cut: Callable[[ModelAudit], ModelAudit]) -> Cut:
    return Cut(what, lambda result: replace(result, models=tuple(map(cut, result.models))))


@dataclass(frozen=True, kw_only=True)
class ChangeAuditResult(Result):
    """``summarize_change_audit`` returns this. It passes if every planned comparison reported, and passed."""

    kind = "change_audit"
    cuts = (
        _cut_models("each model's warnings and differing columns", ModelAudit.without_columns),
        _cut_models(
            "each model's reasons, relations and detail",
            partial(
                replace,
                reasons=(),
                a_relation=None,
                b_relation=None,
                detail=None,
                caused_by=(),
                starts_in=(),
                cause_detail=None,
                command=None,
            ),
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
    a_target: str | None = None
    """It names production's dbt target by its schemas, and by its name where dbt's run results hold that."""
    b_target: str | None = None

    @property
    def has_findings(self) -> bool:
        return not self.passed or any(model.equal is False for model in self.models)

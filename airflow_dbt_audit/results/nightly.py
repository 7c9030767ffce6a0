"""The audit around a dbt build returns one verdict, and what became of each of its checks."""

from dataclasses import dataclass, replace
from typing import Self

from airflow_dbt_audit.core.change_kinds import without_quoted_values
from airflow_dbt_audit.results.base import Cut, Result

FAILING = ("failed", "not_built", "error", "not_run")
"""These statuses fail the audit. The worst is first."""
STATUSES = (*FAILING, "findings", "passed", "skipped")


@dataclass(frozen=True, kw_only=True)
class NightlyCheck:
    """It says what became of one step. The step's own task has its whole result."""

    check: str
    """It is ``build``, ``profile``, ``drift``, ``settings``, ``compare``, ``snapshot`` or ``usage``."""
    table: str | None = None
    """It names the dbt node of a comparison, or the one whose settings are wrong."""
    status: str
    """It is one of the keys of ``counts``."""
    detail: str
    """It is the summary of the step's result, or says why there is none."""
    waivers: tuple[str, ...] = ()
    """Each is a waiver of a comparison, in words."""
    map_index: int | None = None
    """It is the index of a comparison's mapped task."""
    task_id: str | None = None
    """This task ran the step. It is null for the build, and for a step that was left out."""

    @property
    def headline(self) -> str:
        return self.detail.partition("\n")[0]


@dataclass(frozen=True, kw_only=True)
class NightlyResult(Result):
    """The summary of ``DbtAuditTaskGroup`` is this. It passes if dbt's build and every check ran and passed."""

    kind = "nightly"

    counts: dict[str, int]
    """It counts the steps by status. ``failed``, ``not_built``, ``error`` and ``not_run`` fail the audit. A step with
    ``findings`` passed, but has something to look at. The others are ``passed`` and ``skipped``."""
    checks: tuple[NightlyCheck, ...]
    """They are in that order."""

    @property
    def has_findings(self) -> bool:
        return not self.passed or bool(self.counts["findings"])

    def without_values(self) -> Self:
        checks = tuple(replace(each, detail=without_quoted_values(each.detail)) for each in self.checks)
        return replace(self, checks=checks, _summary=without_quoted_values(self.summary))

    def with_headlines_only(self) -> Self:
        return replace(self, checks=tuple(replace(each, detail=each.headline) for each in self.checks))

    cuts = (Cut("all but the first line of each check's detail", with_headlines_only),)

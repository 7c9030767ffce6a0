"""An overview sums up the results of many checks over many nights."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from airflow_dbt_audit.results.base import Result, keep_first

RunStatus = Literal["failed", "breaking", "error", "warning", "info", "passed"]
STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)
"""The worst is first. The first four need someone."""
NEEDING_SOMEONE = STATUSES[:4]


@dataclass(frozen=True)
class TableFindings:
    """It says what one run found in one of its tables."""

    status: RunStatus
    findings: int


# An overview has tens of thousands of these, and a frozen one takes five times as long to make.
@dataclass(slots=True)
class CheckRun:
    """It is one run of a check."""

    checked_at: datetime
    run_id: str | None
    map_index: int
    status: RunStatus
    """It is ``failed``, ``error``, or for a check that passed ``breaking``, ``warning``, ``info`` or ``passed``."""
    findings: int
    by_table: Mapping[str, TableFindings]
    """For a drift check, it has each table with findings."""
    report: int | None = None
    """It is the place of this run's result in ``reports``, if it is there."""


@dataclass(frozen=True, kw_only=True)
class CheckHistory:
    """It is one check with its runs. A check is one kind of result on one subject, from one task."""

    kind: str
    subject: str
    scope: str
    """It tells apart checks of one kind on one subject, as a comparison's other side does."""
    dag_id: str | None
    task_id: str | None
    headline: str
    """It is the first line of the last run's summary."""
    needs_attention: bool
    """It is true if the last run is recent, and its status is neither ``info`` nor ``passed``, or if a run is
    ``standing``. It is false for the summary of ``DbtAuditTaskGroup`` if other checks tell all of its failures."""
    standing: CheckRun | None = None
    """This recent run found something that needs someone, and all later runs were too narrow to check it again."""
    standing_headline: str | None = None
    """It is the first line of that run's summary."""
    news: tuple[str, ...]
    """Each sentence tells how the last run differs from that of the night before."""
    did_not_run: bool
    """It is true if the check is overdue, or was no part of its DAG's last run."""
    interval_days: float
    """The check usually runs once in so many days. It is at least 1."""
    runs: tuple[CheckRun, ...]
    """The oldest is first."""

    @property
    def last(self) -> CheckRun:
        return self.runs[-1]

    @property
    def deciding(self) -> CheckRun:
        """Return the run whose status is the check's: the last, unless a worse one is standing."""
        return min(self.last, self.standing or self.last, key=lambda run: STATUSES.index(run.status))


@dataclass(frozen=True, kw_only=True)
class OverviewResult(Result):
    """``overview`` returns this. It checks nothing itself, and so it always passes."""

    kind = "overview"
    cuts = (keep_first(0, "reports"),)

    as_of: datetime
    days: int
    airflow_url: str | None = None
    checks: tuple[CheckHistory, ...]
    """They are in the order of their statuses, with the worst first."""
    reports: tuple[Mapping[str, Any], ...] = ()
    """These are the stored results of the latest runs, as far as one page has room for them."""

    @property
    def has_findings(self) -> bool:
        return any(check.needs_attention or check.did_not_run for check in self.checks)

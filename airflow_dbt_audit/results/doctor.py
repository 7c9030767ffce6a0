"""What ``doctor`` answers."""

from dataclasses import dataclass
from typing import Literal

from airflow_dbt_audit.errors import AuditError
from airflow_dbt_audit.reports.doctor import summarise
from airflow_dbt_audit.results.base import Result, as_plain

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    """One finding."""

    name: str
    status: Status
    detail: str


def failure(name: str, error: Exception) -> Check:
    """The check that ran into an error. One that is not ours is a bug, and is just what a report should hold."""
    return Check(name, "failed", str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}")


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    """The answer of :func:`doctor`. It has passed if no check has failed."""

    kind = "doctor"

    conn_id: str
    warehouse: str
    checks: tuple[Check, ...]

    @property
    def summary(self) -> str:
        return summarise(as_plain(self))

    @property
    def has_findings(self) -> bool:
        return any(check.status in ("warning", "failed") for check in self.checks)

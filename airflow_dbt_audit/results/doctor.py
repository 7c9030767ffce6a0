"""``doctor`` returns a list of checks."""

from dataclasses import dataclass
from typing import Literal

from airflow_dbt_audit.errors import AuditError
from airflow_dbt_audit.results.base import Result

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    """It says what one check found, in words that are fit to paste into a bug report."""

    name: str
    status: Status
    detail: str


def failure(name: str, error: Exception) -> Check:
    """Return the check that ran into an error. An error that is not ours is a bug, so its type is named too."""
    return Check(name, "failed", str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}")


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    """``doctor`` returns this. It passes if no check has failed."""

    kind = "doctor"

    conn_id: str
    warehouse: str
    checks: tuple[Check, ...]

    @property
    def has_findings(self) -> bool:
        return any(check.status in ("warning", "failed") for check in self.checks)

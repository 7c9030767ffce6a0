"""These types describe a query log, and a snapshot of one."""

from dataclasses import dataclass
from datetime import datetime

from airflow_dbt_audit.results.base import Result


@dataclass(frozen=True)
class Gap:
    """The log may lack queries for this time."""

    start: datetime
    end: datetime
    reason: str


@dataclass(frozen=True, kw_only=True)
class LogSummary:
    """It describes the log that the verdicts rest on."""

    source: str
    start: datetime | None
    """It is null if the log is empty, and so is ``end``."""
    end: datetime | None
    covers_window: bool
    gaps: tuple[Gap, ...]
    queries_read: int
    """So many queries of the window were read."""
    queries_excluded: int
    """So many queries of the window were set aside: those of tools, failed ones and repeated ones."""
    queries_not_understood: int
    """These are among those that were read."""
    background_scans: int = 0
    """So many of those that were set aside are a BI tool's scans."""
    projects: tuple[str, ...]
    """On BigQuery, the jobs of these projects were searched, in these ``regions``."""
    regions: tuple[str, ...]
    blind_spots: tuple[str, ...]
    """Each sentence says what the evidence cannot show, or could show only with a further grant."""


@dataclass(frozen=True, kw_only=True)
class SnapshotResult(Result):
    """``snapshot_query_log`` returns what it stored."""

    kind = "query_log_snapshot"

    log_table: str
    snapshot_at: datetime
    previous_at: datetime | None
    """It is null for the first snapshot, whose calls cannot be dated."""
    statements: int
    """So many different statements ran since the previous snapshot."""
    calls: int
    """They ran so many times in all."""
    gaps: tuple[Gap, ...]

    @property
    def has_findings(self) -> bool:
        return bool(self.gaps)

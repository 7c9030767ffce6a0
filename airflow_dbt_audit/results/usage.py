"""What the usage jobs return."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.reports import usage as wording
from airflow_dbt_audit.results.base import Cut, Result, as_plain
from airflow_dbt_audit.usage.verdicts.retirement import Retirement

_USERS_KEPT = 10


class Verdict(StrEnum):
    """In the order in which they are tried."""

    USED = "used"
    NEEDED = "needed"
    UNKNOWN = "unknown"
    TOO_NEW = "too_new"
    UNUSED = "unused"


@dataclass(frozen=True, kw_only=True)
class ColumnUsage:
    """How much one column was read."""

    column_name: str
    verdict: Verdict
    #: None where there is no more to say than the counts do.
    reason: str | None
    needed_by: tuple[str, ...]
    named: int
    star: int
    last_queried_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class ModelUsage:
    """How much one model was read."""

    relation: str
    database: str
    schema: str
    name: str
    unique_id: str | None
    kind: str
    verdict: Verdict
    reason: str
    #: What depends on it, if the verdict is ``needed``.
    needed_by: tuple[str, ...]
    #: Direct ones and those through views.
    user_queries: int
    #: Those among them that reached the model only through views.
    indirect_queries: int
    other_reads: int
    users: tuple[str, ...]
    user_count: int
    last_queried_at: datetime | None
    #: None also where no verdict depends on it, since it is then not looked for.
    first_seen_at: datetime | None
    queries_by_day: Mapping[str, int]
    size_bytes: int | None
    columns: tuple[ColumnUsage, ...]


@dataclass(frozen=True)
class Window:
    """The time that was looked at, bounds included."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Gap:
    """A time for which the log may lack queries."""

    start: datetime
    end: datetime
    reason: str


@dataclass(frozen=True, kw_only=True)
class LogSummary:
    """What the verdicts rest on."""

    source: str
    start: datetime | None
    end: datetime | None
    covers_window: bool
    gaps: tuple[Gap, ...]
    queries_read: int
    queries_excluded: int
    queries_not_understood: int
    projects: tuple[str, ...]
    regions: tuple[str, ...]
    #: What the evidence cannot show, or could only with a further grant.
    blind_spots: tuple[str, ...]


def _drop_column_detail(result: dict[str, Any]) -> None:
    for model in result["models"]:
        for column in model["columns"]:
            del column["reason"], column["last_queried_at"]
            del column["needed_by"][1:]


def _drop_days(result: dict[str, Any]) -> None:
    for model in result["models"]:
        model["queries_by_day"] = {}


def _drop_users(result: dict[str, Any]) -> None:
    for model in result["models"]:
        del model["users"][_USERS_KEPT:]


def _drop_reasons(result: dict[str, Any]) -> None:
    kept = result["retirement"]["kept"] if result["retirement"] else []
    for item in (*result["models"], *kept):
        item["reason"] = ""
    for model in result["models"]:
        del model["needed_by"][1:]


def _fold_columns(result: dict[str, Any]) -> None:
    for model in result["models"]:
        model["column_verdicts"] = {}
        for column in model["columns"]:
            model["column_verdicts"].setdefault(column["verdict"], []).append(column["column_name"])
        model["columns"] = []


@dataclass(frozen=True, kw_only=True)
class UsageResult(Result):
    """The verdicts of ``check_usage``."""

    kind = "usage"
    cuts = (
        Cut("the columns' reasons, last reads, and all but one of needed_by", _drop_column_detail),
        Cut("queries_by_day", _drop_days),
        Cut(f"all but {_USERS_KEPT} users of each model", _drop_users),
        Cut("the columns' counts (their verdicts are in column_verdicts)", _fold_columns),
        Cut("the models' reasons, and all but one of needed_by", _drop_reasons),
    )

    window: Window
    threshold: int
    count_star: bool
    direct_only: bool
    fail_on: str
    fail_on_unknown: bool
    #: Models, and columns, by verdict.
    counts: Mapping[str, int]
    column_counts: Mapping[str, int]
    models: tuple[ModelUsage, ...]
    log: LogSummary
    retirement: Retirement | None

    @property
    def summary(self) -> str:
        return wording.usage_summary(as_plain(self))

    @property
    def has_findings(self) -> bool:
        """Something is unused, or could not be judged."""
        findings = (Verdict.UNUSED, Verdict.UNKNOWN)
        return any(counts[verdict] for counts in (self.counts, self.column_counts) for verdict in findings)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        """What was checked and what was written, for lineage."""
        return [Relation(model.database, model.schema, model.name) for model in self.models], []


@dataclass(frozen=True, kw_only=True)
class SnapshotResult(Result):
    """What ``snapshot_query_log`` stored."""

    kind = "query_log_snapshot"

    log_table: str
    snapshot_at: datetime
    #: None for the first snapshot, whose calls cannot be dated.
    previous_at: datetime | None
    #: The statements that ran since then, and how often.
    statements: int
    calls: int
    gaps: tuple[Gap, ...]

    @property
    def summary(self) -> str:
        return wording.snapshot_summary(as_plain(self))

    @property
    def has_findings(self) -> bool:
        return bool(self.gaps)

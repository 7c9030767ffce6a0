"""The jobs on schema profiles return these results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from airflow_dbt_audit.core.change_kinds import SEVERITIES, without_quoted_values
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.results.base import Cut, Result, keep_first
from airflow_dbt_audit.results.schema_changes import ChangeEvent, SchemaChange, TableName


@dataclass(frozen=True, kw_only=True)
class _ProfileTableResult(Result):
    profile_table: str
    profile_relation: TableName
    relations: tuple[TableName, ...]
    """The call was about these tables."""

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return [name.as_relation() for name in self.relations if name.schema], [self.profile_relation.as_relation()]

    def without_values(self) -> Self:
        warnings = tuple(map(without_quoted_values, self.warnings))
        return replace(self, warnings=warnings, _summary=without_quoted_values(self.summary))


@dataclass(frozen=True, kw_only=True)
class ProfileResult(_ProfileTableResult):
    """``take_profile`` returns what it stored."""

    kind = "profile"
    cuts = (keep_first(0, "relations"), *(keep_first(200, key) for key in ("tables", "new_tables", "missing_tables")))

    profile_name: str
    base_profile: str
    profiled_at: datetime
    table_count: int
    column_count: int
    tables: tuple[str, ...]
    new_tables: tuple[str, ...]
    """These tables were entered in the base profile."""
    missing_tables: tuple[str, ...]
    """The catalog no longer has these tables."""

    @property
    def has_findings(self) -> bool:
        return bool(self.new_tables or self.missing_tables)


@dataclass(frozen=True, kw_only=True)
class DriftResult(_ProfileTableResult):
    """``detect_drift`` returns how the current schema profile differs from the base."""

    kind = "drift"

    base_profile: str
    current_profile: str
    live: bool
    """It is true if every table was read from the catalog."""
    profiled_at: datetime | None
    """It is the oldest look at any table that was checked."""
    fail_on: str
    tables_checked: int
    fingerprint: str
    """It is the same for the same changes. Give it to ``accept_profile`` to accept exactly these."""
    counts: Mapping[str, int]
    """It counts the changes by severity."""
    changes: tuple[SchemaChange, ...]
    """The worst is first."""
    history: tuple[ChangeEvent, ...]
    """These are the last 100 events of the tables that drifted."""
    retired_columns: tuple[str, ...] = ()
    """These were accepted as missing. With a manifest it is empty, since ``default_served`` then tells of them."""

    @property
    def has_findings(self) -> bool:
        return bool(self.changes)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        tables, profiles = super().datasets
        return tables + profiles, []

    def without_impact(self) -> Self:
        return replace(self, changes=tuple(replace(change, impact=None) for change in self.changes))

    cuts = (
        keep_first(0, "history"),
        keep_first(0, "relations"),
        keep_first(200, "retired_columns"),
        keep_first(1000, "changes"),
        Cut("each change's impact", without_impact),
        keep_first(20, "changes"),
    )


def count_by_severity(changes: Sequence[SchemaChange]) -> dict[str, int]:
    counts = Counter(change.severity for change in changes)
    return {severity: counts[severity] for severity in SEVERITIES}


@dataclass(frozen=True, kw_only=True)
class ColumnRename:
    """Safe selects read this column under a new name."""

    table: str
    column: str
    renamed_to: str


@dataclass(frozen=True, kw_only=True)
class AcceptResult(_ProfileTableResult):
    """``accept_profile`` returns the drift that became part of the base."""

    kind = "accept"
    cuts = (keep_first(0, "relations"), keep_first(1000, "changes"), keep_first(20, "changes"))

    base_profile: str
    current_profile: str
    fingerprint: str
    """It is the fingerprint of what was accepted."""
    change_count: int
    """It counts all accepted changes, also where the list was cut."""
    changes: tuple[SchemaChange, ...]
    renames: tuple[ColumnRename, ...] = ()

    @property
    def has_findings(self) -> bool:
        return bool(self.changes or self.renames)


@dataclass(frozen=True, kw_only=True)
class ProfileSnapshot:
    """It records one run of ``take_profile``."""

    at: datetime
    profile_name: str
    table_count: int


@dataclass(frozen=True, kw_only=True)
class ColumnLifetime:
    """It is one unbroken stretch of schema profiles that had a column."""

    table: str
    column: str
    data_type: str
    first_seen: datetime
    gone_at: datetime | None
    """It is null while the column is there."""


@dataclass(frozen=True, kw_only=True)
class BaseColumn:
    """It is a column of a table's base profile."""

    column: str
    data_type: str
    retired: bool
    """It is true if the column was accepted as missing."""


@dataclass(frozen=True, kw_only=True)
class BaseVersion:
    """It is a table's base profile from some time on. One without columns was forgotten."""

    at: datetime
    table: str
    event: str
    """It says how the base came about, such as ``baselined``, ``accepted`` or ``adopted``."""
    columns: tuple[BaseColumn, ...]


@dataclass(frozen=True, kw_only=True)
class HistoryResult(_ProfileTableResult):
    """``profile_history`` returns when each column came and went, and what each base was, the oldest first."""

    kind = "profile_history"
    cuts = tuple(keep_first(0, key) for key in ("relations", "bases", "columns", "snapshots", "changes"))

    base_profile: str
    current_profile: str
    snapshots: tuple[ProfileSnapshot, ...]
    changes: tuple[ChangeEvent, ...]
    columns: tuple[ColumnLifetime, ...]
    bases: tuple[BaseVersion, ...]

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return [self.profile_relation.as_relation()], []

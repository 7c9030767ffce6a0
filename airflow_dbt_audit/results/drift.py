"""What the drift jobs return."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.changes import SEVERITIES, Change, Place
from airflow_dbt_audit.drift.impact.assess import headline
from airflow_dbt_audit.reports.document import listing, one_line, plural
from airflow_dbt_audit.results.base import Cut, Result

_SUMMARY_CHANGES = 10
_SUMMARY_LINE_LENGTH = 300


def _shorten(key: str, most: int) -> Cut:
    def apply(result: dict[str, Any]) -> None:
        del result[key][most:]

    return Cut(f"{key} past the first {most:,}" if most else key, apply)


def _drop_impact(result: dict[str, Any]) -> None:
    for change in result["changes"]:
        change["impact"] = None


@dataclass(frozen=True, kw_only=True)
class _AboutProfiles(Result):
    profile_table: str
    profile_relation: Place
    #: The tables that the call was about.
    relations: tuple[Place, ...]

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        """What was read and what was written, for lineage."""
        return [place.as_relation() for place in self.relations if place.schema], [self.profile_relation.as_relation()]


@dataclass(frozen=True, kw_only=True)
class ProfileResult(_AboutProfiles):
    """What a snapshot stored."""

    kind = "profile"
    cuts = (_shorten("relations", 0), *(_shorten(key, 200) for key in ("tables", "new_tables", "missing_tables")))

    profile_name: str
    base_profile: str
    profiled_at: datetime
    table_count: int
    column_count: int
    tables: tuple[str, ...]
    new_tables: tuple[str, ...]
    missing_tables: tuple[str, ...]

    @property
    def summary(self) -> str:
        counts = f"{plural(self.table_count, 'table')} with {plural(self.column_count, 'column')}"
        lines = [f"Profiled {counts} as {self.profile_name!r} in {self.profile_table}."]
        if self.new_tables:
            lines.append(f"Entered in {self.base_profile!r}: {listing(self.new_tables)}.")
        if self.missing_tables:
            lines.append(f"Missing: {listing(self.missing_tables)}.")
        return "\n".join(map(one_line, lines))

    @property
    def has_findings(self) -> bool:
        return bool(self.new_tables or self.missing_tables)


@dataclass(frozen=True, kw_only=True)
class Event:
    """A change from one snapshot to the next."""

    at: datetime
    table: str
    column: str | None
    change: str
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class DriftResult(_AboutProfiles):
    """How the current profile differs from the base."""

    kind = "drift"
    cuts = (
        _shorten("history", 0),
        _shorten("relations", 0),
        _shorten("retired_columns", 200),
        _shorten("changes", 1000),
        Cut("each change's impact", _drop_impact),
        _shorten("changes", 20),
    )

    base_profile: str
    current_profile: str
    live: bool
    #: The oldest look at the tables that were checked.
    profiled_at: datetime | None
    fail_on: str
    tables_checked: int
    fingerprint: str
    counts: Mapping[str, int]
    #: The worst first.
    changes: tuple[Change, ...]
    history: tuple[Event, ...]
    #: Without a manifest, nothing tells which of these a model gets a default for. With one, it is empty.
    retired_columns: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if not self.changes:
            retired = f" {still_missing(self.retired_columns)}" if self.retired_columns else ""
            return f"No schema drift in {plural(self.tables_checked, 'table')}.{retired}"
        return "\n".join([f"Schema drift: {overview(self.changes)}", *change_lines(self.changes)])

    @property
    def has_findings(self) -> bool:
        return bool(self.changes)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        tables, profiles = super().datasets
        return tables + profiles, []


@dataclass(frozen=True, kw_only=True)
class Rename:
    """A column that safe selects read under a new name."""

    table: str
    column: str
    renamed_to: str


@dataclass(frozen=True, kw_only=True)
class AcceptResult(_AboutProfiles):
    """The drift that became part of the base."""

    kind = "accept"
    cuts = (_shorten("relations", 0), _shorten("changes", 1000), _shorten("changes", 20))

    base_profile: str
    current_profile: str
    fingerprint: str
    change_count: int
    changes: tuple[Change, ...]
    renames: tuple[Rename, ...] = ()

    @property
    def summary(self) -> str:
        if not self.has_findings:
            return f"Nothing to accept into {self.base_profile!r}."
        counts = {"change": len(self.changes), "rename": len(self.renames)}
        accepted = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        renames = bullets([f"{each.table}.{each.column} is read from {each.renamed_to}" for each in self.renames])
        return "\n".join([f"Accepted {accepted} into {self.base_profile!r}.", *change_lines(self.changes), *renames])

    @property
    def has_findings(self) -> bool:
        return bool(self.changes or self.renames)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    at: datetime
    profile_name: str
    table_count: int


@dataclass(frozen=True, kw_only=True)
class Stay:
    """One unbroken stretch of snapshots that had a column."""

    table: str
    column: str
    data_type: str
    first_seen: datetime
    gone_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class BaseColumn:
    column: str
    data_type: str
    retired: bool


@dataclass(frozen=True, kw_only=True)
class Base:
    """A table's base from some time on. One without columns was forgotten."""

    at: datetime
    table: str
    event: str
    columns: tuple[BaseColumn, ...]


@dataclass(frozen=True, kw_only=True)
class HistoryResult(_AboutProfiles):
    """When each column came and went, and what each base was. Every list has the oldest first."""

    kind = "profile_history"
    cuts = tuple(_shorten(key, 0) for key in ("relations", "bases", "columns", "snapshots", "changes"))

    base_profile: str
    current_profile: str
    snapshots: tuple[Snapshot, ...]
    changes: tuple[Event, ...]
    columns: tuple[Stay, ...]
    bases: tuple[Base, ...]

    @property
    def summary(self) -> str:
        return (
            f"History of {plural(len(self.relations), 'table')}: {plural(len(self.snapshots), 'snapshot')}, "
            f"{plural(len(self.changes), 'change')}."
        )

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return [self.profile_relation.as_relation()], []


def count_by_severity(changes: Sequence[Change]) -> dict[str, int]:
    counts = Counter(change.severity for change in changes)
    return {severity: counts[severity] for severity in SEVERITIES}


def overview(changes: Sequence[Change], leading: Change | None = None) -> str:
    """One line: how many changes there are and, if the dbt project is known, the reach of one, by default the first."""
    leading = leading or changes[0]
    counts = ", ".join(f"{count:,} {severity}" for severity, count in count_by_severity(changes).items() if count)
    if _feeds_models(leading):
        total = f" In all, {len(changes):,} changes ({counts})." if len(changes) > 1 else ""
        return _line(_with_reach(leading)) + total
    tables = list(dict.fromkeys(change.table for change in (leading, *changes)))
    return _line(f"{plural(len(changes), 'change')} in {listing(tables, 2)} ({counts}).")


def still_missing(columns: Sequence[str]) -> str:
    """What accepting has not mended."""
    return _line(f"Accepted as missing, so a default in any safe select that lists it: {listing(columns, 3)}.")


def rename_offer(changes: Sequence[Change]) -> str | None:
    """The argument that accepts the likely renames among the changes."""
    likely = {f"{change.table}.{change.column}": change.renamed_to for change in changes if change.renamed_to}
    shown = dict(list(likely.items())[:_SUMMARY_CHANGES])
    return one_line(f"renames={json.dumps(shown, ensure_ascii=False)}") if shown else None


def change_lines(changes: Sequence[Change], leading: Change | None = None) -> list[str]:
    """A bullet for each of the first few. ``overview`` tells the models of the leading change, by default the first."""

    def sentence(change: Change) -> str:
        return change.detail if change is (leading or changes[0]) and _feeds_models(change) else _with_reach(change)

    return bullets([f"{change.severity}: {sentence(change)}" for change in changes])


def bullets(sentences: Sequence[str]) -> list[str]:
    """Short enough for a chat message."""
    lines = [_line(f"- {sentence}") for sentence in sentences[:_SUMMARY_CHANGES]]
    rest = len(sentences) - len(lines)
    return [*lines, f"- and {rest:,} more"] if rest else lines


def _feeds_models(change: Change) -> bool:
    return bool(change.impact and (change.impact.models or change.impact.failing_tests))


def _with_reach(change: Change) -> str:
    # That no model uses something is news only if the change could do harm.
    if change.impact and (change.impact.models or change.reaches("warning")):
        return headline(change.detail, change.impact)
    return change.detail


def _line(text: str) -> str:
    return one_line(text if len(text) <= _SUMMARY_LINE_LENGTH else text[: _SUMMARY_LINE_LENGTH - 3] + "...")

"""Tell whether a later run of a check looked again at what an earlier one found.

A narrower run stays the same check, so that no change of tables or dates breaks a history. It only ends no finding
that it did not look at.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from airflow_dbt_audit.core.digests import digest
from airflow_dbt_audit.history.limits import NO_GAP, Gap, are_within, holds_window, limits_of
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.change_audit import FAILING as FAILING_MODELS
from airflow_dbt_audit.results.change_audit import ChangeAuditResult
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.results.schema_compare import FAILING as FAILING_TABLES
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
from airflow_dbt_audit.results.table_figures import TableFigures
from airflow_dbt_audit.results.usage import UsageResult, Verdict

#: A finding that no run has confirmed for so long no longer needs someone today.
STALE = timedelta(days=7)
_MOST_TABLES = 2_000
#: This stands for the tables past that number. No run lists it, so only one with as wide a selection looks at it.
_REST = "rest"
#: The live catalog tells nothing of these changes.
_IN_ROWS = {
    *("column_emptied", "table_emptied", "table_shrank", "table_stalled", "nulls_rose", "default_served"),
    *("key_missing", "key_type_changed", "key_added", "value_added", "value_removed"),
}


class _Table(NamedTuple):
    """This is what a run did with one table or model."""

    name: Any
    #: It is None if the run lists the table without having read it.
    limits: Sequence[str] | None
    has_findings: bool = False
    is_serious: bool = False
    #: A run with only these limits sees the findings too. With None, any run that reads the table does.
    seen_within: Sequence[str] | None = None


class Coverage(NamedTuple):
    """A record holds this as a JSON array, which is a stored format. Tables go by digests of their names."""

    #: This is a digest of what chose the tables. It is empty if the run took all that there are.
    selection: str = ""
    #: Each table has its limits. Without a selection, those that have none are left out.
    checked: dict[str, Sequence[str] | None] = {}  # noqa: RUF012
    #: Each table with findings has whether they need someone, and the limits within which they are seen.
    found: dict[str, tuple[bool, Sequence[str] | None]] = {}  # noqa: RUF012
    #: These are the bounds of a comparison's ``event_time``, if it has one.
    window: Sequence[Any] = ()


@lru_cache(maxsize=64)
def _opened(stored: str) -> Coverage:
    """Most runs of a check have the same coverage."""
    return Coverage(*json.loads(stored)[: len(Coverage._fields)])


class RunCoverage(NamedTuple):
    """This is one run's coverage, with its time."""

    at: datetime
    coverage: Coverage

    @classmethod
    def read(cls, at: datetime, stored: str | None) -> "RunCoverage":
        """A record without a coverage is taken for a full run, whose findings any later run ends."""
        return cls(at, _opened(stored or "[]"))

    def stands(self, later: Sequence["RunCoverage"], *, is_task: bool) -> bool:
        """Tell whether a finding that needs someone was looked at by none of the later runs."""
        serious = (table for table, (is_serious, _) in self.coverage.found.items() if is_serious)
        return not all(
            any(each._sees(self, table, Gap(each.at - self.at, is_task)) for each in later) for table in serious
        )

    def repeats(self, earlier: "RunCoverage", *, is_task: bool) -> bool:
        """Tell whether this run read all that the earlier one had findings in. Another night's rows do not count."""
        return all(self._sees(earlier, table, NO_GAP._replace(is_task=is_task)) for table in earlier.coverage.found)

    def _sees(self, earlier: "RunCoverage", table: str, gap: Gap) -> bool:
        now, then = self.coverage, earlier.coverage
        if table not in now.checked:
            # This run would have had the table if it were still there.
            return now.selection in ("", then.selection)
        limits, (_, seen_within) = now.checked[table], then.found[table]
        if limits is None:
            # If neither run could read the table, the later one tells so in the earlier one's place.
            return seen_within is None and table in now.found
        is_within = seen_within is None or are_within(limits, seen_within, gap)
        return is_within and holds_window(now.window, then.window, gap)


def coverage_of(result: Result, *, needs_someone: bool) -> str:
    """Return a result's coverage as it is stored. That of a full run without findings is empty."""
    selection, tables = _selection(result), list(_tables(result))
    # The tables that are cut off count as unlimited, so those with limits come first.
    listed = sorted((x for x in tables if selection or x.limits != []), key=lambda x: x.limits == [])
    checked = {digest(x.name, 10): x.limits for x in listed[:_MOST_TABLES]}
    if unlisted := sorted({digest(x.limits) for x in listed[_MOST_TABLES:] if x.limits != []}):
        selection = digest([selection, unlisted])
    with_findings = iter(sorted((x for x in tables if x.has_findings), key=lambda x: not x.is_serious))
    found = {
        digest(x.name, 10): (needs_someone and x.is_serious, x.seen_within) for x in islice(with_findings, _MOST_TABLES)
    }
    if first := next(with_findings, None):
        found[_REST] = (needs_someone and first.is_serious, None)
    window = (result.window.start, result.window.end) if isinstance(result, CompareResult) and result.window else ()
    coverage = Coverage(selection, checked, found, window)
    return json.dumps(coverage, separators=(",", ":")) if any(coverage) else ""


def _selection(result: Result) -> str:
    if isinstance(result, ChangeAuditResult):
        # An audit lists the models that it skips, but not those that only another change or include_models brings in.
        return digest([result.b_target, sorted(x.unique_id for x in result.models if x.change == "included")])
    chosen = {name: value for name, value in (result.selection or {}).items() if (name, value) != ("columns", "all")}
    return digest(chosen) if chosen else ""


def _tables(result: Result) -> Iterable[_Table]:
    match result:
        case CompareResult():
            limits = limits_of(result)
            return [_Table("", limits, result.has_findings, is_serious=True, seen_within=limits)]
        case SchemaCompareResult():
            return (_compared(x.table, x, x.status in FAILING_TABLES, x.carried_over) for x in result.tables)
        case ChangeAuditResult():
            return (_compared(x.unique_id, x, x.status in FAILING_MODELS, x.status == "skipped") for x in result.models)
        case DriftResult():
            return _profiled(result)
        case UsageResult():
            return _models(result)
    return ()


def _compared(name: str, figures: TableFigures, has_failed: bool, is_skipped: bool) -> _Table:
    has_findings = has_failed or figures.equal is False or figures.status == "only_in_b"
    if figures.status in ("only_in_b", "new", "deleted"):
        return _Table(name, [], has_findings)
    # Only a comparison that reported has a connection.
    limits = limits_of(figures) if figures.a_conn_id and not is_skipped else None
    return _Table(name, limits, has_findings, has_failed, limits)


def _profiled(result: DriftResult) -> Iterator[_Table]:
    changes = defaultdict(list)
    for change in result.changes:
        changes[change.relation].append(change)
    limits = ["live"] if result.live else []
    for relation in dict.fromkeys([*changes, *result.relations]):
        own = changes.get(relation, [])
        is_serious = any(change.reaches("warning") or change.reaches(result.fail_on) for change in own)
        is_in_rows = any(change.change in _IN_ROWS for change in own)
        yield _Table(relation.as_relation(), limits, bool(own), is_serious, limits if is_in_rows else None)


def _models(result: UsageResult) -> Iterator[_Table]:
    columns = (result.selection or {}).get("columns", "no columns")
    limits = [] if columns == "all" else [digest(columns, 8)]
    unread = {Verdict.UNUSED, Verdict.UNKNOWN}
    failing = unread if result.fail_on_unknown else {Verdict.UNUSED}
    for model in result.models:
        own, of_columns = {model.verdict}, set(map(Verdict, model.column_names))
        deciding = {"models": own, "columns": of_columns}.get(result.fail_on, own | of_columns)
        seen_within = limits if of_columns & unread else None
        yield _Table(model.relation, limits, bool((own | of_columns) & unread), bool(deciding & failing), seen_within)

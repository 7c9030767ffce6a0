"""Make the overview from a results table."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.history import OverviewArguments
from airflow_dbt_audit.core.arguments import as_utc, instant
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.history.checks import Entry, LatestRun, check_histories
from airflow_dbt_audit.history.records import Record
from airflow_dbt_audit.history.results_table import FORMAT_VERSION, RESULTS
from airflow_dbt_audit.results.overview import OverviewResult, RunStatus
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.stored_table import StoredTable

#: One file holds the reports of so many runs, whose stored results have so many characters in all.
_MOST_REPORTS, _MOST_CHARACTERS = 300, 3_000_000
_ROWS = """
SELECT {result_id}, LENGTH({result}), {format_version}, {checked_at}, {dag_id}, {task_id}, {run_id}, {map_index},
  {kind}, {subject}, {scope}, {status}, {findings}, {summary}, {finding_names}, {failed_tasks}, {coverage}
FROM {table} WHERE {checked_at} BETWEEN {start} AND {end} ORDER BY {checked_at} DESC
"""


class _StoredRun(NamedTuple):
    """This is a row of the results table, with the length of its result in place of the result."""

    result_id: str
    length: int | None
    format_version: int
    checked_at: datetime
    dag_id: str | None
    task_id: str | None
    run_id: str | None
    map_index: int
    kind: str
    subject: str
    scope: str
    status: RunStatus
    findings: int
    summary: str
    finding_names: str
    failed_tasks: str | None
    coverage: str | None

    def as_entry(self) -> Entry:
        headline, names = self.summary.partition("\n")[0], json.loads(self.finding_names)
        rest = names, json.loads(self.failed_tasks or "[]"), self.coverage or ""
        record = Record(self.kind, self.subject, self.scope, self.status, int(self.findings), headline, *rest)
        return Entry(as_utc(self.checked_at), self.dag_id, self.task_id, self.run_id, int(self.map_index), record)


@takes(OverviewArguments)
def overview(hook: Warehouse, arguments: OverviewArguments) -> OverviewResult:
    """Sum up the stored results: what needs someone, what is new, what did not run, and each table over time."""
    now = instant("as_of", arguments.as_of or datetime.now(UTC))
    with hook.session():
        table = StoredTable.open(Catalog(hook), arguments.results_table, RESULTS)
        if not table.exists:
            raise InputError(f"There is no results table {table.label}. Run a check with results_table first.")
        start, end = (
            table.dialect.storage.moment(each, table.kind("checked_at"))
            # A worker's clock may be a little ahead of this one.
            for each in (now - timedelta(arguments.days), now + timedelta(hours=0 if arguments.as_of else 1))
        )
        runs = list(map(_StoredRun._make, table.fetch(_ROWS, start=start, end=end)))
        table.check_version(max((run.format_version for run in runs), default=None), FORMAT_VERSION)
        entries = {run.result_id: run.as_entry() for run in runs}
        reports = _fetch_results(table, list(_with_reports(runs)))
    for place, result_id in enumerate(reports):
        entries[result_id] = entries[result_id]._replace(report=place)
    return OverviewResult(
        passed=True,
        as_of=now,
        days=arguments.days,
        airflow_url=arguments.airflow_url,
        checks=check_histories(entries.values(), _latest_runs(list(entries.values())), now),
        reports=tuple(reports.values()),
    )


def _with_reports(newest_first: Sequence[_StoredRun]) -> Iterator[str]:
    """Choose the runs whose reports go into the file. Those with findings come first, and then the newest."""
    room = _MOST_CHARACTERS
    last = set({(x.dag_id, x.task_id, x.kind, x.subject, x.scope): x for x in reversed(newest_first)}.values())
    for run in sorted(newest_first, key=lambda run: (not run.findings, run not in last))[:_MOST_REPORTS]:
        if run.length and run.length <= room:
            room -= run.length
            yield run.result_id


def _fetch_results(table: StoredTable, ids: Sequence[str]) -> dict[str, Any]:
    query = "SELECT {result_id}, {result} FROM {table} WHERE {result_id} IN ({ids}) ORDER BY {checked_at} DESC"
    return {result_id: json.loads(text) for result_id, text in table.fetch(query, ids=ids)} if ids else {}


def _latest_runs(newest_first: Sequence[Entry]) -> dict[str, LatestRun]:
    """The table tells of a run only by its results, so a run starts with the first of those."""
    starts = {(each.dag_id, each.run_id): each.checked_at for each in newest_first if each.dag_id and each.run_id}
    return {dag_id: LatestRun(run_id, at) for (dag_id, run_id), at in sorted(starts.items(), key=lambda pair: pair[1])}

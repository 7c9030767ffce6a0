"""The results table has a row for each result. Users chart its columns, so it is a stored format."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from airflow_dbt_audit.arguments.history import StoreArguments
from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.history.coverage import STALE, RunCoverage
from airflow_dbt_audit.history.records import record_of
from airflow_dbt_audit.results.base import Result, without_row_values
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, write

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS = TableDefinition(
    "results table",
    {
        "checked_at": Kind.TIMESTAMPTZ,
        "kind": Kind.TEXT,
        "subject": Kind.TEXT,
        "scope": Kind.TEXT,
        "passed": Kind.BOOLEAN,
        "status": Kind.TEXT,
        "findings": Kind.INTEGER,
        "summary": Kind.TEXT,
        "dag_id": Kind.TEXT,
        "task_id": Kind.TEXT,
        "run_id": Kind.TEXT,
        "map_index": Kind.INTEGER,
        "check_id": Kind.TEXT,
        "result_id": Kind.TEXT,
        "format_version": Kind.INTEGER,
        "finding_names": Kind.TEXT,
        "result": Kind.TEXT,
        "failed_tasks": Kind.TEXT,
        "coverage": Kind.TEXT,
    },
    optional=("failed_tasks", "coverage"),
)
_OF_CHECK = """
SELECT {result_id}, {checked_at}, {run_id}, {map_index}, {format_version} FROM {table} WHERE {check_id} = {own}
ORDER BY {checked_at} DESC
"""
_COVERAGES = """
SELECT {result_id}, {checked_at}, {coverage} FROM {table} WHERE {check_id} = {own} AND {checked_at} >= {start}
ORDER BY {checked_at} DESC
"""
# A result's JSON is escaped twice on its way into a statement.
_SHARE_OF_STATEMENT = 3
#: A result of these kinds sums up many checks, which it lists under this key.
_PARTS = {"change_audit": "models", "schema_compare": "tables", "nightly": "checks"}
_ERROR = "It stopped with an error, whose message is not stored. The run's own report has it."


def store_result(
    hook: Warehouse,
    result: Result | Mapping[str, Any],
    *,
    results_table: str,
    keep_results: int | timedelta | None = None,
    dag_id: str | None = None,
    task_id: str | None = None,
    run_id: str | None = None,
    map_index: int = -1,
    checked_at: datetime | str | None = None,
) -> None:
    """Add a result to a table in the warehouse. No value of a row is stored.

    :param hook: The table is on this connection.
    :param result: This is a result, or its dictionary.
    """
    origin = {"dag_id": dag_id, "task_id": task_id, "run_id": run_id, "map_index": map_index}
    given = StoreArguments.read(
        {"results_table": results_table, "keep_results": keep_results, "checked_at": checked_at, **origin}
    )
    whole = _without_error_messages(as_result(result))
    stored = without_row_values(replace(whole, _summary=whole.summary))
    with hook.session():
        table = StoredTable.open(Catalog(hook), given.results_table, RESULTS)
        row = _row(stored, given, table.dialect.storage.max_statement_bytes // _SHARE_OF_STATEMENT)
        table.create()
        # Most writes only insert, and inserts do not get in each other's way on any warehouse.
        outdated = batches(list(_outdated(table, row, given.keep_results)), 1000)
        deletes = [table.sql("DELETE FROM {table} WHERE {result_id} IN ({ids})", ids=ids) for ids in outdated]
        write(table, [*deletes, Insert(table, [[row[name] for name in RESULTS.columns]])])
    log.info("The result is stored in %s.", table.label)


def _without_error_messages(result: Result) -> Result:
    """A warehouse's error may quote a row, as it does for a cast that fails. The summary repeats such errors."""
    name = _PARTS.get(result.kind)
    if name and any(part.status == "error" for part in getattr(result, name)):
        parts = (replace(part, detail=_ERROR) if part.status == "error" else part for part in getattr(result, name))
        changes: dict[str, Any] = {name: tuple(parts), "_summary": None}
        return replace(result, **changes)
    return result


def _row(result: Result, given: StoreArguments, max_bytes: int) -> dict[str, Any]:
    record = record_of(result)
    check = json.dumps([given.dag_id, given.task_id, record.kind, record.subject, record.scope])
    return {
        **record._asdict(),
        **given.model_dump(include={"dag_id", "task_id", "run_id", "map_index"}),
        "checked_at": given.checked_at or datetime.now(UTC),
        "passed": result.passed,
        "summary": result.summary,
        "check_id": hashlib.sha256(check.encode()).hexdigest()[:32],
        "result_id": uuid4().hex,
        "format_version": FORMAT_VERSION,
        "finding_names": json.dumps(record.finding_names),
        "failed_tasks": json.dumps(record.failed_tasks),
        "result": json.dumps(result.abridged(max_bytes).to_dict()),
    }


def _outdated(table: StoredTable, new: Mapping[str, Any], keep: int | timedelta | None) -> Iterator[str]:
    """Yield the rows of this check that the new one replaces, and those that are no longer to be kept."""
    # The instances of a mapped task may check one subject. Together they count as one run.
    runs = {new["run_id"] or new["result_id"]: 1}
    standing = set(_standing(table, new)) if keep else set()
    for result_id, checked_at, run_id, map_index, version in table.fetch(_OF_CHECK, own=new["check_id"]):
        table.check_version(version, FORMAT_VERSION)
        place = runs.setdefault(run_id or result_id, len(runs) + 1)
        is_earlier_try = run_id is not None and (run_id, map_index) == (new["run_id"], new["map_index"])
        is_old = (
            new["checked_at"] - as_utc(checked_at) > keep if isinstance(keep, timedelta) else place > (keep or place)
        )
        if is_earlier_try or (is_old and result_id not in standing):
            yield result_id


def _standing(table: StoredTable, new: Mapping[str, Any]) -> Iterator[str]:
    """Yield the rows whose findings the overview still tells, since pruning must not let a narrower run end them."""
    start = table.dialect.storage.moment(new["checked_at"] - STALE, table.kind("checked_at"))
    later = [RunCoverage.read(new["checked_at"], new["coverage"])]
    for result_id, checked_at, stored in table.fetch(_COVERAGES, own=new["check_id"], start=start):
        coverage = RunCoverage.read(as_utc(checked_at), stored)
        if coverage.stands(later, is_task=bool(new["task_id"])):
            yield result_id
        later.append(coverage)

"""Change our own tables so that all of a change takes effect or none, even while other tasks write to them."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import ConnectionLostError, WarehouseError, WriteConflictError
from airflow_dbt_audit.warehouse.dialect.storage import NewRows
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_REVISION = TableDefinition("revision table", {"revision": Kind.INTEGER})
# Snowflake would give a bare 0 a type of one digit.
_CREATE_REVISION = "CREATE TABLE IF NOT EXISTS {table} AS SELECT CAST(0 AS BIGINT) AS {revision}"
_READ_REVISION = "SELECT {revision} FROM {table}"
# The cast fails, and with it the transaction, if another writer has committed since we read.
_ADVANCE_REVISION = """
UPDATE {table} SET {revision} = CAST(CASE WHEN {revision} = {seen} THEN {next} ELSE 'overtaken' END AS BIGINT)
WHERE TRUE
"""


class Insert(NamedTuple):
    """These rows hold Python values, in the order of the table's columns."""

    table: StoredTable
    rows: Sequence[Sequence[Any]]


#: A step is new rows, or the text of an INSERT, UPDATE or DELETE.
Step = Insert | str


class WritePlan(NamedTuple, Generic[_Result]):
    """The result holds once the steps are committed."""

    steps: Sequence[Step]
    result: _Result


def write(table: StoredTable, steps: Sequence[Step]) -> None:
    """Commit all the steps, on a table and its companions, or none. The tables must have been created."""
    _retry_conflicts(table, lambda: _commit(table, WritePlan(steps, None)))


def rewrite(table: StoredTable, plan: Callable[[], WritePlan[_Result]]) -> _Result:
    """Read, decide and write as if no other ``rewrite`` of the table ran at the same time.

    ``plan`` reads, and returns the steps with their result. It is called again if another writer got in between.
    """
    with table.warehouse.write_lock(table.relation):
        if table.warehouse.has_locks:
            return _retry_conflicts(table, lambda: _commit(table, plan()))
        revisions = table.companion("revision", _REVISION)
        if not revisions.exists:
            revisions.define([revisions.sql(_CREATE_REVISION)])
        return _retry_conflicts(table, lambda: _commit_unless_overtaken(revisions, plan))


def _commit_unless_overtaken(revisions: StoredTable, plan: Callable[[], WritePlan[_Result]]) -> _Result:
    seen = int(revisions.fetch(_READ_REVISION)[0][0])
    steps, result = plan()
    advance = revisions.sql(_ADVANCE_REVISION, seen=seen, next=str(seen + 1))
    try:
        return _commit(revisions, WritePlan(steps and [advance, *steps], result))
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        if revisions.fetch(_READ_REVISION)[0][0] == seen:
            raise
        raise WriteConflictError("Another task wrote first.") from error


def _retry_conflicts(table: StoredTable, attempt: Callable[[], _Result]) -> _Result:
    # A conflict aborts the transaction around the write as well, and that one cannot be run again from here.
    if table.warehouse.in_transaction:
        return attempt()
    retrying = Retrying(
        retry=retry_if_exception_type(WriteConflictError),
        wait=wait_random_exponential(max=30),
        stop=stop_after_attempt(12),
        before_sleep=lambda _: log.info("Another task wrote %s at the same time; trying again.", table.label),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except WriteConflictError:
        raise WriteConflictError(
            f"Other tasks kept writing {table.label}, and nothing was stored. Run fewer of them at once."
        ) from None


def _commit(table: StoredTable, plan: WritePlan[_Result]) -> _Result:
    if needed := [step if isinstance(step, str) else _new_rows(*step) for step in plan.steps if _has_effect(step)]:
        table.warehouse.write(needed)
    return plan.result


def _has_effect(step: Step) -> bool:
    return isinstance(step, str) or bool(step.rows)


def _new_rows(table: StoredTable, rows: Sequence[Sequence[Any]]) -> NewRows:
    columns = {table.stored_name(name): table.kind(name) for name in table.definition.columns}
    return NewRows(table.relation, table.label, columns, rows)

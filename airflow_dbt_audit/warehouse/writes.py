"""Change our own tables so that all of a change takes effect or none, within each warehouse's limits."""

import logging
import random
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.warehouse.stored_table import Shape, StoredTable

log = logging.getLogger(__name__)

_BATCH_ROWS = 20_000
_ATTEMPTS = 12
_LONGEST_PAUSE_SECONDS = 30
_REVISION = Shape("revision table", {"revision": Kind.INTEGER})
# Snowflake would give a bare 0 a type of one digit.
_CREATE_REVISION = "CREATE TABLE IF NOT EXISTS {table} AS SELECT CAST(0 AS BIGINT) AS {revision}"
# The cast fails, and with it the transaction, if another writer has committed since we read.
_ADVANCE_REVISION = """
UPDATE {table} SET {revision} = CAST(CASE WHEN {revision} = {seen} THEN {next} ELSE 'overtaken' END AS BIGINT)
WHERE TRUE
"""


class Insert(NamedTuple):
    """Rows of Python values, in the order of the table's shape."""

    table: StoredTable
    rows: Sequence[Sequence[Any]]


#: New rows, or the text of an INSERT, UPDATE or DELETE.
Step = Insert | str


def write(table: StoredTable, steps: Sequence[Step]) -> None:
    """Run the steps, on a table and its companions, in one transaction. The tables must have been created."""
    for _ in _attempts(table):
        try:
            return _commit(table, steps)
        except WarehouseError as error:
            if not _is_conflict(table, error):
                raise
    return None


def rewrite(table: StoredTable, plan: Callable[[], Sequence[Step]]) -> None:
    """Read, decide and write as if no other ``rewrite`` of the table ran at the same time.

    ``plan`` reads, and returns the steps. Where the engine has no locks, it is called again if another writer
    got in between.
    """
    with table.warehouse.exclusive(table.relation):
        if table.dialect.storage.has_locks:
            _commit(table, plan())
        else:
            _rewrite_optimistically(table, plan)


def _rewrite_optimistically(table: StoredTable, plan: Callable[[], Sequence[Step]]) -> None:
    counter = table.companion("revision", _REVISION)
    if not counter.exists:
        counter.define([counter.sql(_CREATE_REVISION)])

    def revision() -> int:
        return int(counter.fetch("SELECT {revision} FROM {table}")[0][0])

    for _ in _attempts(table):
        seen = revision()
        steps = plan()
        try:
            return _commit(table, steps and [counter.sql(_ADVANCE_REVISION, seen=seen, next=str(seen + 1)), *steps])
        except ConnectionLostError as error:
            if not _is_conflict(table, error):
                raise
        except WarehouseError as error:
            if not _is_conflict(table, error) and revision() == seen:
                raise
    return None


def _attempts(table: StoredTable) -> Iterator[None]:
    for attempt in range(_ATTEMPTS):
        yield
        log.info("Another task wrote %s at the same time; trying again.", table.label)
        time.sleep(random.uniform(0, min(2**attempt, _LONGEST_PAUSE_SECONDS)))
    raise ConnectionLostError(
        f"Other tasks kept writing {table.label}, and nothing was stored. Run fewer of them at once."
    )


def _is_conflict(table: StoredTable, error: WarehouseError) -> bool:
    message = table.dialect.storage.conflict_message
    return message is not None and message in str(error)


def _commit(table: StoredTable, steps: Sequence[Step]) -> None:
    storage = table.dialect.storage
    statements = [sql for step in steps for sql in _statements(step)]
    with ExitStack() as cleanup:
        if storage.transaction_is_one_statement and _size(statements) > storage.max_statement_bytes:
            needed = [step for step in steps if isinstance(step, str) or step.rows]
            statements = [step if isinstance(step, str) else _staged(step, cleanup) for step in needed]
        if statements:
            table.warehouse.write(statements)


def _statements(step: Step, into: Relation | None = None) -> Iterator[str]:
    if isinstance(step, str):
        yield step
        return
    for rows in batches(step.rows, _BATCH_ROWS):
        yield from _inserts(step.table, into or step.table.relation, rows)


def _inserts(table: StoredTable, into: Relation, rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    storage, columns = table.dialect.storage, table.shape.columns
    query = storage.select_rows([table.kind(name) for name in columns], rows)
    sql = storage.insert(into, [table.stored_name(name) for name in columns], query)
    pieces = _size([sql]) // storage.max_statement_bytes + 1
    if pieces == 1:
        yield sql
    elif len(rows) == 1:
        raise InputError(
            f"One row for {table.label} is larger than the {storage.max_statement_bytes:,} bytes that a statement "
            "may have. Nothing was stored."
        )
    else:
        size = -(-len(rows) // pieces)
        for fewer in batches(rows, size):
            yield from _inserts(table, into, fewer)


def _staged(step: Insert, cleanup: ExitStack) -> str:
    """Put rows in a table of their own, and give the short statement that moves them to where they belong."""
    table, dialect = step.table, step.table.dialect
    staging = table.companion_relation(f"staging_{uuid.uuid4().hex[:12]}")
    columns = {table.stored_name(name): table.kind(name) for name in table.shape.columns}
    table.warehouse.execute(dialect.storage.create_staging_table(staging, columns))
    cleanup.callback(_drop, table, staging)
    for sql in _statements(step, staging):
        table.warehouse.execute(sql)
    query = dialect.template("SELECT {all} FROM {staging}", all=list(map(dialect.column, columns)), staging=staging)
    return dialect.storage.insert(table.relation, list(columns), query)


def _drop(table: StoredTable, staging: Relation) -> None:
    # It expires by itself, and a failure here must not hide the write's own outcome.
    with suppress(WarehouseError):
        table.warehouse.execute(table.dialect.sql("DROP TABLE IF EXISTS {staging}", staging=staging))


def _size(statements: Sequence[str]) -> int:
    return sum(len(sql.encode()) for sql in statements)

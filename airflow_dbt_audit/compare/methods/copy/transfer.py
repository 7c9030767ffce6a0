"""Bring two connections' rows together in a scratch DuckDB file, where they are compared like any others."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import pyarrow as pa
from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.column_types import LoadedSide, typed_queries
from airflow_dbt_audit.compare.methods.copy.columns import ColumnCopy, ColumnPlanner, HashText
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.client import ScratchWarehouse, Warehouse

T = TypeVar("T")
log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 5.0


class CopySource(NamedTuple):
    """One side sends these rows."""

    warehouse: Warehouse
    label: str
    #: The query is in the warehouse's dialect, is already filtered, and has the outputs ``c0``, ``c1``...
    query: exp.Expr
    #: These are the outputs as the user knows them. The two sides' pair by position, and B may have further ones.
    columns: Sequence[Column]
    #: The query has these further outputs, which are 64-bit integers.
    hashes: Sequence[str] = ()
    #: About so many rows are expected.
    rows: int = 0


class Copies(NamedTuple):
    """Each side is a query in the scratch file, with the types of its outputs ``c0``, ``c1``..."""

    warehouse: Warehouse
    a: tuple[exp.Query, list[ColumnType]]
    b: tuple[exp.Query, list[ColumnType]]
    #: So many rows of both sides were copied.
    rows: int


@contextmanager
def copy_sides(
    a: CopySource,
    b: CopySource,
    *,
    max_rows: int,
    measured: Collection[int],
    masked: Collection[int],
    hash_text: HashText,
) -> Iterator[Copies]:
    """Copy both sides into a scratch file that lasts for the block.

    :param measured: The columns at these positions are ordered or subtracted, so they may not be stored as text.
    :param masked: The values at these positions may not reach the disk. They are stored as ``hash_text`` gives them.
    """
    hashed, sides = dict.fromkeys(set(masked) - set(measured), hash_text), (a, b)
    with a.warehouse.session(), b.warehouse.session(), a.warehouse.scratch() as scratch:
        if set(masked) & set(measured):
            log.info("A masked column has a tolerance or is the event_time, so the copies are kept in memory.")
            scratch.keep_in_memory()
        progress = [_Progress(side, max_rows) for side in sides]
        plans = [_plan(scratch, a, b, hashed), _plan(scratch, b, a, hashed)]
        # In one transaction DuckDB writes the rows straight to the file, and not to its log first.
        with scratch.snapshot(writable=True):
            loaded = on_both(sides, lambda at: _load(scratch, "ab"[at], plans[at], progress[at]))
        rows_a, rows_b = (
            (query, [column.type for column in scratch.describe(scratch.dialect.render(query))])
            for query in typed_queries(scratch, loaded, measured)
        )
        log.info("Comparing the two copies.")
        yield Copies(scratch, rows_a, rows_b, sum(each.rows for each in progress))


def on_both(sides: Sequence[CopySource], work: Callable[[int], T]) -> list[T]:
    """Call a function with the index of each side, at the same time. An error on one side stops the other."""
    with ExitStack() as stack:
        running = [
            stack.enter_context(side.warehouse.in_background(partial(work, at))) for at, side in enumerate(sides)
        ]
        for finished in as_completed(running):
            finished.result()
        return [each.result() for each in running]


def count_up_to(side: CopySource, most: int) -> int:
    """Count a side's rows. Stopping at a limit makes that quick, however large the table is."""
    count = "SELECT COUNT(*) FROM (SELECT 1 AS one FROM {query} AS q LIMIT {most}) AS limited"
    return side.warehouse.fetch(side.warehouse.dialect.sql(count, query=side.query, most=most))[0][0]


def too_many_rows(label: str, max_rows: int, why: str = "") -> InputError:
    """Return the error for a side of which more rows would travel than may."""
    return InputError(
        f"{label} has more than {max_rows:,} rows to copy to the worker's disk. {why}{' ' * bool(why)}"
        "Narrow it with where, or raise max_transfer_rows."
    )


def _plan(scratch: Warehouse, side: CopySource, other: CopySource, hashed: Mapping[int, HashText]) -> list[ColumnCopy]:
    dialect = side.warehouse.dialect
    planner = ColumnPlanner(dialect, scratch.dialect, is_same_engine=dialect.name == other.warehouse.dialect.name)
    # B's further columns are their own partners.
    partners = [*other.columns, *side.columns[len(other.columns) :]]
    return [
        planner.plan(f"c{at}", column.type, partners[at].type, f"{column.name!r} of {side.label}", hashed.get(at))
        for at, column in enumerate(side.columns)
    ]


class _Progress:
    """This logs how far a copy has come, and holds it to the limit should more rows come than were expected."""

    def __init__(self, side: CopySource, max_rows: int) -> None:
        self.side, self.rows, self._max_rows = side, 0, max_rows
        self._started = self._logged = time.monotonic()
        log.info("Copying rows of %s from connection %r.", side.label, side.warehouse.conn_id)

    def advance(self, rows: int) -> None:
        self.rows += rows
        if self.rows > self._max_rows:
            raise too_many_rows(self.side.label, self._max_rows)
        if self.rows < (total := self.side.rows) and time.monotonic() - self._logged >= _PROGRESS_SECONDS:
            self._logged = time.monotonic()
            log.info(
                "Copied %s of %s.", f"{self.rows:,} of {total:,} rows ({self.rows * 100 // total}%)", self.side.label
            )

    def finish(self) -> None:
        log.info("Copied %s rows of %s in %.1f s.", f"{self.rows:,}", self.side.label, time.monotonic() - self._started)


def _load(scratch: ScratchWarehouse, name: str, copies: Sequence[ColumnCopy], progress: _Progress) -> LoadedSide:
    """Stream one side into a table."""
    side, source, target = progress.side, progress.side.warehouse.dialect, scratch.dialect
    named = {f"c{position}": copy for position, copy in enumerate(copies)}
    named |= {each: ColumnCopy(exp.column(each), pa.int64(), exp.column(each), None, False) for each in side.hashes}
    schema = pa.schema({alias: copy.wire for alias, copy in named.items()})
    sent = [exp.alias_(copy.sent, alias) for alias, copy in named.items()]
    stored = [exp.alias_(copy.stored, alias) for alias, copy in named.items()]
    table = exp.table_(f"{name}_rows")
    create = target.sql("CREATE TABLE {table} AS SELECT {stored} FROM batch", table=table, stored=stored)
    insert = target.sql("INSERT INTO {table} SELECT {stored} FROM batch", table=table, stored=stored)

    def consume(batch: pa.RecordBatch) -> None:
        progress.advance(batch.num_rows)
        columns = [copy.received(column) for copy, column in zip(named.values(), batch.columns, strict=True)]
        scratch.load(insert, pa.record_batch(columns, schema=schema))

    with side.warehouse.snapshot():
        scratch.load(create, pa.RecordBatch.from_pylist([], schema))
        side.warehouse.export(source.sql("SELECT {sent} FROM {q} AS q", sent=sent, q=side.query), schema, consume)
    progress.finish()
    untyped = [at for at, copy in enumerate(copies) if copy.needs_type]
    return LoadedSide(table, side.label, side.columns, untyped, side.hashes)

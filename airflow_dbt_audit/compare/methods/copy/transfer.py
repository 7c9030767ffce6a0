"""Bring two connections' rows together in a scratch DuckDB file, where they are compared like any others."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.column_types import LoadedSide, typed_queries
from airflow_dbt_audit.compare.methods.copy.columns import ColumnCopy, ColumnPlanner, HashText
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.client import ScratchWarehouse, Warehouse

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 5.0


class CopySource(NamedTuple):
    """One side sends these rows."""

    warehouse: Warehouse
    label: str
    #: The query is in the warehouse's dialect, is already filtered, and has the outputs ``c0``, ``c1``...
    query: exp.Query
    #: These are the outputs as the user knows them. The two sides' pair by position, and B may have further ones.
    columns: Sequence[Column]


class Copies(NamedTuple):
    """Each side is a query in the scratch file, with the types of its outputs ``c0``, ``c1``..."""

    warehouse: Warehouse
    a: tuple[exp.Query, list[ColumnType]]
    b: tuple[exp.Query, list[ColumnType]]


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
    hashed = dict.fromkeys(set(masked) - set(measured), hash_text)
    with a.warehouse.session(), b.warehouse.session():
        totals = [_count(side, max_rows) for side in (a, b)]
        with a.warehouse.scratch() as scratch:
            if set(masked) & set(measured):
                log.info("A masked column has a tolerance or is the event_time, so the copies are kept in memory.")
                scratch.keep_in_memory()
            loaded = [
                _load(scratch, name, side, _plan(scratch, side, other, hashed), _Progress(side, total, max_rows))
                for name, side, other, total in zip("ab", (a, b), (b, a), totals, strict=True)
            ]
            rows_a, rows_b = (
                (query, [column.type for column in scratch.describe(scratch.dialect.render(query))])
                for query in typed_queries(scratch, loaded, measured)
            )
            log.info("Comparing the two copies.")
            yield Copies(scratch, rows_a, rows_b)


def _count(side: CopySource, max_rows: int) -> int:
    # Stopping just past the limit makes the refusal quick, however large the table is.
    count = "SELECT COUNT(*) FROM (SELECT 1 AS one FROM {query} AS q LIMIT {most}) AS limited"
    ((rows,),) = side.warehouse.fetch(side.warehouse.dialect.sql(count, query=side.query, most=max_rows + 1))
    _check_limit(side, rows, max_rows)
    return rows


def _check_limit(side: CopySource, rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise InputError(
            f"{side.label} has more than {max_rows:,} rows, and comparing across connections copies them to the "
            "worker's disk. Narrow it with where, or raise max_transfer_rows."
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
    """This logs how far a copy has come, and holds it to the limit should the side have grown since its count."""

    def __init__(self, side: CopySource, total: int, max_rows: int) -> None:
        self._side, self._total, self._max_rows = side, total, max_rows
        self._rows = 0
        self._started = self._logged = time.monotonic()
        log.info("Copying %s rows of %s from connection %r.", f"{total:,}", side.label, side.warehouse.conn_id)

    def advance(self, rows: int) -> None:
        self._rows += rows
        _check_limit(self._side, self._rows, self._max_rows)
        if self._rows < self._total and time.monotonic() - self._logged >= _PROGRESS_SECONDS:
            self._logged = time.monotonic()
            done = f"{self._rows:,} of {self._total:,} rows ({self._rows * 100 // self._total}%)"
            log.info("Copied %s of %s.", done, self._side.label)

    def finish(self) -> None:
        seconds = time.monotonic() - self._started
        log.info("Copied all %s rows of %s in %.1f s.", f"{self._rows:,}", self._side.label, seconds)


def _load(
    scratch: ScratchWarehouse, name: str, side: CopySource, copies: Sequence[ColumnCopy], progress: _Progress
) -> LoadedSide:
    """Stream one side into a table."""
    source, target = side.warehouse.dialect, scratch.dialect
    named = {f"c{position}": copy for position, copy in enumerate(copies)}
    schema = pa.schema({alias: copy.wire for alias, copy in named.items()})
    sent = [exp.alias_(copy.sent, alias) for alias, copy in named.items()]
    stored = [exp.alias_(copy.stored, alias) for alias, copy in named.items()]
    table = exp.table_(f"{name}_rows")
    create = target.sql("CREATE TABLE {table} AS SELECT {stored} FROM batch", table=table, stored=stored)
    insert = target.sql("INSERT INTO {table} SELECT {stored} FROM batch", table=table, stored=stored)

    def consume(batch: pa.RecordBatch) -> None:
        progress.advance(batch.num_rows)
        columns = [copy.received(column) for copy, column in zip(copies, batch.columns, strict=True)]
        scratch.load(insert, pa.record_batch(columns, schema=schema))

    # In one transaction DuckDB writes the rows straight to the file, and not to its log first.
    with scratch.snapshot(writable=True), side.warehouse.snapshot():
        scratch.load(create, pa.RecordBatch.from_pylist([], schema))
        side.warehouse.export(source.sql("SELECT {sent} FROM {q} AS q", sent=sent, q=side.query), schema, consume)
    progress.finish()
    return LoadedSide(table, side.label, side.columns, [at for at, copy in enumerate(copies) if copy.needs_type])

"""Bring two connections' rows together in a scratch DuckDB file, where they are compared like any others."""

import logging
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.column_types import Staged, settle
from airflow_dbt_audit.compare.methods.copy.forms import Form, form_of
from airflow_dbt_audit.compare.methods.copy.masked_values import Masker
from airflow_dbt_audit.core.tables import Column, Relation, Table
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.protocol import ScratchWarehouse, Warehouse

log = logging.getLogger(__name__)

DEFAULT_MAX_TRANSFER_ROWS = 10_000_000
_PROGRESS_SECONDS = 5.0


class Extract(NamedTuple):
    """What one side sends."""

    warehouse: Warehouse
    label: str
    #: In the warehouse's dialect, already filtered, and with the outputs ``c0``, ``c1``...
    query: exp.Query
    #: Those outputs as the user knows them. The two sides' pair by position; B may have further ones.
    columns: Sequence[Column]


class Landed(NamedTuple):
    """Both sides in the scratch file. Their columns are still ``c0``, ``c1``..."""

    warehouse: Warehouse
    a: Table
    b: Table


@contextmanager
def transferred(
    a: Extract,
    b: Extract,
    *,
    max_rows: int = DEFAULT_MAX_TRANSFER_ROWS,
    measured: Collection[int] = (),
    masked: Collection[int] = (),
) -> Iterator[Landed]:
    """Copy both sides into a scratch file that lasts for the block.

    :param measured: positions of columns that are ordered or subtracted, and so may not land as text.
    :param masked: positions of columns whose values may not reach the disk.
    """
    hashed, masker = set(masked) - set(measured), Masker()
    with a.warehouse.session(), b.warehouse.session():
        totals = [_count(side, max_rows) for side in (a, b)]
        with a.warehouse.scratch() as scratch:
            if set(masked) - hashed:
                log.info("A masked column has a tolerance or is the event_time, so the copies are kept in memory.")
                scratch.keep_in_memory()
            staged_a, staged_b = [
                _stage(scratch, name, side, _forms(side, other, masker, hashed), _Progress(side, total, max_rows))
                for name, side, other, total in zip("ab", (a, b), (b, a), totals, strict=True)
            ]
            select_a, select_b = settle(scratch, staged_a, staged_b, measured)
            log.info("Comparing the two copies.")
            yield Landed(scratch, _view(scratch, "a", select_a), _view(scratch, "b", select_b))


def _count(side: Extract, max_rows: int) -> int:
    # Stopping just past the limit makes the refusal quick, however large the table is.
    count = "SELECT COUNT(*) FROM (SELECT 1 AS one FROM {query} AS q LIMIT {most}) AS limited"
    ((rows,),) = side.warehouse.fetch(side.warehouse.dialect.sql(count, query=side.query, most=max_rows + 1))
    _check_limit(side, rows, max_rows)
    return rows


def _check_limit(side: Extract, rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise InputError(
            f"{side.label} has more than {max_rows:,} rows, and comparing across connections copies them to the "
            "worker's disk. Narrow it with where, or raise max_transfer_rows."
        )


def _forms(side: Extract, other: Extract, masker: Masker, hashed: Collection[int]) -> list[Form]:
    dialect, forms = side.warehouse.dialect, []
    is_same_engine = dialect.name == other.warehouse.dialect.name
    for place, column in enumerate(side.columns):
        partner = other.columns[place].type if place < len(other.columns) else column.type
        label = f"{column.name!r} of {side.label}"
        form = form_of(dialect, dialect.column(f"c{place}", "q"), column.type, partner, label, is_same_engine)
        forms.append(masker.hashed(form, column.type, partner) if place in hashed else form)
    return forms


class _Progress:
    """Logs how far a copy has come, and holds it to the limit should the side have grown since it was counted."""

    def __init__(self, side: Extract, total: int, max_rows: int) -> None:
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


def _stage(scratch: ScratchWarehouse, name: str, side: Extract, forms: Sequence[Form], progress: _Progress) -> Staged:
    """Stream one side into a table."""
    import pyarrow as pa

    source, target = side.warehouse.dialect, scratch.dialect
    names = [f"c{place}" for place in range(len(forms))]
    schema = pa.schema(zip(names, (form.wire for form in forms), strict=True))
    sent = [exp.alias_(form.sent, alias) for form, alias in zip(forms, names, strict=True)]
    stored = [exp.alias_(form.stored(target, alias), alias) for form, alias in zip(forms, names, strict=True)]
    table = exp.table_(f"{name}_rows")
    create = target.sql("CREATE TABLE {table} AS SELECT {stored} FROM batch", table=table, stored=stored)
    insert = target.sql("INSERT INTO {table} SELECT {stored} FROM batch", table=table, stored=stored)

    def consume(batch: Any) -> None:
        progress.advance(batch.num_rows)
        columns = [form.received(column) for form, column in zip(forms, batch.columns, strict=True)]
        scratch.load(insert, pa.record_batch(columns, schema=schema))

    # In one transaction DuckDB writes the rows straight to the file, and not to its log first.
    with scratch.snapshot(writable=True), side.warehouse.snapshot():
        scratch.load(create, pa.RecordBatch.from_pylist([], schema))
        side.warehouse.export(source.sql("SELECT {sent} FROM {q} AS q", sent=sent, q=side.query), schema, consume)
    progress.finish()
    return Staged(table, side.label, side.columns, [form.unsettled for form in forms])


def _view(scratch: Warehouse, name: str, select: exp.Query) -> Table:
    dialect = scratch.dialect
    scratch.execute(dialect.render(exp.Create(this=exp.table_(name), kind="VIEW", expression=select)))
    columns = scratch.describe(dialect.render(select))
    return Table(Relation(str(scratch.namespace().database), "main", name), "view", tuple(columns))

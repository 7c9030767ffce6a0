"""The DuckDB client runs the engine inside our process."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from airflow_dbt_audit.core.arguments import duration
from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.tables import Column, Namespace, Relation
from airflow_dbt_audit.errors import (
    AccessDeniedError,
    Cause,
    ConnectionLostError,
    InputError,
    NotFoundError,
    WarehouseError,
    WriteConflictError,
)
from airflow_dbt_audit.versions import duckdb_arrow_reader
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouse.sessions import SessionRunner
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect, catalog

if TYPE_CHECKING:
    import pyarrow as pa

_LOCK_POLL_SECONDS = 0.2
# The file lock keeps other processes out, so only this process's threads can race.
_WRITERS = threading.RLock()


@dataclass(eq=False, kw_only=True)
class DuckDBClient(Warehouse):
    """A process's connections to one file share one database: https://duckdb.org/docs/stable/connect/concurrency"""

    #: The client waits so many seconds while another process has the file open.
    lock_timeout: float = 300

    dialect = DuckDBDialect()
    driver_errors = (duckdb.Error,)
    # dbt's session has its own working directory, secrets, extensions, attached databases and Python functions.
    session_specific_errors = (
        r'No files found that match the pattern "(?!/)',
        r"HTTP (40[013]|[A-Z]+ error)|extension|disabled by configuration",
        r'(Catalog|[Ss]chema|Function with name) "?\S+ does not exist',
    )
    has_locks = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lock_timeout = duration("lock_timeout", self.lock_timeout).total_seconds()

    @property
    def _path(self) -> str:
        return str(self.login.settings.get("database") or ":memory:")

    def reaches_tables_of(self, other: SessionRunner) -> bool:
        # Each connection to :memory: has a database of its own.
        return self is other or (super().reaches_tables_of(other) and self._path != ":memory:")

    def _connect(self) -> Any:
        path = self._path
        # DuckDB would create an empty file, in which every table is missing. Names with a colon are not files.
        if ":" not in path and not Path(path).expanduser().exists():
            shown = self.login.without_secrets(path)
            raise InputError(f"Connection {self.conn_id!r} names the DuckDB file {shown!r}, which does not exist.")
        waiting = self._waiting("to open its file, which another process has locked", self.lock_timeout)
        while True:
            try:
                return _without_progress_bar(self.login.connect())
            except duckdb.Error as error:
                if "lock on file" not in str(error):
                    raise
                if not next(waiting, False):
                    raise self._error(
                        ConnectionLostError,
                        f"another process kept {path} locked for {self.lock_timeout:g} s. DuckDB allows one process "
                        "at a time: put these tasks in an Airflow pool of one slot, or raise lock_timeout.",
                        Cause.LOCK_TIMEOUT,
                    ) from None
            self._refuse_if_cancelled()
            time.sleep(_LOCK_POLL_SECONDS)

    def _send(self, sql: str) -> Any:
        # A DuckDB cursor would be another connection, outside the transaction.
        return self._session.connection.execute(sql)

    def _interrupt(self) -> None:
        self._session.connection.interrupt()

    def _translate(self, error: Exception) -> WarehouseError:
        message = re.sub(r"(?i)(token=)[^&\s\"']+", r"\1***", str(error).split("\n\nLINE ")[0])
        if isinstance(error, duckdb.PermissionException) or "read-only mode" in message:
            return self._error(AccessDeniedError, message)
        if isinstance(error, duckdb.CatalogException) and re.search("(Table|Schema) with name .* not exist", message):
            return self._error(NotFoundError, message)
        if isinstance(error, duckdb.TransactionException):
            return self._error(WriteConflictError if "conflict" in message.lower() else ConnectionLostError, message)
        is_lost = isinstance(error, duckdb.ConnectionException)
        return self._error(ConnectionLostError if is_lost else WarehouseError, message)

    def snapshot(self, *, writable: bool = False) -> AbstractContextManager[None]:
        return self._transaction("BEGIN" if writable else "BEGIN TRANSACTION READ ONLY")

    @contextmanager
    def write_lock(self, relation: Relation) -> Iterator[None]:
        with self.session(), _WRITERS:
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        if not self.in_transaction:
            with self.session():
                yield
            return
        # Any error aborts a transaction, and there are no savepoints, so this takes a second connection.
        ((search_path,),) = self.fetch("SELECT current_setting('search_path')")
        with self._connected(self._session.connection.cursor):
            for statement in self.login.settings.get("session_statements", ()):
                self.execute(statement)
            if search_path:
                self.execute(f"SET search_path = {self.dialect.literal(search_path).sql(self.dialect.name)}")
            yield

    def policies(self, query: str) -> Policies:
        return Policies()

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        with self.session():
            reader = self._call(duckdb_arrow_reader, self._session.connection, marked(sql), self.batch_rows)
            # An error's traceback would keep an open reader alive, and with it the database. DuckDB 1.2 then waits
            # forever for that to close, when the file is next opened.
            with reader:
                while (batch := self._call(_next_batch, reader)) is not None:
                    consume(batch.rename_columns(schema.names).cast(schema))

    def describe(self, query: str) -> list[Column]:
        rows = self.fetch(f"DESCRIBE {query}")
        return [Column(name, self.dialect.parse_type(spelling)) for name, spelling, *_ in rows]

    def identity(self, database: str) -> tuple[str, ...]:
        ((path,),) = self.fetch(
            self.dialect.sql("SELECT path FROM duckdb_databases() WHERE database_name = {name}", name=database)
        )
        return (str(Path(path).resolve()),) if path else (self.conn_id, database)

    def namespace(self) -> Namespace:
        ((database, schemas),) = self.fetch(catalog.NAMESPACE)
        return Namespace(database, self._default_schemas(schemas))

    def database(self, name: str) -> str:
        attached = [database for (database,) in self.fetch(catalog.DATABASES)]
        return match_name(name, attached, what="database", where=f"connection {self.conn_id!r}")

    def schemas(self, database: str) -> list[str]:
        return [name for (name,) in self.fetch(self.dialect.sql(catalog.SCHEMAS, database=database))]


def _without_progress_bar(connection: Any) -> Any:
    """Under ``python -c``, DuckDB would draw one on standard output. A locked configuration cannot be changed."""
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def _next_batch(batches: Iterator[pa.RecordBatch]) -> pa.RecordBatch | None:
    # pyarrow is slow to import, and only a copy needs it.
    import pyarrow as pa

    try:
        return next(batches, None)
    except (OSError, pa.ArrowException) as error:
        # Once rows flow, a failure of the query arrives as one of Arrow's errors.
        raise duckdb.Error(str(error)) from error

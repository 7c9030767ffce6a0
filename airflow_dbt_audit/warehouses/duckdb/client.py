"""DuckDB, the embedded warehouse."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.tables import Column, Namespace, Relation
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.hooks.base import LOCK_TIMEOUT, STATEMENT_TIMEOUT, AuditHook
from airflow_dbt_audit.versions import duckdb_arrow_reader, has_duckdb_provider
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect, catalog

if has_duckdb_provider():
    from airflow.providers.duckdb.hooks.duckdb import DuckDBHook
else:
    from airflow_dbt_audit.warehouses.duckdb.connection import DuckDBConnectionHook as DuckDBHook  # type: ignore[assignment]

_LOCK_POLL_SECONDS = 0.2
# The file lock keeps other processes out, so only this process's threads can race.
_WRITERS = threading.RLock()


class DuckDBAuditHook(AuditHook):
    """DuckDB, over ``DuckDBHook``.

    :param lock_timeout: seconds to wait while another process has the file open.
    """

    dialect = DuckDBDialect()
    client_errors = (duckdb.Error,)

    def __init__(
        self, conn_id: str, *, lock_timeout: float = LOCK_TIMEOUT, statement_timeout: float = STATEMENT_TIMEOUT
    ) -> None:
        super().__init__(conn_id, statement_timeout=statement_timeout)
        self.lock_timeout = arguments.duration("lock_timeout", lock_timeout).total_seconds()

    def _connect(self) -> Any:
        official = DuckDBHook(duckdb_conn_id=self.conn_id)
        path = official.get_database()
        # The official hook ignores the schema, which is where Airflow puts the path of duckdb:///shop.duckdb.
        if path == ":memory:" and self.get_connection(self.conn_id).schema:
            raise InputError(
                f"Connection {self.conn_id!r} names no DuckDB file, so it would open an empty database. "
                'Give the path as its host: {"conn_type": "duckdb", "host": "/data/shop.duckdb"}.'
            )
        # DuckDB would create an empty file, in which every table is missing. Names with a colon are not files.
        if ":" not in path and not Path(path).expanduser().exists():
            raise InputError(f"Connection {self.conn_id!r} names the DuckDB file {path!r}, which does not exist.")
        waiting = self._waiting("to open its file, which another process has locked", self.lock_timeout)
        while True:
            try:
                return official.get_conn()
            except duckdb.Error as error:
                if "lock on file" not in str(error):
                    raise
                if not next(waiting, False):
                    raise self._error(
                        ConnectionLostError,
                        f"another process kept {path} locked for {self.lock_timeout:g} s. DuckDB allows one process "
                        "at a time: put these tasks in an Airflow pool of one slot, or raise lock_timeout.",
                    ) from None
            self._refuse_if_cancelled()
            time.sleep(_LOCK_POLL_SECONDS)

    def _send(self, sql: str) -> Any:
        return self._client.execute(sql)

    def _interrupt(self) -> None:
        self._client.interrupt()

    def _translate(self, error: Exception) -> WarehouseError:
        message = re.sub(r"(?i)(token=)[^&\s\"']+", r"\1***", str(error).split("\n\nLINE ")[0])
        if isinstance(error, duckdb.PermissionException) or "read-only mode" in message:
            return self._error(AccessDeniedError, message)
        passing = isinstance(error, duckdb.TransactionException | duckdb.ConnectionException)
        return self._error(ConnectionLostError if passing else WarehouseError, message)

    @contextmanager
    def snapshot(self, *, writable: bool = False) -> Iterator[None]:
        with self._transaction("BEGIN" if writable else "BEGIN TRANSACTION READ ONLY"):
            yield

    @contextmanager
    def exclusive(self, relation: Relation) -> Iterator[None]:
        with self.session(), _WRITERS:
            yield

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        with self.session():
            if not self._in_transaction:
                yield
                return
            # Any error aborts a transaction, and there are no savepoints, so this takes a second connection.
            ((search_path,),) = self.fetch("SELECT current_setting('search_path')")
            own, self._client = self._client, self._client.cursor()
            try:
                if search_path:
                    self.execute(self.dialect.sql("SET search_path = {path}", path=search_path))
                yield
            finally:
                self._client.close()
                self._client = own

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        with self.session():
            batches = iter(self._call(lambda: duckdb_arrow_reader(self._client.sql(marked(sql)), self.batch_rows)))
            while (batch := self._call(_next_batch, batches)) is not None:
                consume(batch.rename_columns(schema.names).cast(schema))

    def lineage_namespace(self) -> str:
        # MotherDuck's token follows the question mark.
        return f"duckdb://{DuckDBHook(duckdb_conn_id=self.conn_id).get_database().partition('?')[0]}"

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
        return Namespace(database, tuple(dict.fromkeys(schemas)))

    def database(self, name: str) -> str:
        attached = [database for (database,) in self.fetch(catalog.DATABASES)]
        return match_name(name, attached, what="database", where=f"connection {self.conn_id!r}")

    def schemas(self, database: str) -> list[str]:
        return [name for (name,) in self.fetch(self.dialect.sql(catalog.SCHEMAS, database=database))]


def _next_batch(batches: Iterator[pa.RecordBatch]) -> pa.RecordBatch | None:
    try:
        return next(batches, None)
    except (OSError, pa.ArrowException) as error:
        # Once rows flow, a failure of the query arrives as one of Arrow's errors.
        raise duckdb.Error(str(error)) from error

"""What all hooks share: sessions, marking, cancelling and the translation of errors."""

from __future__ import annotations

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.core.tables import Column, Namespace, Relation, Table
from airflow_dbt_audit.errors import AuditError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.versions import AirflowException, AirflowNotFoundException, BaseHook
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow, tables_of
from airflow_dbt_audit.warehouse.dialect.policies import Policies

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_dbt_audit.warehouse.dialect.base import Dialect
    from airflow_dbt_audit.warehouse.protocol import Row, ScratchWarehouse

T = TypeVar("T")
log = logging.getLogger(__name__)

#: Seconds. BigQuery itself stops a query after six hours.
STATEMENT_TIMEOUT = 6 * 3600
LOCK_TIMEOUT = 300
#: For how many seconds a wait goes unmentioned in the log at first, and then between mentions.
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 5, 60
_CANCEL_GRACE_SECONDS = 10
_CANCEL_POLL_SECONDS = 0.5


class AuditHook(BaseHook, ABC):
    """A warehouse connection for the jobs. Get one from :func:`get_audit_hook`.

    The methods follow :class:`airflow_dbt_audit.warehouse.protocol.Warehouse`, which documents them.
    """

    dialect: Dialect
    #: What the client raises when the warehouse or the way to it fails.
    client_errors: ClassVar[tuple[type[Exception], ...]]
    #: How many rows of a stream are held at once.
    batch_rows = 10_000

    def __init__(self, conn_id: str, *, statement_timeout: float = STATEMENT_TIMEOUT) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.statement_timeout = arguments.duration("statement_timeout", statement_timeout).total_seconds()
        self._client: Any = None
        self._turn = threading.RLock()
        self._in_session = False
        self._cancelled = False
        self._pending: Future[Any] | None = None
        self._in_transaction = False
        self._scratch: ScratchWarehouse | None = None

    @abstractmethod
    def _connect(self) -> Any:
        """Open a client through the official hook."""

    @abstractmethod
    def _send(self, sql: str) -> Any:
        """Run marked SQL and return a cursor with ``fetchall`` and ``fetchmany``."""

    @abstractmethod
    def _interrupt(self) -> None:
        """Ask the warehouse to stop the running statement."""

    @abstractmethod
    def _translate(self, error: Exception) -> WarehouseError:
        """Our error for one of ``client_errors``."""

    @abstractmethod
    def lineage_namespace(self) -> str:
        """The OpenLineage namespace under which the official provider and dbt report this warehouse's tables."""

    @abstractmethod
    def describe(self, query: str) -> list[Column]: ...

    @abstractmethod
    def namespace(self) -> Namespace: ...

    @abstractmethod
    def schemas(self, database: str) -> list[str]: ...

    def database(self, name: str) -> str:
        return name

    def policies(self, query: str) -> Policies:
        return Policies()

    def identity(self, database: str) -> tuple[str, ...]:
        return (database,)

    def region(self, database: str, schema: str) -> str | None:
        return None

    def require_all_schemas(self, database: str) -> None:
        return None

    def quotes_ignore_case(self) -> bool:
        return False

    @contextmanager
    def in_region(self, region: str | None) -> Iterator[None]:
        yield

    @contextmanager
    def session(self) -> Iterator[None]:
        # Threads that share a hook take turns, or one's statements would land in another's transaction.
        with self._turn, nullcontext() if self._in_session else self._connected():
            yield

    @contextmanager
    def _connected(self) -> Iterator[None]:
        self._in_session, self._cancelled = True, False
        try:
            self._client = self._open()
            yield
        finally:
            client, self._client, self._in_session = self._client, None, False
            if client is not None:
                with suppress(*self.client_errors):
                    client.close()

    def _open(self) -> Any:
        # Not through _call: the official hooks look the connection up in the calling thread's task context.
        try:
            return self._connect()
        except AuditError:
            raise
        except self.client_errors as error:
            raise self._translate(error) from None
        except AirflowNotFoundException as error:
            # The connection was found a moment ago, so its secrets backend may be out of reach.
            raise self._error(ConnectionLostError, f"Airflow could not look up the connection: {error}") from None
        except (AirflowException, ValueError, TypeError, FileNotFoundError) as error:
            # This is how the official hooks refuse a connection's fields, such as a key file.
            raise InputError(f"Connection {self.conn_id!r} is not set up correctly: {error}") from None

    @contextmanager
    def snapshot(self, *, writable: bool = False) -> Iterator[None]:
        with self.session():
            yield

    @contextmanager
    def exclusive(self, relation: Relation) -> Iterator[None]:
        with self.session():
            yield

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        with self.session():
            yield

    def fetch(self, sql: str) -> list[Row]:
        with self.session():
            return self._call(lambda: self._send(marked(sql)).fetchall())

    def stream(self, sql: str) -> Iterator[Row]:
        with self.session():
            for rows in self._batches(sql):
                yield from rows

    def _batches(self, sql: str) -> Iterator[list[Row]]:
        cursor = self._call(self._send, marked(sql))
        while rows := self._call(cursor.fetchmany, self.batch_rows):
            yield rows

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        import pyarrow as pa

        with self.session():
            for rows in self._batches(sql):
                consume(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))

    def execute(self, sql: str) -> None:
        with self.session():
            self._call(self._send, marked(sql))

    def write(self, statements: Iterable[str]) -> None:
        with self._transaction():
            for statement in statements:
                self.execute(statement)

    @contextmanager
    def _transaction(self, begin: str = "BEGIN") -> Iterator[None]:
        """Commit the block or roll it back. Inside another transaction, it is part of that one."""
        with self.session():
            if self._in_transaction:
                yield
                return
            opening, commit, rollback = self._transaction_statements(begin)
            self._in_transaction = True
            try:
                self.execute(opening)
                yield
                self.execute(commit)
            except BaseException:
                self._clean_up(rollback)
                raise
            finally:
                self._in_transaction = False

    def _transaction_statements(self, begin: str) -> tuple[str, str, str]:
        """What opens a transaction, what commits it and what rolls it back."""
        return begin, "COMMIT", "ROLLBACK"

    def _clean_up(self, sql: str) -> None:
        """Send a statement even after a cancel. If it fails, closing the connection does the same job."""
        if self._pending is not None and not self._pending.done():
            return  # It would wait behind a statement that could not be stopped.
        with suppress(*self.client_errors):
            self._send(marked(sql))

    def tables(self, database: str, schemas: Sequence[str], names: Sequence[str] | None = None) -> list[Table]:
        with self.session():
            rows = self._catalog_rows(database, schemas, names) if schemas and (names is None or names) else []
            return tables_of(database, rows, self.dialect.parse_type)

    def _catalog_rows(self, database: str, schemas: Sequence[str], names: Sequence[str] | None) -> Iterable[CatalogRow]:
        # Not a list: an object kept for each of 100,000 columns costs more in garbage collection than the query.
        catalog = self.dialect.catalog
        return (catalog.row(row) for query in catalog.columns(database, schemas, names) for row in self.fetch(query))

    @contextmanager
    def scratch(self) -> Iterator[ScratchWarehouse]:
        from airflow_dbt_audit.warehouses.duckdb.scratch import scratch_warehouse

        with scratch_warehouse() as self._scratch:
            try:
                yield self._scratch
            finally:
                self._scratch = None

    def cancel(self) -> None:
        if self._scratch is not None:
            self._scratch.cancel()
        self._cancelled = self._in_session
        if self._client is not None:
            with suppress(*self.client_errors):
                self._interrupt()

    def _call(self, function: Callable[..., T], *values: Any) -> T:
        """Make a blocking call to the client, and stop its statement if the task is killed or times out.

        The call runs in a thread because Python handles signals only in the main one, and not while a driver
        written in C is waiting there.
        """
        self._refuse_if_cancelled()
        outcome: Future[T] = Future()
        self._pending = outcome
        try:
            threading.Thread(target=_resolve, args=(outcome, function, values), daemon=True).start()
            waiting = self._waiting(
                "to answer a statement, which is running or queued behind a lock", self.statement_timeout
            )
            while not (self._cancelled or wait([outcome], _CANCEL_POLL_SECONDS).done):
                if not next(waiting, False):
                    raise self._error(
                        WarehouseError,
                        f"a statement was cancelled after {self.statement_timeout:g} s without an answer. "
                        "Read less, or raise the hook parameter statement_timeout.",
                    )
        except BaseException:
            self.cancel()
            raise
        finally:
            self._see_stopped(outcome)
        if not outcome.done() or outcome.exception():
            self._refuse_if_cancelled()
        if isinstance(error := outcome.exception(), self.client_errors):
            # The client's own error is dropped because it may quote the statement, and with it private values.
            raise self._translate(error) from None
        return outcome.result()

    def _waiting(self, what: str, limit: float) -> Iterator[bool]:
        """Yields until the limit in seconds has passed, and says in the log now and then what we are waiting for."""
        start, next_notice = time.monotonic(), _FIRST_NOTICE_SECONDS
        while (waited := time.monotonic() - start) < limit:
            if waited >= next_notice:
                log.info(
                    "Waiting %d s so far for %s (connection %r) %s.", waited, self.dialect.title, self.conn_id, what
                )
                next_notice += _NOTICE_SECONDS
            yield True

    def _see_stopped(self, outcome: Future[Any]) -> None:
        """Keep asking: a request to cancel is lost if it reaches the warehouse before its statement does."""
        deadline = time.monotonic() + _CANCEL_GRACE_SECONDS
        while not wait([outcome], _CANCEL_POLL_SECONDS).done and time.monotonic() < deadline:
            self.cancel()

    def _refuse_if_cancelled(self) -> None:
        if self._cancelled:
            raise self._error(WarehouseError, "the run was cancelled.")

    def _error(self, kind: type[WarehouseError], message: str) -> WarehouseError:
        """An error that names the connection."""
        return kind(f"{self.dialect.title} (connection {self.conn_id!r}): {' '.join(message.split())}")


def _resolve(outcome: Future[T], function: Callable[..., T], values: tuple[Any, ...]) -> None:
    try:
        outcome.set_result(function(*values))
    except BaseException as error:
        outcome.set_exception(error)

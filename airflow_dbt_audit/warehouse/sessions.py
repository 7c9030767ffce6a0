"""Run a client's statements: one session for each thread, with timeouts, cancelling and our own errors."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from threading import Thread, current_thread
from typing import Any, ClassVar, Self, TypeVar

from airflow_dbt_audit.core.arguments import duration
from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.errors import AuditError, Cause, InputError, WarehouseError
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.error_causes import cause_of
from airflow_dbt_audit.warehouse.login import Login

T = TypeVar("T")
log = logging.getLogger(__name__)

#: A wait goes unmentioned in the log for so many seconds at first, and then between mentions.
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 5, 60
_CANCEL_GRACE_SECONDS = 10
_CANCEL_POLL_SECONDS = 0.5


@dataclass
class Session:
    """A session is one thread's connection. A plug-in keeps what else it knows of a connection in a subclass."""

    connection: Any = None
    in_transaction: bool = False
    is_cancelled: bool = False
    last_call: Future[Any] | None = None


@dataclass(eq=False)
class SessionRunner(ABC):
    """This is the half of ``Warehouse`` that drives connections. The fields after ``login`` are the hook parameters."""

    login: Login
    #: A statement is cancelled after so many seconds. BigQuery itself stops a query after six hours.
    statement_timeout: float = field(default=6 * 3600, kw_only=True)

    dialect: ClassVar[Dialect]
    #: The driver raises these when the warehouse or the way to it fails.
    driver_errors: ClassVar[tuple[type[Exception], ...]]
    #: After an error that matches one of these patterns, another session may still succeed.
    session_specific_errors: ClassVar[tuple[str, ...]] = ()
    session_class: ClassVar[type[Session]] = Session

    def __post_init__(self) -> None:
        self.statement_timeout = duration("statement_timeout", self.statement_timeout).total_seconds()
        self._sessions: dict[Thread, Session] = {}
        # The first set holds what ``cancel`` calls. The others belong to the clients that this one was cloned from.
        self._cancel_callbacks: list[set[Callable[[], None]]] = [set()]

    def _connect(self) -> Any:
        """Open a connection that commits each statement by itself."""
        return self.login.connect()

    def _send(self, sql: str) -> Any:
        """Run marked SQL, and return a cursor with ``fetchall`` and ``fetchmany``."""
        cursor = self._session.connection.cursor()
        cursor.execute(sql)
        return cursor

    @abstractmethod
    def _interrupt(self) -> None:
        """Ask the warehouse to stop the session's statement, which is running in another thread."""

    @abstractmethod
    def _translate(self, error: Exception) -> WarehouseError:
        """Make an ``_error`` of one of ``driver_errors``, without the statement's text or a secret."""

    @property
    def conn_id(self) -> str:
        return self.login.name

    @property
    def label(self) -> str:
        return f"{self.dialect.title} (connection {self.conn_id!r})"

    @property
    def in_transaction(self) -> bool:
        return current_thread() in self._sessions and self._session.in_transaction

    @classmethod
    def parameter_names(cls) -> list[str]:
        """Return the names of the hook parameters."""
        return sorted(each.name for each in fields(cls) if each.name != "login")

    def clone(self) -> Self:
        """Return a client with the same settings and its own sessions. Cancelling this one cancels the clone too."""
        clone = replace(self)
        clone._cancel_callbacks += self._cancel_callbacks
        return clone

    def reaches_tables_of(self, other: "SessionRunner") -> bool:
        """Tell whether this client can do the other's work, because every name and policy means the same to both.

        One database is no proof of that, since a role, a search path or a session setting changes what a query
        returns. So all settings must be equal, and so must the parameters, which may hold a limit on cost.
        """
        return (
            type(self) is type(other)
            and self.login == other.login
            and all(getattr(self, name) == getattr(other, name) for name in self.parameter_names())
        )

    @contextmanager
    def session(self) -> Iterator[None]:
        """Keep one connection open for this thread's calls in the block. Outside a session, each call opens its own."""
        if current_thread() in self._sessions:
            yield
            return
        session = self.session_class()
        with self._using(session), self.on_cancel(partial(self._cancel_session, session)):
            self.login.refresh()
            with self._connected(self._connect):
                yield

    def cancel(self) -> None:
        """Stop the running statements of all open sessions, and refuse their further ones. Any thread may call this."""
        for callback in self._cancel_callbacks[0].copy():
            callback()

    @property
    def _session(self) -> Session:
        return self._sessions[current_thread()]

    @contextmanager
    def _using(self, session: Session) -> Iterator[None]:
        """Make the session this thread's for the block."""
        thread = current_thread()
        before, self._sessions[thread] = self._sessions.get(thread), session
        try:
            yield
        finally:
            if before:
                self._sessions[thread] = before
            else:
                del self._sessions[thread]

    @contextmanager
    def in_background(self, function: Callable[[], T]) -> Iterator[Future[T]]:
        """Lend this thread's session to a function that runs in another. Leaving the block stops what still runs."""
        session, outcome = self._session, Future[T]()
        Thread(target=self._resolve, args=(session, outcome, function), daemon=True).start()
        try:
            yield outcome
        finally:
            if not outcome.done():
                self._cancel_session(session)
                wait([outcome])

    @contextmanager
    def on_cancel(self, callback: Callable[[], None]) -> Iterator[None]:
        """Call back if this client, or one that it was cloned from, is cancelled during the block."""
        # There is no lock, because ``cancel`` also runs in a signal handler, which would wait for its own thread.
        try:
            for callbacks in self._cancel_callbacks:
                callbacks.add(callback)
            yield
        finally:
            for callbacks in self._cancel_callbacks:
                callbacks.discard(callback)

    @contextmanager
    def _connected(self, connect: Callable[[], Any]) -> Iterator[None]:
        """Send the session's statements through a new connection for the block."""
        session = self._session
        try:
            before, session.connection = session.connection, connect()
        except AuditError:
            raise
        except self.driver_errors as error:
            raise self._translate(error) from None
        except (ValueError, TypeError, FileNotFoundError) as error:
            # This is how drivers and the official hooks refuse a setting, such as a key file.
            reason = self.login.without_secrets(str(error))
            raise InputError(f"Connection {self.conn_id!r} is not set up correctly: {reason}") from None
        try:
            yield
        finally:
            opened, session.connection = session.connection, before
            with suppress(*self.driver_errors):
                opened.close()

    def _clean_up(self, session: Session, sql: str) -> None:
        """Send a statement even after a cancel. If it fails, closing the connection does the same job."""
        # It would wait behind a statement that could not be stopped.
        if session.connection is not None and (session.last_call is None or session.last_call.done()):
            with self._using(session), suppress(*self.driver_errors):
                self._send(marked(sql))

    def _call(self, function: Callable[..., T], *values: Any) -> T:
        """Make a blocking call to the driver, and stop its statement if the task is killed or times out.

        The call runs in a thread because Python handles signals only in the main one, and not while a driver
        written in C is waiting there.
        """
        self._refuse_if_cancelled()
        session, outcome = self._session, Future[T]()
        session.last_call = outcome
        try:
            Thread(target=self._resolve, args=(session, outcome, partial(function, *values)), daemon=True).start()
            self._wait_for(outcome)
        except BaseException:
            self._cancel_session(session)
            raise
        finally:
            # A request to cancel is lost if it reaches the warehouse before its statement does, so it is repeated.
            deadline = time.monotonic() + _CANCEL_GRACE_SECONDS
            while not wait([outcome], _CANCEL_POLL_SECONDS).done and time.monotonic() < deadline:
                self._cancel_session(session)
        if not outcome.done() or outcome.exception():
            self._refuse_if_cancelled()
        if isinstance(error := outcome.exception(), self.driver_errors):
            # The driver's own error is dropped because it may quote the statement, and with it private values.
            raise self._translate(error) from None
        return outcome.result()

    def _resolve(self, session: Session, outcome: Future[T], function: Callable[[], T]) -> None:
        try:
            with self._using(session):
                result = function()
            outcome.set_result(result)
        except BaseException as error:
            outcome.set_exception(error)

    def _wait_for(self, outcome: Future[Any]) -> None:
        limit = self.statement_timeout
        waiting = self._waiting("to answer a statement, which is running or queued behind a lock", limit)
        while not (self._session.is_cancelled or wait([outcome], _CANCEL_POLL_SECONDS).done):
            if not next(waiting, False):
                raise self._error(
                    WarehouseError,
                    f"a statement was cancelled after {limit:g} s without an answer. "
                    "Read less, or raise the hook parameter statement_timeout.",
                    Cause.STATEMENT_TIMEOUT,
                )

    def _waiting(self, what: str, limit: float) -> Iterator[bool]:
        """Yield until the limit in seconds has passed, and say in the log now and then what we are waiting for."""
        start, next_notice = time.monotonic(), _FIRST_NOTICE_SECONDS
        while (waited := time.monotonic() - start) < limit:
            if waited >= next_notice:
                log.info("Waiting %d s so far for %s %s.", waited, self.label, what)
                next_notice += _NOTICE_SECONDS
            yield True

    def _cancel_session(self, session: Session) -> None:
        session.is_cancelled = True
        # The session's own thread may be closing the connection, so the interrupt is given a copy.
        if (still_open := replace(session)).connection is not None:
            with self._using(still_open), suppress(*self.driver_errors):
                self._interrupt()

    def _refuse_if_cancelled(self) -> None:
        if self._session.is_cancelled:
            raise self._error(WarehouseError, "the run was cancelled.", Cause.CANCELLED)

    def _error(self, kind: type[WarehouseError], message: str, cause: Cause | None = None) -> WarehouseError:
        """Return an error that names the connection."""
        reason = " ".join(message.split())
        is_own = any(re.search(pattern, reason) for pattern in self.session_specific_errors)
        shown = " ".join(self.login.without_secrets(message).split())
        return kind(shown, connection=self.label, cause=cause or cause_of(reason), is_session_specific=is_own)

"""The Postgres client works with psycopg 2 and 3, directly or through a pooler in any mode that has transactions."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow_dbt_audit.core.arguments import duration
from airflow_dbt_audit.core.marks import COMMENT, TAG, marked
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
from airflow_dbt_audit.versions import postgres_checks_client, postgres_cursor, postgres_drivers
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouse.sessions import Session
from airflow_dbt_audit.warehouses.postgres.dialect import PostgresDialect, catalog
from airflow_dbt_audit.warehouses.postgres.policies import find_policies

if TYPE_CHECKING:
    import pyarrow as pa

# Our literals and the text that we read back must mean the same whatever the role's defaults are. The time zone
# stays as it is, since users' own queries depend on it. Each transaction sets these for itself, because behind a pooler
# the next one may run in another server process, and the next client in this one.
_SETTINGS = {
    "application_name": TAG,
    "standard_conforming_strings": "on",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    # We read every row of a cursor, so it is to be planned like any other query.
    "cursor_tuple_fraction": "1",
}
_CONNECT_SECONDS = 60
_SERVER = """
SELECT CAST(current_setting('server_version_num') AS INT), CAST(setting AS BIGINT), current_setting('search_path')
FROM pg_catalog.pg_settings WHERE name = 'lock_timeout'
"""
_LONGEST_LOCK_TIMEOUT_MS = 2**31 - 1
_TYPE_NAMES = """
SELECT format_type(CAST(wanted.type_oid AS OID), wanted.modifier)
FROM (VALUES ({types})) AS wanted (place, type_oid, modifier) ORDER BY wanted.place
"""
# A table that was truncated, rewritten or created after a snapshot began looks empty from inside it:
# https://www.postgresql.org/docs/current/mvcc-caveats.html
# The functions here see the catalog as it is now, and the join sees it as the snapshot does.
_REPLACED = """
SELECT CAST(CAST(l.relation AS regclass) AS TEXT)
FROM pg_catalog.pg_locks AS l LEFT JOIN pg_catalog.pg_class AS c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND l.mode = 'AccessShareLock'
  AND pg_relation_filenode(l.relation) <> COALESCE(c.relfilenode, 0) AND c.relfilenode IS DISTINCT FROM 0
  AND pg_index_has_property(l.relation, 'clusterable') IS NULL
"""
#: A SQLSTATE, or else its class, gives the error: https://www.postgresql.org/docs/current/errcodes-appendix.html
_ERRORS: dict[str, type[WarehouseError]] = {
    **dict.fromkeys(("42501", "25006"), AccessDeniedError),
    **dict.fromkeys(("42P01", "3F000"), NotFoundError),
    **dict.fromkeys(("40001", "40P01"), WriteConflictError),
    # These are connection faults, rolled-back transactions, lack of resources, lock timeouts and shutdowns.
    **dict.fromkeys(("08", "40", "53", "55P03", "57P"), ConnectionLostError),
    # A server that says it could not connect is there itself, and means a foreign server.
    "08001": WarehouseError,
}
_LOCK_TIMED_OUT = "55P03"
_NUMERIC, _SIZED_TEXT, _MODIFIER_HEADER = 1700, (1042, 1043), 4


@dataclass
class _PostgresSession(Session):
    #: Each transaction begins with these statements.
    settings: Sequence[str] = ()
    locks_held: int = 0


@dataclass(eq=False, kw_only=True)
class PostgresClient(Warehouse):
    """This client leaves no setting or lock behind for a pooler's other clients."""

    #: The client waits so many seconds for a lock. A shorter limit that is set for the role or connection holds.
    lock_timeout: float = 300

    dialect = PostgresDialect()
    driver_errors = tuple(driver.Error for driver in postgres_drivers())
    session_specific_errors = (
        "user mapping not found|unrecognized configuration parameter|credentials required|password is required",
    )
    session_class = _PostgresSession
    has_locks = True
    if TYPE_CHECKING:

        @property
        def _session(self) -> _PostgresSession: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lock_timeout = duration("lock_timeout", self.lock_timeout).total_seconds()

    def _connect(self) -> Any:
        seconds = self.login.settings.get("connect_timeout", _CONNECT_SECONDS)
        # Poolers keep the encoding for each client: https://www.pgbouncer.org/config.html#track_extra_parameters
        connection = self.login.connect(connect_timeout=seconds, client_encoding="UTF8")
        connection.autocommit = True
        cursor = postgres_cursor(connection)
        cursor.execute(marked(_SERVER))
        self._session.settings = self._local_settings(*cursor.fetchone())
        return connection

    def _local_settings(self, server_version: int, own_lock_timeout: int, search_path: str) -> list[str]:
        # To Postgres, zero means no limit.
        lock_timeout = min(max(round(self.lock_timeout * 1000), 1), own_lock_timeout or _LONGEST_LOCK_TIMEOUT_MS)
        settings = _SETTINGS | {"lock_timeout": str(lock_timeout)}
        if postgres_checks_client(server_version):
            settings["client_connection_check_interval"] = "1s"
        # Unlike a query that calls set_config, SET does not yet fix a transaction's snapshot.
        statements = [f"SET LOCAL {name} = '{value}'" for name, value in settings.items()]
        if self.login.schema:
            first = self.dialect.identifier(self.login.schema).sql(self.dialect.name)
            rest = search_path.strip() not in ("", '""')
            statements.append(f"SET LOCAL search_path = {first}, {search_path if rest else 'pg_catalog'}")
        return statements

    def _transaction_statements(self, begin: str) -> tuple[str, str, str]:
        settings = self._session.settings
        if not self._session.locks_held:
            return _script(begin, *settings), "COMMIT", "ROLLBACK"
        # Between these, a pooler never sees the connection outside a transaction. See `write_lock`.
        return _script("COMMIT", begin, *settings), _script("COMMIT", "BEGIN"), _script("ROLLBACK", "BEGIN")

    def fetch(self, sql: str) -> list[Row]:
        with self._transaction():
            return super().fetch(sql)

    def execute(self, sql: str) -> None:
        # A transaction is avoided where it can be, since statements such as VACUUM refuse to run in one.
        with self.session(), self._transaction() if self._session.locks_held else nullcontext():
            super().execute(sql)

    def _send(self, sql: str) -> Any:
        cursor = postgres_cursor(self._session.connection)
        cursor.execute(sql)
        return cursor

    def _interrupt(self) -> None:
        self._session.connection.cancel()

    def _translate(self, error: Any) -> WarehouseError:
        # The primary message leaves out the excerpt of the statement.
        state, message = error.diag.sqlstate, error.diag.message_primary or str(error)
        if state == _LOCK_TIMED_OUT:
            advice = "Find the lock's holder in pg_locks, or raise the hook parameter lock_timeout."
            return self._error(ConnectionLostError, f"{message}. {advice}", Cause.LOCK_TIMEOUT)
        if state:
            known = (_ERRORS[code] for code in (state, state[:3], state[:2]) if code in _ERRORS)
            return self._error(next(known, WarehouseError), message)
        # Neither driver has a state for a refused login, or for a connection that broke.
        if "authentication failed" in message:
            return self._error(AccessDeniedError, message)
        is_lost = any(isinstance(error, each.OperationalError | each.InterfaceError) for each in postgres_drivers())
        return self._error(ConnectionLostError if is_lost else WarehouseError, message)

    @contextmanager
    def snapshot(self, *, writable: bool = False) -> Iterator[None]:
        with self._transaction(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ {'WRITE' if writable else 'ONLY'}"):
            yield
            if replaced := self.fetch(_REPLACED):
                message = f"{replaced[0][0]} was rebuilt while it was read. Try again."
                raise self._error(ConnectionLostError, message, Cause.DATA_CHANGED)

    @contextmanager
    def write_lock(self, relation: Relation) -> Iterator[None]:
        # An advisory lock also covers a table that does not exist yet, and never blocks readers. It must outlast the
        # block's transactions, so it belongs to the server process. A pooler lends that process to others as soon as
        # no transaction is open, so one stays open until the very message that unlocks. If the worker dies, the
        # pooler closes the process for the same reason.
        key = int.from_bytes(hashlib.sha256(repr(tuple(relation)).encode()).digest()[:7])
        with self.session():
            session = self._session
            is_outermost = not session.locks_held
            try:
                if is_outermost:
                    self.execute("BEGIN")
                session.locks_held += 1
                self.fetch(self.dialect.sql("SELECT pg_advisory_lock({key})", key=key))
                yield
            finally:
                session.locks_held = 0 if is_outermost else session.locks_held - 1
                unlock = self.dialect.sql("SELECT pg_advisory_unlock({key})", key=key)
                self._clean_up(session, _script("ROLLBACK", unlock) if is_outermost else unlock)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with self._transaction():
            self.execute("SAVEPOINT tentative")
            try:
                yield
            finally:
                # Rolling back also frees the locks that the reads took.
                self._clean_up(self._session, "ROLLBACK TO SAVEPOINT tentative; RELEASE SAVEPOINT tentative")

    def _batches(self, sql: str) -> Iterator[list[Row]]:
        # Both drivers would otherwise read the whole result before they return the first row.
        cursor = f"audit_{uuid.uuid4().hex}"
        with self._transaction():
            self.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}")
            while rows := self.fetch(f"FETCH {self.batch_rows} FROM {cursor}"):
                yield rows
            self.execute(f"CLOSE {cursor}")

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        from airflow_dbt_audit.warehouses.postgres.copy_to_arrow import copy_to_arrow

        with self._transaction():
            self._call(copy_to_arrow, self._session.connection, sql, schema, consume)

    def describe(self, query: str) -> list[Column]:
        probe = self.dialect.sql("SELECT * FROM {query} AS q LIMIT 0", query=self.dialect.verbatim(query))
        with self._transaction():
            fields = self._call(self._send, marked(probe)).description
            if not fields:
                return []
            types = self.dialect.rows((place, field.type_code, _modifier(field)) for place, field in enumerate(fields))
            names = self.fetch(self.dialect.sql(_TYPE_NAMES, types=types))
        return [Column(field.name, self.dialect.parse_type(name)) for field, (name,) in zip(fields, names, strict=True)]

    def policies(self, query: str) -> Policies:
        return find_policies(self, query)

    def identity(self, database: str) -> tuple[str, ...]:
        # A server has many addresses, and shares its system identifier with its copies, but it started only once.
        ((started,),) = self.fetch("SELECT CAST(EXTRACT(EPOCH FROM pg_postmaster_start_time()) AS TEXT)")
        return started, database

    def namespace(self) -> Namespace:
        ((database, schemas),) = self.fetch(catalog.NAMESPACE)
        return Namespace(database, self._default_schemas(schemas))

    def database(self, name: str) -> str:
        own = self.namespace().database
        if own is None or self.dialect.names.cut(name).lower() != own.lower():
            raise InputError(
                f"Connection {self.conn_id!r} is to the database {own!r}, and Postgres cannot read {name!r} from "
                "there. Use a connection to that database."
            )
        return own

    def schemas(self, database: str) -> list[str]:
        return [name for (name,) in self.fetch(catalog.SCHEMAS)]


def _script(*statements: str) -> str:
    """Join statements for one message. A query log counts each on its own, so each carries our mark."""
    return f"\n{COMMENT}; {COMMENT} ".join(statements)


def _modifier(field: Any) -> int:
    """Rebuild the type modifier of a result column from what both drivers tell. -1 means none."""
    if field.type_code == _NUMERIC and field.precision is not None and field.precision <= 1000:
        return (field.precision << 16 | field.scale & 0x7FF) + _MODIFIER_HEADER
    length = field.display_size or field.internal_size
    if field.type_code in _SIZED_TEXT and length and length > 0:
        return length + _MODIFIER_HEADER
    return -1

"""The client does all I/O."""

import hashlib
import re
import sqlite3
from dataclasses import dataclass
from datetime import datetime

from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.errors import NotFoundError, WarehouseError, WriteConflictError
from airflow_dbt_audit.warehouse.client import Warehouse
from audit_sqlite.dialect import SQLiteDialect


@dataclass(eq=False, kw_only=True)
class SQLiteClient(Warehouse):
    #: Each field is a hook parameter. This one says for how many seconds SQLite waits for another writer.
    busy_timeout: float = 5

    dialect = SQLiteDialect()
    driver_errors = (sqlite3.Error,)
    has_locks = True

    def _connect(self):
        # The base client runs each statement in a thread of its own.
        connection = self.login.connect(isolation_level=None, check_same_thread=False, timeout=self.busy_timeout)
        connection.create_function("HASH", -1, _hash)
        connection.row_factory = lambda _, row: tuple(map(_python_value, row))
        return connection

    def _interrupt(self):
        self._session.connection.interrupt()

    def _translate(self, error):
        if getattr(error, "sqlite_errorname", None) == "SQLITE_BUSY":
            return self._error(WriteConflictError, str(error))
        return self._error(NotFoundError if "no such table" in str(error) else WarehouseError, str(error))

    def write_lock(self, relation):
        return self._transaction("BEGIN IMMEDIATE")

    def describe(self, query):
        with self.session():
            self.execute(f"CREATE TEMP VIEW described AS {query}")
            try:
                columns = self.fetch("SELECT name, type FROM pragma_table_info('described', 'temp')")
            finally:
                self.execute("DROP VIEW temp.described")
        return [Column(name, self.dialect.parse_type(spelling or "TEXT")) for name, spelling in columns]

    def namespace(self):
        return Namespace("sqlite", ("main",))

    def schemas(self, database):
        return ["main"]


def _python_value(value):
    """SQLite has no type for times, so the toy knows the ones that it stored by their spelling."""
    is_time = isinstance(value, str) and re.fullmatch(r"[\d-]{10} [\d:.]+\+00:00", value)
    return datetime.fromisoformat(value) if is_time else value


def _hash(*values):
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:8], signed=True)

"""The base client has all that a job may ask of a warehouse. Each plug-in subclasses it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.core.tables import Column, Namespace, Relation, Table
from airflow_dbt_audit.core.warehouse_plugins import load_plugin
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow, tables_of
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouse.dialect.storage import NewRows
from airflow_dbt_audit.warehouse.sessions import SessionRunner

if TYPE_CHECKING:
    import pyarrow as pa

Row = tuple[Any, ...]


class Warehouse(SessionRunner):
    """A client marks every statement as ours, and raises only our own errors. Users know it as ``AuditHook``.

    Threads may share one: each has its own session.
    """

    #: A stream holds so many rows at once.
    batch_rows: ClassVar[int] = 10_000
    #: This tells whether ``write_lock`` keeps other writers out. Without locks, a revision table detects them.
    has_locks: ClassVar[bool] = False

    def fetch(self, sql: str) -> list[Row]:
        """Run a query and return all its rows."""
        with self.session():
            return self._call(lambda: self._send(marked(sql)).fetchall())

    def execute(self, sql: str) -> None:
        """Run a statement that returns nothing."""
        with self.session():
            self._call(self._send, marked(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        """Run a query and yield its rows without holding them all. Send nothing else until it ends."""
        with self.session():
            for rows in self._batches(sql):
                yield from rows

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        """Run a query and hand its rows over in Arrow batches of the given schema."""
        import pyarrow as pa

        with self.session():
            for rows in self._batches(sql):
                consume(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))

    def _batches(self, sql: str) -> Iterator[list[Row]]:
        cursor = self._call(self._send, marked(sql))
        while rows := self._call(cursor.fetchmany, self.batch_rows):
            yield rows

    @abstractmethod
    def describe(self, query: str) -> list[Column]:
        """Return the columns that a query would return, without running it."""

    def policies(self, query: str) -> Policies:
        """Find the policies that may hide a query's rows or values from the role. Ask in the session that read it."""
        return Policies(unchecked=[f"The {self.dialect.title} plug-in does not look for row or masking policies."])

    def write(self, steps: Iterable[str | NewRows]) -> None:
        """Make all of the changes or none. A warehouse that has no transactions overrides this with its own way.

        :param steps: new rows, and the texts of INSERT, UPDATE and DELETE statements.
        :raises WriteConflictError: if another writer won, and nothing was changed.
        """
        with self._transaction():
            for statement in self.dialect.storage.statements(steps):
                self.execute(statement)

    def snapshot(self, *, writable: bool = False) -> AbstractContextManager[None]:
        """Show every statement in the block the same data, where the engine offers that."""
        return self.session()

    def write_lock(self, relation: Relation) -> AbstractContextManager[None]:
        """Wait for other writers of one of our tables and keep them out, where the engine has locks."""
        return self.session()

    def savepoint(self) -> AbstractContextManager[None]:
        """Run reads that may fail without spoiling the snapshot or transaction around them."""
        return self.session()

    @contextmanager
    def _transaction(self, begin: str = "BEGIN") -> Iterator[None]:
        """Commit the block or roll it back. Inside another transaction, it is part of that one."""
        if self.in_transaction:
            yield
            return
        with self.session():
            session, (opening, commit, rollback) = self._session, self._transaction_statements(begin)
            session.in_transaction = True
            try:
                self.execute(opening)
                yield
                self.execute(commit)
            except BaseException:
                self._clean_up(session, rollback)
                raise
            finally:
                session.in_transaction = False

    def _transaction_statements(self, begin: str) -> tuple[str, str, str]:
        """Return what opens a transaction, what commits it and what rolls it back."""
        return begin, "COMMIT", "ROLLBACK"

    @abstractmethod
    def namespace(self) -> Namespace:
        """Return the connection's database and default schemas."""

    def _default_schemas(self, of_session: Iterable[str]) -> tuple[str, ...]:
        """A dbt target's schema may not exist yet. Falling back on another could compare a table with itself."""
        return (self.login.schema,) if self.login.schema else tuple(dict.fromkeys(of_session))

    def database(self, name: str) -> str:
        """Return the stored name of a database that this connection can reach."""
        return name

    def identity(self, database: str) -> tuple[str, ...]:
        """Return what is the same on every connection to this very database, whatever its id or role."""
        return self.conn_id, database

    @abstractmethod
    def schemas(self, database: str) -> list[str]:
        """List the schemas of a database."""

    def require_all_schemas(self, database: str) -> None:
        """Raise if this thread's last list of a database's schemas left some out, so that a miss proves nothing."""

    def tables(self, database: str, schemas: Sequence[str], names: Sequence[str] | None = None) -> list[Table]:
        """List the tables and views in existing schemas; with ``names``, only those so named in any letter case.

        The columns are as the catalog lists them. ``view_columns`` finds a view's real ones.
        """
        with self.session():
            rows = self._catalog_rows(database, schemas, names) if schemas and (names is None or names) else []
            return tables_of(database, rows, self.dialect.parse_type)

    def _catalog_rows(self, database: str, schemas: Sequence[str], names: Sequence[str] | None) -> Iterable[CatalogRow]:
        # This is no list, since an object for each of 100,000 columns costs more in garbage collection than the query.
        catalog = self.dialect.catalog
        return (catalog.row(row) for query in catalog.columns(database, schemas, names) for row in self.fetch(query))

    def region(self, database: str, schema: str) -> str | None:
        """Tell where a schema's data lies, in lower case, if the warehouse has regions."""
        return None

    def in_region(self, region: str | None) -> AbstractContextManager[None]:
        """Run the block's statements in one of those regions."""
        return self.session()

    def quotes_ignore_case(self) -> bool:
        """Tell whether this user's own sessions fold quoted names as they fold others."""
        return False

    def lineage_namespace(self) -> str:
        """Return the OpenLineage namespace of this warehouse's tables."""
        return self.login.lineage_namespace()

    @contextmanager
    def scratch(self) -> Iterator[ScratchWarehouse]:
        """Open a DuckDB file on the worker that lasts for the block, and is cancelled together with this client."""
        plugin = load_plugin("duckdb")
        open_scratch = plugin.load("airflow_dbt_audit.warehouses.duckdb.scratch:open_scratch")
        with open_scratch() as scratch, self.on_cancel(scratch.cancel):
            yield scratch

    @contextmanager
    def file_reader(self, paths: Sequence[Any]) -> Iterator[Warehouse]:
        """Open a DuckDB on the worker that can read these files, and is cancelled together with this client."""
        open_reader = load_plugin("duckdb").load("airflow_dbt_audit.warehouses.duckdb.files:open_file_reader")
        with open_reader(paths) as reader, reader.session(), self.on_cancel(reader.cancel):
            yield reader


class ScratchWarehouse(Warehouse):
    """A scratch warehouse takes rows from others, and is then thrown away."""

    @abstractmethod
    def load(self, insert: str, batch: pa.RecordBatch) -> None:
        """Run a statement that reads the batch as the table ``batch``. Any thread may call this."""

    @abstractmethod
    def keep_in_memory(self) -> None:
        """Write nothing more to disk, neither tables nor what does not fit in memory."""

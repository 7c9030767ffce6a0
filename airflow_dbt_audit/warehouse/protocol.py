"""All that a job may ask of a warehouse. The hooks provide it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from airflow_dbt_audit.core.tables import Column, Namespace, Relation, Table
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.policies import Policies

if TYPE_CHECKING:
    import pyarrow as pa

Row = tuple[Any, ...]


class Warehouse(Protocol):
    """A connection that marks every statement as ours and raises only our own errors."""

    conn_id: str

    @property
    def dialect(self) -> Dialect:
        """The warehouse's names, types and SQL."""

    def session(self) -> AbstractContextManager[None]:
        """Keep one connection open for the block. Outside a session, each call opens its own."""

    def snapshot(self, *, writable: bool = False) -> AbstractContextManager[None]:
        """Show every statement in the block the same data, where the engine offers that."""

    def exclusive(self, relation: Relation) -> AbstractContextManager[None]:
        """Wait for other writers of one of our tables and keep them out, where the engine has locks."""

    def tentatively(self) -> AbstractContextManager[None]:
        """Run reads that may fail without spoiling the snapshot or transaction around them."""

    def fetch(self, sql: str) -> list[Row]:
        """Run a query and return all its rows."""

    def stream(self, sql: str) -> Iterator[Row]:
        """Run a query and yield its rows without holding them all. Send nothing else until it ends."""

    def export(self, sql: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        """Run a query and hand its rows over in Arrow batches of the given schema."""

    def execute(self, sql: str) -> None:
        """Run a statement that returns nothing."""

    def write(self, statements: Iterable[str]) -> None:
        """Run INSERT, UPDATE and DELETE statements so that all of them take effect or none."""

    def describe(self, query: str) -> list[Column]:
        """The columns that a query would return, without running it."""

    def policies(self, query: str) -> Policies:
        """The policies that may hide rows or values of a query from the role. Ask in the session that has read it."""

    def identity(self, database: str) -> tuple[str, ...]:
        """The same on every connection that reaches this very database, whatever its id or role."""

    def namespace(self) -> Namespace:
        """The connection's database and default schemas."""

    def database(self, name: str) -> str:
        """The stored name of a database that this connection can reach."""

    def region(self, database: str, schema: str) -> str | None:
        """Where a schema's data lies, in lower case, if the warehouse has regions."""

    def in_region(self, region: str | None) -> AbstractContextManager[None]:
        """Run the block's statements in one of those regions."""

    def schemas(self, database: str) -> list[str]:
        """The schemas of a database."""

    def require_all_schemas(self, database: str) -> None:
        """Raise if the last list of a database's schemas left some out, so that a missing one proves nothing."""

    def quotes_ignore_case(self) -> bool:
        """Whether this user's own sessions fold quoted names as they fold others."""

    def tables(self, database: str, schemas: Sequence[str], names: Sequence[str] | None = None) -> list[Table]:
        """The tables and views in existing schemas; with ``names``, only those so named in any letter case.

        The columns are as the catalog lists them. For a view's real ones, see ``warehouse.described``.
        """

    def scratch(self) -> AbstractContextManager[ScratchWarehouse]:
        """A DuckDB file on the worker that lasts for the block, and is cancelled together with this connection."""

    def cancel(self) -> None:
        """Stop the running statement and refuse the session's further ones. Safe from any thread."""


class ScratchWarehouse(Warehouse, Protocol):
    """A throw-away warehouse that takes rows from others."""

    def load(self, insert: str, batch: pa.RecordBatch) -> None:
        """Run a statement that reads the batch as the table ``batch``."""

    def keep_in_memory(self) -> None:
        """Write nothing more to disk, neither tables nor what does not fit in memory."""
